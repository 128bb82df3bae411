"""The commands that are clients of a running service."""

import json
import sys
from typing import Any

import click

from ..python.text import escape
from ..tables.payload import CSV, JSON
from .calling import check_id, connect, keywords, model_argument
from .options import ForwardingCommand, client_options, role_options, table_argument

_PARAMETERS = """Any other option goes to the service, which checks it. That covers every parameter, as in
--preset leafwise --learning-rate 0.05, and the ways to read a table, as in --date-order dmy."""


FORWARDED = "Other options, such as --date-order dmy, go to the service."

version_option = click.option("--version", type=int, help="[default: the one that serves]")
_keep = click.option(
    "--keep", multiple=True, metavar="COLUMN", help="Copy a column into the output. Repeatable."
)


def _as_metadata(_: click.Context, __: click.Parameter, notes: tuple[str, ...]) -> str | None:
    merged: dict[str, Any] = {}
    for note in notes:
        try:
            merged |= json.loads(note) if note.lstrip().startswith("{") else dict([note.split("=", 1)])
        except (ValueError, RecursionError):
            raise click.BadParameter(f"{note[:60]!r} is neither KEY=VALUE nor a JSON object.") from None
    return json.dumps(merged, ensure_ascii=False, separators=(",", ":")) if notes else None


@click.command(cls=ForwardingCommand, epilog=_PARAMETERS)
@table_argument
@click.option(
    "--id",
    "model",
    metavar="MODEL",
    callback=check_id,
    help="Its id; one in use gets a new version.  [default: random]",
)
@role_options
@click.option(
    "--activate",
    type=click.Choice(["true", "false"]),
    is_flag=False,
    flag_value="true",
    help="With false, store the version without serving it. With true, serve even a refit without skill.",
)
@click.option(
    "--metadata",
    multiple=True,
    metavar="KEY=VALUE",
    callback=_as_metadata,
    help="A note to keep with the version, or a JSON object of them. Repeatable.",
)
@client_options
def fit(model: str | None, as_json: bool, url: str, **given: Any) -> None:
    """Fit a model to a table, and serve it.

    FILE is CSV, a workbook, Parquet, Arrow, JSON Lines or a JSON request, or - for standard input.
    Ctrl-C cancels the fit.
    """
    from . import reports

    description = connect(url).fit(model, **keywords(**given))
    (reports.show_json if as_json else reports.show_model)(description)


@click.command(cls=ForwardingCommand, epilog=_PARAMETERS)
@table_argument
@role_options
@click.option("--folds", type=int, help="[default: 5]")
@client_options
def evaluate(as_json: bool, url: str, **given: Any) -> None:
    """Cross-validate boosting against simpler models.

    No model is kept. FILE is as for fit. Ctrl-C cancels the evaluation.
    """
    from . import reports

    evaluation = connect(url).evaluate(**keywords(**given))
    (reports.show_json if as_json else reports.show_evaluation)(evaluation)


@click.command(cls=ForwardingCommand, epilog=FORWARDED)
@model_argument
@table_argument
@click.option("--proba", is_flag=True, help="Give each class's probability in place of a label.")
@_keep
@click.option("--threshold", type=float, help="The probability from which the positive class is predicted.")
@click.option("--interval", type=float, metavar="LEVEL", help="Add a range that holds this share, as in 0.9.")
@version_option
@client_options
def predict(proba: bool, **given: Any) -> None:
    """Print a prediction for each row of a table, as CSV.

    FILE is as for fit. Columns that the model does not use are ignored.
    """
    _print_rows("predict_proba" if proba else "predict", **given)


@click.command(cls=ForwardingCommand, epilog=FORWARDED)
@model_argument
@table_argument
@click.option("--top", type=int, metavar="N", help="Give only each row's N largest contributions, by name.")
@_keep
@version_option
@client_options
def explain(**given: Any) -> None:
    """Print what each feature adds to each row's raw score, as CSV.

    FILE is as for fit.
    """
    _print_rows("explain", **given)


def _print_rows(route: str, model: str, as_json: bool, url: str, **given: Any) -> None:
    answer = connect(url).ask(model, route, accept=JSON if as_json else CSV, **keywords(**given))
    if sys.stdout.isatty():
        click.echo("\n".join(map(escape, answer.text.removesuffix("\n").split("\n"))))
    else:
        click.echo(answer.content, nl=as_json)  # Files and programs get the cells exactly.
    for warning in json.loads(answer.headers.get("Boostd-Warnings", "[]")):
        click.echo(f"Warning: {escape(warning)}", err=True)


@click.command()
@click.argument("model", required=False, callback=check_id)
@click.option("--version", type=int, help="The version of MODEL to describe.  [default: the one that serves]")
@click.option("--search", default="", metavar="TEXT", help="List only the models whose id holds this.")
@client_options
def models(model: str | None, version: int | None, search: str, as_json: bool, url: str) -> None:
    """List the models, or describe one with its versions."""
    from . import reports

    client = connect(url)
    if model is None:
        if version is not None:
            raise click.UsageError("--version needs a MODEL.")
        (reports.show_json if as_json else reports.show_models)({"models": client.models(search)})
        return
    description = client.describe(model, version) | {"versions": client.versions(model)}
    (reports.show_json if as_json else reports.show_model)(description)


@click.command()
@model_argument
@click.argument("version", type=int)
@client_options
def rollback(model: str, version: int, as_json: bool, url: str) -> None:
    """Serve an earlier or a staged version of a model."""
    from . import reports

    description = connect(url).rollback(model, version)
    (reports.show_json if as_json else reports.show_rollback)(description)
