"""Numbers as people write them: 1234.5, 1,234.5, 1.234,5, 1 234,5 or 4,66,000."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.dtypes import Flags, Floats
from .columns import (
    FEW,
    Cell,
    Column,
    cast,
    distinct,
    first_bad,
    is_numbers,
    is_text,
    is_typed,
    matches,
    take,
)
from .spelling import category_text, means_missing, without_markers

Mark = Literal[".", ","]


class Notation(NamedTuple):
    """What the marks mean in 1.234 and 1,234, the only spellings that have two readings."""

    decimal: str
    thousands: str = ""
    stated: bool = False  # By the user, so that the other cells have no say.

    @classmethod
    def of(cls, decimal: str, *, stated: bool = False) -> "Notation":
        return cls(decimal, "," if decimal == "." else ".", stated)


PLAIN = Notation(".")
UNDECIDED = Notation("")
NOT_A_NUMBER = "is not a number. Correct it or, if it means no value, leave it empty or give it in `missing`"
AMBIGUOUS = (
    "is ambiguous, since its mark may separate thousands or decimals. "
    "Choose `decimal=point` or `decimal=comma`"
)


class Numbers(NamedTuple):
    values: Floats
    decimal: Mark | None = None  # Known when the text was not plain, and worth remembering.


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    """For Python and for Arrow."""
    grouped = [rf"[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+" for mark in (thousands, " ", "'")]
    indian = [r"[1-9]\d?(?:,\d\d)+,\d{3}"] * (thousands == ",")
    digits = rf"(?:\d+|{'|'.join(grouped + indian)})(?:[{decimal}]\d*)?|[{decimal}]\d+"
    return re.compile(rf"[+-]?(?:(?:{digits})(?:e[+-]?\d+)?|inf|infinity)", re.IGNORECASE | re.ASCII)


_SPELLINGS = {
    ".": (_pattern(".", ","), str.maketrans("", "", ", '")),
    ",": (_pattern(",", "."), str.maketrans(",", ".", ". '")),
}
_GROUP_MARKS = "\u00a0\u202f\u2009\u2019"
_TYPOGRAPHY = str.maketrans("\u2212\u2013\u00a0\u202f\u2009\u2019", "--   '") | {
    wide: wide - 0xFEE0 for wide in range(0xFF0B, 0xFF1A)
}
_BOOLEANS = {"true": 1.0, "false": 0.0}


def readings(cell: Cell) -> dict[str, float]:
    """A cell's value under each decimal mark that makes it a number."""
    if not isinstance(cell, str):
        return {} if cell is None or isinstance(cell, bool) else dict.fromkeys(".,", _float(cell))
    text = _plain_text(cell)
    return {
        mark: float(text.translate(plain))
        for mark, (pattern, plain) in _SPELLINGS.items()
        if pattern.fullmatch(text)
    }


def is_number(cell: Cell) -> bool:
    return bool(readings(cell))


def _plain_text(cell: str) -> str:
    return cell.strip() if cell.isascii() else cell.translate(_TYPOGRAPHY).strip()


def _float(number: float) -> float:
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def marks_shown(cells: Iterable[dict[str, float]]) -> set[str]:
    """The decimal marks of those cells that have only one reading."""
    return {mark for found in cells if len(found) == 1 for mark in found}


def plain_number(cell: Cell) -> float:
    """One cell in the commonest spellings. Any other raises, and is left to `read_numbers`."""
    if type(cell) is float:
        return cell
    if cell is None or cell == "":
        return math.nan
    if isinstance(cell, str) and ("_" in cell or not cell.isascii()):
        raise ValueError(cell)
    return float(cell)


def plain_numbers(column: Column, notation: Notation) -> Numbers | None:
    """A whole column at array speed, if it is made of numbers or of their commonest spellings."""
    if isinstance(column, np.ndarray):
        return Numbers(column)
    if not isinstance(column, pa.ChunkedArray):
        return _few_plain_numbers(column) if "." in notation.decimal else None
    if is_numbers(column):
        return Numbers(column.to_numpy().astype(np.float64, copy=False))
    if not is_text(column):
        return None
    decimal: Mark | None = None
    if "," in notation.decimal and _holds(column, ","):
        if _holds(column, "."):
            return None
        column, decimal = pc.replace_substring(column, ",", "."), ","
    elif "." not in notation.decimal and _holds(column, "."):
        return None
    values = cast(column, pa.float64())
    if values is None:
        values = cast(without_markers(column), pa.float64())
    return None if values is None else Numbers(values.to_numpy(), decimal)


def _few_plain_numbers(cells: Sequence[Cell]) -> Numbers | None:
    with suppress(ValueError):
        if all(cell is None or type(cell) is str for cell in cells):
            return Numbers(np.array(list(map(plain_number, cells))))
    return None


def _holds(texts: pa.ChunkedArray, mark: str) -> bool:
    return bool(pc.any(pc.match_substring(texts, mark)).as_py())


def may_hold(column: Column, mark: str) -> bool:
    """False if no cell has this mark, which a look at Arrow's bytes shows far sooner than a search."""
    if is_typed(column):
        return False
    if isinstance(column, pa.ChunkedArray) and not is_text(column):
        return bool(rows_with(column, mark).any())
    if not is_text(column):
        return any(isinstance(cell, str) and mark in cell for cell in column)
    buffers = (chunk.buffers()[2] or b"" for chunk in column.chunks)  # type: ignore[union-attr]
    return any((np.frombuffer(buffer, np.uint8) == mark.encode()[-1]).any() for buffer in buffers)


def rows_with(column: Column, mark: str) -> Flags:
    if is_text(column):
        found: Flags = pc.match_substring(column, mark).fill_null(False).to_numpy()
        return found
    cells = distinct(column)
    return cells.spread([isinstance(cell, str) and mark in cell for cell in cells.cells]) > 0


def is_undecided(column: Column, mark: str) -> bool:
    """Whether some numbers have this mark, and none shows which mark is the decimal one."""
    for rows in (column[:FEW], column):  # The first few nearly always show it.
        point, comma = _both_readings(rows)
        if (np.isnan(point) != np.isnan(comma)).any():
            return False
    return bool((np.abs(point) < np.abs(comma) if mark == "." else np.abs(point) > np.abs(comma)).any())


def either_reading(column: Column) -> Floats:
    """Each cell's value under one decimal mark or the other. It raises for a cell that is no number."""
    return np.fmin(*_both_readings(column))


def read_numbers(column: Column, notation: Notation, fitted: Notation = UNDECIDED) -> Numbers:
    """Read a column that must be numeric. The cells with one reading show how to take those with two.

    `fitted` is how a model reads such a cell when it comes alone. The others never overrule it, or a row's
    score would depend on its batch: a dispute is refused.
    """
    fitted = UNDECIDED if notation.stated else fitted
    disputed = is_text(column) and "," in notation.decimal and "," in fitted.thousands
    if not disputed and (numbers := plain_numbers(column, notation)):
        return numbers
    point, comma = _both_readings(column, booleans=True)
    by_comma, by_point = np.isnan(point) & ~np.isnan(comma), np.isnan(comma) & ~np.isnan(point)
    shown = "," * bool(by_comma.any()) + "." * bool(by_point.any())
    if len(shown) == 2:  # A careless 0,000 says less than 1,200,000 does.
        shown = "," * bool(comma[by_comma].any()) + "." * bool(point[by_point].any()) or shown
    if shown and not notation.stated:
        notation = Notation.of(shown) if len(shown) == 1 else UNDECIDED
    doubts = np.zeros(len(point), bool)
    for mark, rows in ((".", np.abs(point) < np.abs(comma)), (",", np.abs(point) > np.abs(comma))):
        decimals = {_decimal_mark(mark, notation), _decimal_mark(mark, fitted)} - {None}
        doubts |= rows & (len(decimals) != 1)
        by_comma |= rows & (decimals == {","})
    if doubts.any():
        raise first_bad(column, doubts, AMBIGUOUS)
    values = np.where(by_comma, comma, point)
    if by_comma.any() and notation.decimal != ".":
        return Numbers(values, ",")
    return Numbers(values, "." if may_hold(column, ",") else None)


def _decimal_mark(mark: str, notation: Notation) -> str | None:
    """The decimal mark of a cell such as 1.234, whose only mark is `mark`."""
    other = "," if mark == "." else "."
    return mark if mark in notation.decimal else other if mark in notation.thousands else None


def _both_readings(column: Column, booleans: bool = False) -> tuple[Floats, Floats]:
    """Each row's value with a decimal point and with a decimal comma; NaN where it has none."""
    point, comma = np.full((2, len(column)), np.nan)
    if is_text(column) and len(column) > FEW:
        texts = pc.ascii_trim_whitespace(column)
        texts = _translated(texts, {ord(mark): _TYPOGRAPHY[ord(mark)] for mark in _GROUP_MARKS})
        point, comma = _read_texts(texts, "."), _read_texts(texts, ",")
    rows = np.flatnonzero(np.isnan(point) & np.isnan(comma))
    if len(rows):
        cells = distinct(take(column, rows))
        # Up to the first stray only. In a column of amounts, which is read again as such, every cell is one.
        found = list(takewhile(bool, (readings(cell) or _no_number(cell, booleans) for cell in cells.cells)))
        if len(found) < len(cells.cells):
            error = cells.bad([len(found)], NOT_A_NUMBER)
            error.row = int(rows[error.row])
            raise error
        point[rows], comma[rows] = (
            cells.spread([each.get(mark, math.nan) for each in found]) for mark in ".,"
        )
    return point, comma


def _read_texts(texts: pa.ChunkedArray, decimal: str) -> Floats:
    pattern, plain = _SPELLINGS[decimal]
    texts = pc.if_else(matches(texts, pattern.pattern), texts, None)
    return np.array(_translated(texts, plain).cast(pa.float64()))


def _translated(texts: pa.ChunkedArray, table: Mapping[int, int | None]) -> pa.ChunkedArray:
    """As `str.translate` does it. Removing comes first, so that nothing put in is taken out again."""
    for old, new in sorted(table.items(), key=lambda item: item[1] is not None):
        if may_hold(texts, chr(old)):
            texts = pc.replace_substring(texts, chr(old), chr(new) if new else "")
    return texts


def _no_number(cell: Cell, booleans: bool) -> dict[str, float]:
    if means_missing(cell):
        return dict.fromkeys(".,", math.nan)
    value = _BOOLEANS.get(category_text(cell) or "") if booleans else None
    return {} if value is None else dict.fromkeys(".,", value)
