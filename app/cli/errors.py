"""How a client command fails."""

import re
from enum import IntEnum
from typing import Any

import click

from ..errors import BoostdError, Cancelled
from ..python.text import escape


class Exit(IntEnum):
    FAILED = 1
    REFUSED = 3  # 2 is click's own, for a mistake on the command line.
    NOT_FOUND = 4
    DENIED = 5
    UNAVAILABLE = 6
    INTERRUPTED = 130

    @classmethod
    def for_status(cls, status: int) -> "Exit":
        if status in (401, 403):
            return cls.DENIED
        if status in (429, 502, 503, 504):
            return cls.UNAVAILABLE
        return cls.NOT_FOUND if status == 404 else cls.REFUSED if 400 <= status < 500 else cls.FAILED


class Failure(click.ClickException):
    def __init__(self, detail: str, code: Exit) -> None:
        super().__init__(escape(detail))
        self.exit_code = int(code)  # type: ignore[misc]  # click reads it from the instance.


class Commands(click.Group):
    """Turns the client's errors into messages and exit codes."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BoostdError as error:
            code = Exit.FAILED if isinstance(error, Cancelled) else Exit.for_status(error.status)
            raise Failure(error.detail + _advice(error), code) from None
        except KeyboardInterrupt as interrupt:
            raise Failure(str(interrupt) or "Interrupted.", Exit.INTERRUPTED) from None


def _advice(error: BoostdError) -> str:
    """The service's messages name headers and query options, so add the command-line equivalent."""
    if error.status == 401:
        return " Here, set BOOSTD_API_KEY."
    option = re.search(r"[ ?`]([a-z_]+)=(\w+)", error.detail)
    return f" Here, that is written as in --{option[1].replace('_', '-')} {option[2]}." if option else ""
