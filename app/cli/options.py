"""The options that client commands share. Unknown options are forwarded to the service."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from ..tables.payload import MEDIA_TYPES

F = TypeVar("F", bound=Callable[..., Any])
Query = list[tuple[str, str]]

_PASSED = "--pass-on"


class ForwardingCommand(click.Command):
    """A command whose unknown options reach it as `query`, so that only the service has to know them."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.params.append(click.Option([_PASSED, "query"], nargs=2, multiple=True, hidden=True))

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        own = {name for parameter in self.get_params(ctx) for name in parameter.opts}
        rewritten: list[str] = []
        words = iter(args)
        for word in words:
            name, equals, value = word.partition("=")
            if word == "--":
                rewritten += [word, *words]
            elif name in own or not name.startswith("--"):
                rewritten.append(word)
            elif equals or not (value := next(words, "--")).startswith("--"):
                rewritten += [_PASSED, name[2:].replace("-", "_"), value]
            else:
                raise click.UsageError(f"The option {name!r} is unknown, or needs a value.", ctx)
        return super().parse_args(ctx, rewritten)


def _together(*decorators: Callable[[F], F]) -> Callable[[F], F]:
    def apply(command: F) -> F:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def client_options(command: F) -> F:
    return _together(
        click.option("--json", "as_json", is_flag=True, help="Print the service's answer as JSON."),
        click.option(
            "--url",
            envvar="BOOSTD_URL",
            default="http://127.0.0.1:8000",
            metavar="URL",
            show_default=True,
            show_envvar=True,
            help="The service. Its key, if it has one, goes in BOOSTD_API_KEY.",
        ),
    )(command)


def table_argument(command: F) -> F:
    return _together(
        click.argument("file", type=click.File("rb")),
        click.option(
            "--format",
            type=click.Choice(list(MEDIA_TYPES)),
            help="What FILE holds.  [default: by its extension, or else csv]",
        ),
    )(command)


def role_options(command: F) -> F:
    return _together(
        click.option("--target", metavar="COLUMN", help="The column to predict."),
        click.option(
            "--task",
            type=click.Choice(["classification", "regression", "ranking"]),
            help="[default: from the target]",
        ),
        click.option(
            "--drop", multiple=True, metavar="COLUMN", help="A column not to learn from. Repeatable."
        ),
        click.option(
            "--categorical", multiple=True, metavar="COLUMN", help="Read as categories. Repeatable."
        ),
        click.option("--weight", metavar="COLUMN", help="A column of row weights."),
        click.option("--time", metavar="COLUMN", help="Orders the rows. Validation is on later ones."),
        click.option("--group", metavar="COLUMN", help="Ties rows together. Validation is on new groups."),
    )(command)
