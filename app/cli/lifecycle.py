"""The commands that look after a model once it serves."""

from typing import Any, BinaryIO

import click

from ..tables.payload import MEDIA_TYPES
from .commands import FORWARDED, connect, version_option
from .options import ForwardingCommand, Query, as_query, client_options, table_argument

_target = click.option("--target", metavar="COLUMN", help="The right answers.  [default: as at the fit]")
_weight = click.option("--weight", metavar="COLUMN", help="Row weights.  [default: as at the fit]")


@click.command(cls=ForwardingCommand, epilog=FORWARDED)
@click.argument("model")
@table_argument
@_target
@_weight
@click.option("--record", metavar="NAME", help="Keep the metrics with the version, under this name.")
@version_option
@client_options
def score(as_json: bool, **given: Any) -> None:
    """Measure a model on rows whose targets are known.

    FILE is as for fit.
    """
    from . import reports

    (reports.show_json if as_json else reports.show_score)(_ask("score", **given))


@click.command(cls=ForwardingCommand, epilog=FORWARDED)
@click.argument("model")
@table_argument
@click.option("--versions", metavar="A,B", help="[default: the one that serves, and the newest other]")
@_target
@_weight
@click.option("--group", metavar="COLUMN", help="Rows that belong together.  [default: as at the fit]")
@click.option(
    "--activate", type=click.Choice(["if_better"]), help="Serve the second if it is clearly better."
)
@client_options
def compare(as_json: bool, **given: Any) -> None:
    """Tell which of two versions is better, on rows that neither has seen.

    FILE is as for fit.
    """
    from . import reports

    (reports.show_json if as_json else reports.show_comparison)(_ask("compare", **given))


@click.command(cls=ForwardingCommand, epilog=FORWARDED)
@click.argument("model")
@click.argument("file", type=click.File("rb"), required=False)
@click.option("--format", type=click.Choice(list(MEDIA_TYPES)), help="What FILE holds, as for fit.")
@click.option("--hours", type=int, help="Without FILE: how far to look back.  [default: 24]")
@version_option
@client_options
def drift(as_json: bool, **given: Any) -> None:
    """Show how far a table, or else recent predictions, are from the training data."""
    from . import reports

    (reports.show_json if as_json else reports.show_drift)(_ask("drift", **given))


@click.command()
@click.argument("model")
@client_options
def history(model: str, as_json: bool, url: str) -> None:
    """Show when each version was stored, served and deleted, and its recorded scores."""
    from . import reports

    answer = _ask("history", model, url) | _ask("scores", model, url)
    (reports.show_json if as_json else reports.show_history)(answer)


def _ask(
    route: str,
    model: str,
    url: str,
    file: BinaryIO | None = None,
    format: str | None = None,
    query: Query | None = None,
    **options: Any,
) -> dict[str, Any]:
    from .client import Upload, model_path

    method, body = ("GET", None) if file is None else ("POST", Upload(file, format))
    return connect(url).json(
        method, f"{model_path(model)}/{route}", body, query=as_query(options, query or [])
    )
