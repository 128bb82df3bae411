"""How a client command fails, and how text from outside is made safe for a terminal."""

import re
from enum import IntEnum

import click

# Control characters, which start escape sequences, and the marks that reorder the text around them.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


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


def escape(text: object) -> str:
    """The text with its control characters written as JSON escapes, so that a terminal only shows them."""
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", str(text))
