"""The commands that look after a model once it serves."""

from typing import Any

import click

from ..tables.payload import MEDIA_TYPES
from .calling import connect, keywords, model_argument
from .commands import FORWARDED, version_option
from .options import ForwardingCommand, client_options, table_argument

_target = click.option("--target", metavar="COLUMN", help="The right answers.  [default: as at the fit]")
_weight = click.option("--weight", metavar="COLUMN", help="Row weights.  [default: as at the fit]")


@click.command(cls=ForwardingCommand, epilog=FORWARDED)
@model_argument
@table_argument
@_target
@_weight
@click.option("--record", metavar="NAME", help="Keep the metrics with the version, under this name.")
@version_option
@client_options
def score(model: str, as_json: bool, url: str, **given: Any) -> None:
    """Measure a model on rows whose targets are known.

    FILE is as for fit.
    """
    from . import reports

    answer = connect(url).score(model, **keywords(**given))
    (reports.show_json if as_json else reports.show_score)(answer)


@click.command()
@model_argument
@click.option("--cost-fp", type=float, required=True, help="The cost of a false positive.")
@click.option("--cost-fn", type=float, required=True, help="The cost of a false negative.")
@version_option
@client_options
def thresholds(model: str, as_json: bool, url: str, **given: Any) -> None:
    """Find the threshold that would have cost least on the fit's held-out rows."""
    from . import reports

    answer = connect(url).thresholds(model, **given)
    (reports.show_json if as_json else reports.show_thresholds)(answer)


@click.command(cls=ForwardingCommand, epilog=FORWARDED)
@model_argument
@table_argument
@click.option("--versions", metavar="A,B", help="[default: the one that serves, and the newest other]")
@_target
@_weight
@click.option("--group", metavar="COLUMN", help="Rows that belong together.  [default: as at the fit]")
@click.option(
    "--activate", type=click.Choice(["if_better"]), help="Serve the second if it is clearly better."
)
@client_options
def compare(model: str, as_json: bool, url: str, **given: Any) -> None:
    """Tell which of two versions is better, on rows that neither has seen.

    FILE is as for fit.
    """
    from . import reports

    answer = connect(url).compare(model, **keywords(**given))
    (reports.show_json if as_json else reports.show_comparison)(answer)


@click.command(cls=ForwardingCommand, epilog=FORWARDED)
@model_argument
@click.argument("file", type=click.File("rb"), required=False)
@click.option("--format", type=click.Choice(list(MEDIA_TYPES)), help="What FILE holds, as for fit.")
@click.option("--hours", type=int, help="Without FILE: how far to look back.  [default: 24]")
@version_option
@client_options
def drift(model: str, as_json: bool, url: str, **given: Any) -> None:
    """Show how far a table, or else recent predictions, are from the training data."""
    from . import reports

    answer = connect(url).drift(model, **keywords(**given))
    (reports.show_json if as_json else reports.show_drift)(answer)


@click.command()
@model_argument
@client_options
def history(model: str, as_json: bool, url: str) -> None:
    """Show when each version was stored, served and deleted, and its recorded scores."""
    from . import reports

    client = connect(url)
    answer = {"events": client.history(model), "scores": client.scores(model)}
    (reports.show_json if as_json else reports.show_history)(answer)
