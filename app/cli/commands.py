"""The commands that are clients of a running service."""

import json
import sys
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from .errors import escape
from .options import ForwardingCommand, Query, as_query, client_options, role_options, table_argument

if TYPE_CHECKING:
    from .client import Client

_PARAMETERS = """Any other option goes to the service, which checks it. That covers every parameter, as in
--preset leafwise --learning-rate 0.05, and the ways to read a table, as in --date-order dmy."""


FORWARDED = "Other options, such as --date-order dmy, go to the service."

version_option = click.option("--version", type=int, help="[default: the one that serves]")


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
    "--id", "model", metavar="MODEL", help="Its id; one in use gets a new version.  [default: random]"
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
def fit(
    file: BinaryIO, format: str | None, model: str | None, as_json: bool, url: str, query: Query, **roles: Any
) -> None:
    """Fit a model to a table, and serve it.

    FILE is CSV, Parquet, Arrow or a JSON request, or - for standard input. Ctrl-C cancels the fit.
    """
    from . import jobs, reports
    from .client import Upload, model_path

    method, path = ("POST", "/models") if model is None else ("PUT", model_path(model))
    description = jobs.run(connect(url), method, path, Upload(file, format), as_query(roles, query))
    (reports.show_json if as_json else reports.show_model)(description)


@click.command(cls=ForwardingCommand, epilog=_PARAMETERS)
@table_argument
@role_options
@click.option("--folds", type=int, help="[default: 5]")
@client_options
def evaluate(file: BinaryIO, format: str | None, as_json: bool, url: str, query: Query, **roles: Any) -> None:
    """Cross-validate boosting against simpler models.

    No model is kept. FILE is as for fit. Ctrl-C cancels the evaluation.
    """
    from . import jobs, reports
    from .client import Upload

    evaluation = jobs.run(connect(url), "POST", "/evaluations", Upload(file, format), as_query(roles, query))
    (reports.show_json if as_json else reports.show_evaluation)(evaluation)


@click.command(cls=ForwardingCommand, epilog=FORWARDED)
@click.argument("model")
@table_argument
@click.option("--proba", is_flag=True, help="Give each class's probability in place of a label.")
@click.option("--keep", multiple=True, metavar="COLUMN", help="Copy a column into the output. Repeatable.")
@click.option("--threshold", type=float, help="The probability from which the larger of two labels is given.")
@version_option
@client_options
def predict(
    model: str,
    file: BinaryIO,
    format: str | None,
    proba: bool,
    as_json: bool,
    url: str,
    query: Query,
    **options: Any,
) -> None:
    """Print a prediction for each row of a table, as CSV.

    FILE is as for fit. Columns that the model does not use are ignored.
    """
    from .client import Upload, model_path

    path = f"{model_path(model)}/{'predict_proba' if proba else 'predict'}"
    accept = {"Accept": "application/json" if as_json else "text/csv"}
    answer = connect(url).send("POST", path, Upload(file, format), as_query(options, query), accept)
    if sys.stdout.isatty():
        click.echo("\n".join(map(escape, answer.text.removesuffix("\n").split("\n"))))
    else:
        click.echo(answer.content, nl=as_json)  # Files and programs get the cells exactly.
    for warning in json.loads(answer.headers.get("Boostd-Warnings", "[]")):
        click.echo(f"Warning: {escape(warning)}", err=True)


@click.command()
@click.argument("model", required=False)
@click.option("--version", type=int, help="The version of MODEL to describe.  [default: the one that serves]")
@click.option("--search", default="", metavar="TEXT", help="List only the models whose id holds this.")
@client_options
def models(model: str | None, version: int | None, search: str, as_json: bool, url: str) -> None:
    """List the models, or describe one with its versions."""
    from . import reports
    from .client import model_path

    client = connect(url)
    if model is None:
        if version is not None:
            raise click.UsageError("--version needs a MODEL.")
        (reports.show_json if as_json else reports.show_models)({"models": client.all_models(search)})
        return
    description = client.json("GET", model_path(model), query=as_query({"version": version}, []))
    description |= client.json("GET", f"{model_path(model)}/versions")
    (reports.show_json if as_json else reports.show_model)(description)


@click.command()
@click.argument("model")
@click.argument("version", type=int)
@client_options
def rollback(model: str, version: int, as_json: bool, url: str) -> None:
    """Serve an earlier or a staged version of a model."""
    from . import reports
    from .client import model_path

    description = connect(url).json("POST", f"{model_path(model)}/rollback", {"version": version})
    (reports.show_json if as_json else reports.show_rollback)(description)


def connect(url: str) -> "Client":
    from .client import Client

    return click.get_current_context().with_resource(Client(url))
