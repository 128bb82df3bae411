"""From a command's options to a call of the client."""

import sys
import warnings
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from ..errors import BoostdWarning, InvalidRequest
from .options import Query

if TYPE_CHECKING:
    from ..python.client import Client

# httpx imports its own command line if it can, with rich and pygments, which takes a fifth of a command.
sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]

# The client's own keywords, which no option that is passed on may replace.
_NOT_OPTIONS = {"self", "id", "X", "y", "sample_weight", "groups", "wait", "route", "accept"}


def connect(url: str) -> "Client":
    from ..python.client import Client

    warnings.simplefilter("ignore", BoostdWarning)  # The reports print them.
    try:
        client = click.get_current_context().with_resource(Client(url))
    except InvalidRequest as error:
        raise click.UsageError(error.detail) from None
    client.bar_delay = 0
    return client


def keywords(file: BinaryIO | None, format: str | None, query: Query, **own: Any) -> dict[str, Any]:
    """The table and the options that were given, as the client takes them."""
    from ..python.connection import Upload

    given = {name: value for name, value in own.items() if value not in (None, ())}
    for name, value in query:
        if name in _NOT_OPTIONS:
            raise click.UsageError(f"This command has no option --{name.replace('_', '-')}.")
        values = [each for other, each in query if other == name]
        given[name] = values if len(values) > 1 else value
    return given | {"X": None if file is None else Upload.of_table(file, format)}


def check_id(_: click.Context, __: click.Parameter, model: str | None) -> str | None:
    from ..python.client import model_path

    try:
        if model is not None:
            model_path(model)
    except InvalidRequest as error:
        raise click.UsageError(error.detail) from None
    return model


model_argument = click.argument("model", callback=check_id)
