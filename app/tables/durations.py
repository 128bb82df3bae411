"""Lengths of time as systems export them, read as seconds: 41:07, PT1H30M, 2h 50m or 1 days 02:03:04."""

import math
import re
from collections.abc import Iterable
from datetime import timedelta
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from .columns import Cell

Leading = Literal["hours", "minutes"]  # What 41 counts in 41:07.

_DAY = 86400
_SECONDS = {
    word: seconds
    for seconds, words in {
        0.001: "ms millisecond",
        1: "s sec second",
        60: "m min minute",
        3600: "h hr hour",
        _DAY: "d day",
        7 * _DAY: "w wk week",
        30 * _DAY: "mo month",
        365 * _DAY: "y yr year",
    }.items()
    for word in words.split()
}
_CLOCK = re.compile(
    r"(?:(?P<days>-?\d+) days?,? \+?|(?P<minus>-)?(?:(?P<dotted>\d+)[.:](?=\d\d:\d\d:))?)"
    r"(?P<first>\d+):(?P<second>[0-5]\d)(?::(?P<third>[0-5]\d))?(?P<fraction>[.,]\d+)?",
    re.ASCII,
)
_TERM = re.compile(r"(\d+(?:\.\d+)?) ?([a-z]|[A-Za-z]{2,12})\.?", re.ASCII)
_TERMS = re.compile(rf"-?{_TERM.pattern}(?:(?:,? | and )?{_TERM.pattern})*", re.ASCII)
_ISO = TypeAdapter(timedelta)


def seconds(cell: Cell, leading: Leading = "hours") -> float | None:
    """None if the cell is no duration."""
    if not isinstance(cell, str) or len(cell) > 64:
        return None
    text = cell.strip()
    if match := _CLOCK.fullmatch(text):
        return _clock(match, leading)
    if text.startswith(("P", "-P")) and text[-1] in "YMWDHS":
        try:
            return _ISO.validate_python(text).total_seconds()
        except ValidationError:
            return None
    if not _TERMS.fullmatch(text):
        return None
    total = sum(float(count) * _size(word.lower()) for count, word in _TERM.findall(text))
    return None if math.isnan(total) else -total if text[0] == "-" else total


def _size(word: str) -> float:
    return _SECONDS.get(word) or _SECONDS.get(word.removesuffix("s"), math.nan)


def _clock(match: re.Match[str], leading: Leading) -> float:
    total: float = 60 * int(match["first"]) + int(match["second"])
    if match["third"] or (leading == "hours" and not match["fraction"]):
        total = 60 * total + int(match["third"] or 0)
    total += float((match["fraction"] or "0").replace(",", "."))
    total += _DAY * int(match["days"] or match["dotted"] or 0)
    return -total if match["minus"] else total


def leading_field(cells: Iterable[Cell]) -> Leading:
    """Minutes if the column goes from 59:07 on to 1:02:03, or has fractions as in 1:23.4."""
    clocks = [match for cell in cells if isinstance(cell, str) and (match := _CLOCK.fullmatch(cell.strip()))]
    short = [match for match in clocks if not match["third"]]
    hours = [int(match["first"]) for match in clocks if match["third"]]
    roll_over = hours and max(hours) < 24 and all(int(match["first"]) < 60 for match in short)
    return "minutes" if short and (roll_over or any(match["fraction"] for match in short)) else "hours"
