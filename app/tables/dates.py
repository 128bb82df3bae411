"""Dates and times as people write them, read as seconds since 1970 in UTC."""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Literal, NamedTuple, get_args

import pyarrow as pa

from ..core.dtypes import Floats
from .columns import Cell, Column, Distinct, cast, distinct, is_text
from .spelling import means_missing

DateOrder = Literal["dmy", "mdy", "ymd"]
Order = Literal[DateOrder, "hms"]  # "hms" is a time of day without a date, in seconds since midnight.

DATE_ORDERS: tuple[Order, ...] = get_args(DateOrder)
_DAY = 86400
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:n]: month for month, name in enumerate(_MONTH_NAMES.split(), 1) for n in (3, 4, 9)}

_CLOCK = (
    r"(?P<hour>\d\d?)[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r" ?(?:(?P<half>[ap])\.?m\.?)? ?(?:z|utc|gmt)?(?:(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?"
)
_FIELD = r"(\d{4}|\d\d?|[a-z]{3,9})(?:st|nd|rd|th)?"
_DATE = re.compile(
    rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?{_FIELD}([-/. ]|[.,] ){_FIELD}"
    rf"(?:(?:[-/. ]|[.,] ){_FIELD})?(?:(?:t|,? | at ){_CLOCK})?",
    re.ASCII,
)
_TIME = re.compile(rf"(?=.*:|\d+\.\d\d\.){_CLOCK}", re.ASCII)
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d)?)?", re.ASCII)


class Dates(NamedTuple):
    values: Floats
    order: Order | None = None  # Known when the text needed one.


def plain_date(cell: Cell) -> float:
    """One cell in ISO 8601. Any other raises, and is left to `read_dates`."""
    if cell is None:
        return math.nan
    if not isinstance(cell, str) or not _ISO.fullmatch(cell):
        raise ValueError(cell)
    moment = datetime.fromisoformat(cell)
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta.resolution / 1e6


def readings(cell: Cell) -> dict[Order, float]:
    """A cell's value under each order of its fields that makes it a date or a time."""
    if not isinstance(cell, str) or len(cell) > 64:
        return {}
    text = " ".join(cell.lower().split())
    found: dict[Order, float] = {}
    if (match := _TIME.fullmatch(text)) and (time := _microseconds(match)) is not None:
        found["hms"] = time % (_DAY * 10**6) / 1e6
    if (match := _DATE.fullmatch(text)) and (time := _microseconds(match)) is not None:
        for order, days in _days_by_order(*match.group(1, 2, 3, 4)).items():
            found[order] = (days * _DAY * 10**6 + time) / 1e6
    return found


@lru_cache(maxsize=4096)  # Many timestamps share a day.
def _days_by_order(a: str, separator: str, b: str, c: str | None) -> dict[Order, int]:
    found = {}
    for order, fields in _arrangements(a, separator, b, c).items():
        with suppress(ValueError, KeyError):
            found[order] = _days(*fields)
    return found


def _arrangements(a: str, separator: str, b: str, c: str | None) -> dict[Order, tuple[str, str, str]]:
    """The year, month and day that each order makes of a date's fields."""
    if c is None:  # A whole month: 2024-01, 01/2024 or Jan 2024.
        year, month = (a, b) if a.isdigit() and len(a) == 4 else (b, a)
        is_month = len(year) == 4 and (month.isalpha() or (separator in "-/" and len(month) == 2))
        return dict.fromkeys(DATE_ORDERS, (year, month, "1")) if is_month else {}
    if a.isalpha():
        return dict.fromkeys(DATE_ORDERS, (c, a, b))
    if len(a) == 4:
        return dict.fromkeys(DATE_ORDERS, (a, b, c))
    if b.isalpha():
        return dict.fromkeys(DATE_ORDERS, (c, b, a))
    return {} if separator == " " else {"dmy": (c, b, a), "mdy": (c, a, b), "ymd": (a, b, c)}


def _days(year: str, month: str, day: str) -> int:
    if len(year) not in (2, 4):
        raise ValueError(year)
    century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900  # As POSIX has it.
    date = datetime(century + int(year), _MONTHS[month] if month.isalpha() else int(month), int(day))
    return date.toordinal() - _EPOCH.toordinal()


def _microseconds(match: re.Match[str]) -> int | None:
    """Since midnight in UTC; None if no clock shows this time."""
    if not match["hour"]:
        return 0
    hour, minute, second = int(match["hour"]), int(match["minute"]), int(match["second"] or 0)
    if hour > (12 if match["half"] else 23) or minute > 59 or second > 59:
        return None
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"] == "p")
    if match["sign"]:
        minute -= int(f"{match['sign']}1") * (60 * int(match["hours"]) + int(match["minutes"] or 0))
    return ((hour * 60 + minute) * 60 + second) * 10**6 + int((match["fraction"] or "")[:6].ljust(6, "0"))


def plain_dates(column: Column) -> Dates | None:
    """A whole column at array speed, if it is made of timestamps or of ISO 8601 text."""
    if is_text(column):
        naive = cast(column, pa.timestamp("us"))
        column = cast(column, pa.timestamp("us", "UTC")) if naive is None else naive
    if isinstance(column, pa.ChunkedArray) and pa.types.is_timestamp(column.type):
        return Dates(column.cast(pa.int64()).to_numpy() / 1e6)
    return None


def read_dates(column: Column, orders: tuple[Order, ...]) -> Dates:
    """Read a column that must hold dates, in one of these orders."""
    if orders != ("hms",) and (dates := plain_dates(column)):
        return dates
    cells = distinct(column)
    return settle_dates(cells, [readings(cell) for cell in cells.cells], orders)


def settle_dates(cells: Distinct, found: list[dict[Order, float]], orders: tuple[Order, ...]) -> Dates:
    """Find the one order that reads every cell."""
    for position, options in enumerate(found):
        if not options and means_missing(cells.cells[position]):
            continue
        if not (left := tuple(order for order in orders if order in options)):
            raise cells.bad([position], _mismatch(options, orders))
        orders = left
    # Short dates such as 15.01.24 are taken for times, or as starting with the year, only as a last resort.
    dashed = any(isinstance(cell, str) and "-" in cell[:3] for cell in cells.cells)
    order, *rivals = [o for o in orders if o in ("dmy", "mdy") or (o == "ymd" and dashed)] or orders[:1]
    doubts = [k for rival in rivals for k, each in enumerate(found) if each.get(rival) != each.get(order)]
    if doubts:
        choices = " or ".join(f"date_order={o}" for o in (order, *rivals))
        raise cells.bad(doubts, f"is ambiguous: is the day or the month first? Add the option {choices}")
    values = cells.spread([options.get(order, math.nan) for options in found])
    return Dates(values, None if rivals or set(DATE_ORDERS) <= set(orders) else order)


def _mismatch(options: dict[Order, float], orders: tuple[Order, ...]) -> str:
    if orders == ("hms",):
        return "is not a time of day. Write it as 18:30:00"
    if options.keys() <= {"hms"}:
        return "is not a date. Write it as 2024-01-31 or 2024-01-31T18:30:00Z"
    return (
        f"is not a date in this column's order of day, month and year ({orders[0]}). "
        "Write it as 2024-01-31, or give the order of the whole table with the option date_order"
    )
