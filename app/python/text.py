"""Numbers and users' text, as people are shown them."""

import re

# Control characters, which start escape sequences, and the marks that reorder the text around them.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def escape(text: object) -> str:
    """The text with its control characters written as JSON escapes, so that a terminal only shows them."""
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", str(text))


def number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if 999.95 <= abs(value) < 1e15 else f"{value:#.4g}"


def count_of(count: int | None, noun: str) -> str:
    return "" if count is None else f"{count:,} {noun}{'s' * (count != 1)}"
