"""Dates and times as people and systems write them, read as the time on their own clock and its offset."""

import math
import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from itertools import chain
from typing import Literal, NamedTuple, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.dtypes import Flags, Floats
from .centuries import POSIX_LAST_YEAR
from .columns import BadCell, Cell, Column, Distinct, cast, distinct, is_text, is_timestamp
from .spelling import means_missing

DateOrder = Literal["dmy", "mdy", "ymd"]
Order = Literal[DateOrder, "hms"]  # "hms" is a time of day without a date, in seconds since midnight.

DATE_ORDERS: tuple[Order, ...] = get_args(DateOrder)
_ORDERS: tuple[Order, ...] = (*DATE_ORDERS, "hms")
DAY = 86400
NAMED_ZONE = math.inf  # The offset of a zone such as EST or IST, whose name does not settle it.
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:n]: month for month, name in enumerate(_MONTH_NAMES.split(), 1) for n in (3, 4, 9)}

_ZONE_NAME = r"[a-z]{2,4}t|msk|wi[bt]a?|mes?z|[a-z]+(?:/[a-z_-]+){1,2}"
_CLOCK = (
    r"(?P<hour>\d\d?)[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d)(?:[.,:](?P<fraction>\d+))?)?"
    r" ?(?:(?P<half>[ap])\.?m\.?(?![a-z]))? ?(?P<utc>z|utc?|gmt)?"
    r"(?: ?(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?"
    rf" ?(?P<zone>{_ZONE_NAME}|utc|\([a-z /]+\)|\[[a-z_/-]+\])?"
)
_FIELD = r"(\d{4}|\d\d?|[a-z]{3,9})(?:st|nd|rd|th)?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DATE = re.compile(
    rf"(?!\d+ \d+/){_WEEKDAY}{_FIELD}([-/. ]|[.,] ){_FIELD}(?:(?:[-/. ]|[.,] ){_FIELD})?"
    rf"(?:(?:[t_-]|(?<! \d\d):|,? | at | - ){_CLOCK})?",  # The 08 in `Jun 03 08:05:00` is no year.
    re.ASCII,
)
_TIME = re.compile(rf"(?=.*:|\d+\.\d\d\.){_CLOCK}", re.ASCII)
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d)?)?", re.ASCII)
_USUAL_TIMESTAMP = (  # For Arrow.
    r"^(?P<day>\w+[-/. ]\w+(?:[-/. ]|, )\d+,? )(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d))?"
    r"(?: ?(?P<half>[AaPp])[Mm])?$"
)
_CENTURY = r"(?:19|20)\d\d"
# Spellings that only need their fields parted or put in order.
_REWRITES = [
    (re.compile(pattern, re.ASCII), usual)
    for pattern, usual in {
        r"(\d{4})(\d\d)(\d\d)[t _-](\d\d):?(\d\d):?(\d\d)(.*)": "{0}-{1}-{2} {3}:{4}:{5}{6}",
        r"(\d{4})(\d\d)(\d\d)[t ](\d\d):?(\d\d)(.*)": "{0}-{1}-{2} {3}:{4}{5}",
        rf"({_CENTURY})(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)(z?)": "{0}-{1}-{2} {3}:{4}:{5}{6}",
        rf"({_CENTURY})(\d\d)(\d\d)(\d\d)(\d\d)": "{0}-{1}-{2} {3}:{4}",
        rf"({_CENTURY})(\d\d)(\d\d)": "{0}-{1}-{2}",
        rf"({_CENTURY})[:_](\d\d)[:_](\d\d)( .*|)": "{0}-{1}-{2}{3}",  # Cameras: 2015:01:31 18:30:00
        r"(\d{4}-\d\d-\d\d)[t ](\d\d)(z?|[+-].*)": "{0} {1}:00{2}",
        rf"({_CENTURY})-?m(\d\d)": "{0}-{1}",  # Statistics offices: 2015M01
        r"(\d\d?:\d\d(?::\d\d)?(?: ?[ap]m)?),? (\d.*|[a-z]{3,9} .*)": "{1} {0}",  # The time first.
        r"(.* )(\d\d?)h(\d\d)": "{0}{1}:{2}",
        r"(\d\d?)([a-z]{3})(\d{4}|\d\d)(?:[: ]|$)(.*)": "{0} {1} {2} {3}",  # SAS: 31JAN2015:18:30:00
        r"([a-z]{3})(\d{4})": "{0} {1}",
        rf"{_WEEKDAY}([a-z]{{3}} \d\d?) (\d\d?:\d\d.*) (\d{{4}})": "{0} {2} {1}",  # C's ctime, and `date`.
        r"(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일] ?(.*)": "{0}-{1}-{2} {3}",
    }.items()
]
_MAY_BE_DATE = re.compile(r"\d|q\d|[a-z]{3}")  # How all the spellings here begin.
_WEEK = re.compile(r"\d{4}-?w\d\d(?:-?\d)?", re.ASCII)
_QUARTER = re.compile(
    r"(?P<year>\d{4})[- ]?q(?P<number>[1-4])|q(?P<first>[1-4])[- /](?P<last>\d{4})", re.ASCII
)


class Moment(NamedTuple):
    clock: float  # Microseconds since 1970, or since midnight, on the clock of its own place.
    offset: float = math.nan  # Seconds ahead of UTC, if it says.
    short: bool = False  # Whether its year has two digits.


_NO_MOMENT = Moment(math.nan)


class Dates(NamedTuple):
    """The fields of `Moment`, for each row."""

    clocks: Floats
    offsets: Floats
    short: Flags
    order: Order | None = None  # Known when the text needed one.

    def any_zoned(self, in_utc: bool) -> bool:
        return bool((self.offsets == 0 if in_utc else np.abs(self.offsets) > 0).any())

    @property
    def in_utc(self) -> bool | None:
        """None if no time has a zone, or if some are in UTC and others not."""
        return None if self.any_zoned(True) == self.any_zoned(False) else self.any_zoned(True)


def plain_date(cell: Cell) -> datetime:
    """One cell in ISO 8601. Any other raises, and is left to `read_dates`."""
    if not isinstance(cell, str) or not _ISO.fullmatch(cell):
        raise ValueError(cell)
    return datetime.fromisoformat(cell)


def seconds_since_1970(moment: datetime) -> float:
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta.resolution / 1e6


def are_compact(values: Floats) -> bool:
    """Whether these numbers are dates such as 20150131. Three that are all valid are hardly chance."""
    if not len(values) or values[0] < 19e6:  # Most columns of numbers stop here.
        return False
    if not 19e6 < np.fmin.reduce(values) <= np.fmax.reduce(values) < 21e12:
        return False
    days = np.unique(values[~np.isnan(values)])
    return len(days) > 2 and all(map(readings, days.tolist()))


def readings(cell: Cell) -> dict[Order, Moment]:
    """A cell's value under each order of its fields that makes it a date or a time."""
    if isinstance(cell, int | float) and 19e6 < cell < 21e12 and cell % 1 == 0:
        cell = str(int(cell))
    if not isinstance(cell, str) or len(cell) > 80:
        return {}
    text = " ".join(cell.lower().split())
    return _readings(text) or _readings(_in_usual_spelling(text))


def _readings(text: str) -> dict[Order, Moment]:
    found: dict[Order, Moment] = {}
    time = _microseconds(match) if (match := _TIME.fullmatch(text)) else None
    if match and time is not None and (time < DAY * 10**6 or text[2] == ":"):
        found["hms"] = Moment(time, _offset(match))
    if (match := _DATE.fullmatch(text)) and (time := _microseconds(match)) is not None:
        offset = _offset(match)
        for order, (days, short) in _days_by_order(*match.group(1, 2, 3, 4)).items():
            found[order] = Moment(days * DAY * 10**6 + time, offset, short)
    return found


def _in_usual_spelling(text: str) -> str:
    """Empty if it is none of the other spellings. A week or a quarter stands for its first day."""
    if not _MAY_BE_DATE.match(text):
        return ""
    for pattern, usual in _REWRITES:
        if match := pattern.fullmatch(text):
            return usual.format(*match.groups()).strip()
    if match := _QUARTER.fullmatch(text):
        return f"{match['year'] or match['last']}-{3 * int(match['number'] or match['first']) - 2}-1"
    with suppress(ValueError):
        return str(date.fromisoformat(text.upper())) if _WEEK.fullmatch(text) else ""
    return ""


@lru_cache(maxsize=2**14)  # Many timestamps share a day, and these are 45 years of them.
def _days_by_order(a: str, separator: str, b: str, c: str | None) -> dict[Order, tuple[int, bool]]:
    found = {}
    for order, fields in _arrangements(a, separator, b, c).items():
        with suppress(ValueError, KeyError):
            found[order] = _days(*fields), len(fields[0]) == 2
    return found


def _arrangements(a: str, separator: str, b: str, c: str | None) -> dict[Order, tuple[str, str, str]]:
    """The year, month and day that each order makes of a date's fields."""
    if c is None:  # A whole month: 2024-01, 01/2024, 01.2024 or Jan 2024.
        year, month = (a, b) if a.isdigit() and len(a) == 4 else (b, a)
        parted = separator in "-/" or (separator == "." and b[:2] in ("19", "20") and len(b) == 4)
        is_month = len(year) == 4 and (month.isalpha() or (parted and len(month) == 2))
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
    number = int(year) if len(year) == 4 else POSIX_LAST_YEAR - (POSIX_LAST_YEAR - int(year)) % 100
    day_of = date(number, _MONTHS[month] if month.isalpha() else int(month), int(day))
    return day_of.toordinal() - _EPOCH.toordinal()


def _microseconds(match: re.Match[str]) -> int | None:
    """Since midnight; None if no clock shows this time. Timetables count on past 24."""
    if not match["hour"]:
        return 0
    hour, minute, second = int(match["hour"]), int(match["minute"]), int(match["second"] or 0)
    if (hour > 12 and match["half"]) or minute > 59 or second > 60:
        return None
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"] == "p")
    return ((hour * 60 + minute) * 60 + second) * 10**6 + int((match["fraction"] or "")[:6].ljust(6, "0"))


def _offset(match: re.Match[str]) -> float:
    if match["sign"]:
        return int(f"{match['sign']}60") * (60 * int(match["hours"]) + int(match["minutes"] or 0))
    return 0 if match["utc"] else NAMED_ZONE if match["zone"] else math.nan


def plain_dates(column: Column) -> Dates | None:
    """A whole column at array speed, if it is made of timestamps or of ISO 8601 text."""
    if is_timestamp(column):
        return _from_timestamps(column)
    if not is_text(column):
        return None
    if (clocks := cast(column, pa.timestamp("us"))) is not None:
        return _from_timestamps(clocks)
    if (instants := cast(column, pa.timestamp("us", "UTC"))) is not None:
        clocks = pc.replace_substring_regex(column, r"(Z|[+-]\d\d:?(\d\d)?)$", "", max_replacements=1)
        return _from_timestamps(instants, clocks.cast(pa.timestamp("us")))
    return None


def _from_timestamps(instants: pa.ChunkedArray, clocks: pa.ChunkedArray | None = None) -> Dates:
    zone, short = instants.type.tz, np.zeros(len(instants), bool)
    utc = instants.cast(pa.int64()).to_numpy().astype(np.float64)
    if not zone:
        return Dates(utc, np.full(len(utc), np.nan), short)
    try:
        clocks = pc.local_timestamp(instants) if clocks is None else clocks
    except pa.ArrowInvalid:
        raise BadCell(0, zone, "is not a known time zone. Use one such as Europe/Paris or +01:00") from None
    local = clocks.cast(pa.int64()).to_numpy().astype(np.float64)
    return Dates(local, np.round((local - utc) / 1e6), short)


def read_dates(column: Column, orders: tuple[Order, ...]) -> Dates:
    """Read a column that must hold dates, in one of these orders."""
    if orders != ("hms",) and (dates := plain_dates(column)):
        return dates
    cells = distinct(column)
    return settle_dates(cells, all_readings(cells), orders)


def all_readings(cells: Distinct) -> dict[Order, Floats]:
    """For each order, a row of the fields of `Moment` for each cell. Its clock is NaN if it has no reading.

    No object is kept for a cell, since Python's collector would visit each again and again.
    """
    days, seconds = _part_clocks(cells)
    moments = (found.get(order, _NO_MOMENT) for found in map(readings, days.cells) for order in _ORDERS)
    table = np.fromiter(chain.from_iterable(moments), np.float64).reshape(len(days.cells), len(_ORDERS), -1)
    table = table[days.index]
    table[:, :, 0] += 1e6 * seconds[:, None]
    return {order: table[:, k] for k, order in enumerate(_ORDERS)}


def _part_clocks(cells: Distinct) -> tuple[Distinct, Floats]:
    """Usual timestamps as their midnights, which many share, and the seconds since. Others stay whole."""
    if cells.array is None:
        return Distinct(cells.cells, np.arange(len(cells.cells))), np.zeros(len(cells.cells))
    texts = cells.array.cast(pa.string())
    parts = pc.extract_regex(texts, _USUAL_TIMESTAMP)
    day, *clock, half = (pc.struct_field(parts, k).fill_null("") for k in range(5))
    hour, minute, second = (pc.ascii_lpad(each, 1, "0").cast(pa.float64()).to_numpy() for each in clock)
    is_am, is_pm = (pc.equal(pc.ascii_lower(half), letter).to_numpy() for letter in "ap")
    is_usual = parts.is_valid().to_numpy() & ~((is_am | is_pm) & (hour > 12))
    hour = np.where(is_am | is_pm, hour % 12 + 12 * is_pm, hour)
    midnights = pc.if_else(is_usual, pc.binary_join_element_wise(day, "00:00", ""), texts)
    return distinct(midnights), is_usual * ((hour * 60 + minute) * 60 + second)


def settle_dates(cells: Distinct, found: dict[Order, Floats], orders: tuple[Order, ...]) -> Dates:
    """Find the one order that reads every cell."""
    unread = np.isnan([found[order][:, 0] for order in orders])
    gaps = [k for k in np.flatnonzero(unread.all(axis=0)).tolist() if means_missing(cells.cells[k])]
    unread[:, gaps] = False
    reach = np.where(unread.any(axis=1), unread.argmax(axis=1), len(cells.cells))  # Each order's first fault.
    orders = tuple(order for order, far in zip(orders, reach, strict=True) if far == reach.max())
    if (position := int(reach.max())) < len(cells.cells):
        raise cells.bad([position], _mismatch(readings(cells.cells[position]), orders))
    # Short dates such as 15.01.24 are taken for times, or as starting with the year, only as a last resort.
    dashed = any(isinstance(cell, str) and "-" in cell[:3] for cell in cells.cells)
    order, *rivals = [o for o in orders if o in ("dmy", "mdy") or (o == "ymd" and dashed)] or orders[:1]
    clocks, offsets, short = found[order].T
    if doubts := [
        int(k) for rival in rivals for k in np.flatnonzero(np.abs(found[rival][:, 0] - clocks) > 0)
    ]:
        choices = " or ".join(f"`date_order={o}`" for o in (order, *rivals))
        raise cells.bad(doubts, f"is ambiguous: is the day or the month first? Choose {choices}")
    rows, needed = cells.index, not rivals and not set(DATE_ORDERS) <= set(orders)
    return Dates(clocks[rows], offsets[rows], short[rows] > 0, order if needed else None)


def _mismatch(options: dict[Order, Moment], orders: tuple[Order, ...]) -> str:
    if orders == ("hms",):
        return "is not a time of day. Write it as 18:30:00"
    if options.keys() <= {"hms"}:
        return "is not a date. Write it as 2024-01-31 or 2024-01-31T18:30:00Z"
    return (
        f"is not a date in this column's order of day, month and year ({orders[0]}). "
        "Write it as 2024-01-31, or give the order of the whole table in `date_order`"
    )
