"""Numbers as people write them: 1234.5, 1,234.5, 1.234,5 or 1 234,5."""

import math
import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.dtypes import Floats
from .columns import Cell, Column, Distinct, cast, distinct, is_text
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
_SILENT = Notation("")


class Numbers(NamedTuple):
    values: Floats
    decimal: Mark | None = None  # Known when the text was not plain, and worth remembering.


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?P<mark>[{thousands} '])\d{{3}}(?:(?P=mark)\d{{3}})*"
    digits = rf"(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+"
    return re.compile(rf"[+-]?(?:(?:{digits})(?:e[+-]?\d+)?|inf|infinity)", re.IGNORECASE | re.ASCII)


_SPELLINGS = {
    ".": (_pattern(".", ","), str.maketrans("", "", ", '")),
    ",": (_pattern(",", "."), str.maketrans(",", ".", ". '")),
}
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
    if not isinstance(cell, str):
        return cell is not None and not isinstance(cell, bool)
    text = _plain_text(cell)
    return any(pattern.fullmatch(text) for pattern, _ in _SPELLINGS.values())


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
        return None
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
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


def _holds(texts: pa.ChunkedArray, mark: str) -> bool:
    return bool(pc.any(pc.match_substring(texts, mark)).as_py())


def read_numbers(column: Column, notation: Notation, fitted: Notation = _SILENT) -> Numbers:
    """Read a column that must be numeric. `fitted` is how a model reads such a cell when it comes alone."""
    fitted = _SILENT if notation.stated else fitted
    disputed = is_text(column) and "," in notation.decimal and "," in fitted.thousands
    if not disputed and (numbers := plain_numbers(column, notation)):
        return numbers
    cells = distinct(column)
    return settle_numbers(cells, [readings(cell) for cell in cells.cells], notation, fitted)


def settle_numbers(
    cells: Distinct, found: list[dict[str, float]], notation: Notation, fitted: Notation = _SILENT
) -> Numbers:
    """Choose each cell's reading. The cells that have only one show how to take those that have two.

    They never overrule `fitted`, or a row's score would depend on its batch: a dispute is refused.
    """
    shown = marks_shown(found)
    if shown and not notation.stated:
        notation = Notation.of(*shown) if len(shown) == 1 else _SILENT
    values, strays, doubts = [], [], []
    decimal: Mark | None = None
    for position, (cell, options) in enumerate(zip(cells.cells, found, strict=True)):
        value = math.nan
        if not options:
            if not means_missing(cell):
                value = _BOOLEANS.get(category_text(cell) or "", math.nan)
                strays += [position] * math.isnan(value)
        elif not isinstance(cell, str) or options.get(".") == options.get(","):
            value = options["."]
        elif mark := next(iter(options)) if len(options) == 1 else _agreed_mark(cell, notation, fitted):
            value = options[mark]
            decimal = "," if mark == "," else "." if "," in cell else decimal
        else:
            doubts.append(position)
        values.append(value)
    if strays:
        raise cells.bad(strays, "is not a number. Correct it, or leave it empty if the value is missing")
    if doubts:
        raise cells.bad(
            doubts,
            "is ambiguous, since its mark may separate thousands or decimals. "
            "Name the decimal mark with the option decimal=point or decimal=comma",
        )
    return Numbers(cells.spread(values), decimal)


def _agreed_mark(text: str, *notations: Notation) -> str | None:
    marks = {_decimal_mark(text, notation) for notation in notations} - {None}
    return marks.pop() if len(marks) == 1 else None


def _decimal_mark(text: str, notation: Notation) -> str | None:
    mark, other = (",", ".") if "," in text else (".", ",")
    return mark if mark in notation.decimal else other if mark in notation.thousands else None
