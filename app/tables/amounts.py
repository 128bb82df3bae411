"""Numbers with something around them: $3,366, 1248 CC, 33.6% or (3).

A cell is cut into its digits and its frame, which is the rest. A long column has few different frames, so
`units` reads each once, and `numbers` reads the digits at array speed.
"""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.dtypes import Flags
from ..errors import quote
from . import numbers, units
from .columns import FEW, BadCell, Cell, Column, Distinct, blanked, distinct, first_bad, is_text, pack, take
from .numbers import UNDECIDED, Notation, Numbers
from .units import BARE, Frame

_LONGEST = 64
_MOST_FRAMES = 200
_ZEROS = bytes.maketrans(b"123456789", b"000000000")
_PARTS = re.compile(  # The dot in `Rs.500` is no decimal point.
    r"^(?P<before>(?:[A-Za-z]\.|[^0-9.,]){0,16})"
    "(?P<digits>[.,]?[0-9]+(?:[.,' \u00a0\u202f\u2009\u2019][0-9]+)*(?:[eE][+-]?[0-9]+)?)"
    r"(?P<after>(?:[^0-9].{0,31})?)$"
)


def _cut(cell: Cell) -> tuple[Cell, str | None]:
    """A cell's digits and its frame. One that has no frame is left whole, for `numbers` to judge."""
    if isinstance(cell, str) and len(cell) <= _LONGEST and (match := _PARTS.match(cell.strip())):
        frame = f"{match['before']}0{match['after']}"
        if units.read_frame(frame):
            return match["digits"], frame
    return cell, None


def _parts(texts: pa.ChunkedArray) -> list[pa.ChunkedArray]:
    """What `_PARTS` finds in each text, or null. Texts that differ only in their digits are matched once."""
    whole = texts.cast(pa.large_string()).combine_chunks()
    validity, offsets, data = whole.buffers()
    zeroed = [validity, offsets, pa.py_buffer(bytes(data).translate(_ZEROS))]
    shapes = distinct(
        pa.chunked_array([pa.Array.from_buffers(whole.type, len(whole), zeroed, -1, whole.offset)])
    )
    spans = np.array(list(map(_span_of_digits, shapes.cells)))[shapes.index]
    # The same bytes, with three texts in the place of each one.
    bounds = np.frombuffer(offsets, np.int64, len(whole) + 1, 8 * whole.offset)
    cuts = np.append(np.column_stack([bounds[:-1], bounds[:-1, None] + spans]), bounds[-1])
    parts = pa.chunked_array([pa.LargeStringArray.from_buffers(3 * len(whole), pa.py_buffer(cuts), data)])
    firsts, unmatched = 3 * np.arange(len(whole)), spans[:, 1] == 0
    return [parts.take(pa.array(firsts + k, mask=unmatched)).cast(pa.string()) for k in range(3)]


def _span_of_digits(cell: Cell) -> tuple[int, int]:
    """In bytes."""
    if isinstance(cell, str) and (match := _PARTS.match(cell)):
        start = len(match["before"].encode())
        return start, start + len(match["digits"].encode())
    return 0, 0


def readings(cell: Cell) -> dict[str, float]:
    """A cell's value under each decimal mark that makes it a number or an amount."""
    digits, text = _cut(cell)
    factor = _frame(text).factor
    return {mark: value * factor for mark, value in numbers.readings(digits).items()}


def unit_of(cell: Cell) -> str:
    """As `units.key` spells it."""
    return units.key(_frame(_cut(cell)[1]).unit)


def _frame(text: Cell) -> Frame:
    return (isinstance(text, str) and units.read_frame(text)) or BARE


@dataclass(frozen=True)
class Amounts:
    column: Column
    digits: Column
    frames: Distinct

    @classmethod
    def of(cls, column: Column) -> "Amounts":
        if is_text(column) and len(column) > FEW:
            return cls._of_texts(column)
        cells = distinct(column)
        digits, frames = zip(*map(_cut, cells.cells), strict=True)
        if not any(frames):
            return cls(column, column, Distinct([None], np.zeros(len(column), np.int64)))
        found = distinct(frames)
        return cls(
            column,
            pack([digits[k] for k in cells.index.tolist()]),
            Distinct(found.cells, found.index[cells.index]),
        )

    @classmethod
    def _of_texts(cls, texts: pa.ChunkedArray) -> "Amounts":
        before, digits, after = _parts(pc.utf8_trim_whitespace(texts))
        frames = distinct(pc.binary_join_element_wise(before, after, "0"))
        known = [
            isinstance(text, str) and bool(units.read_frame(text)) for text in frames.cells[:_MOST_FRAMES]
        ]
        known += [False] * (len(frames.cells) - len(known))
        digits = pc.if_else(np.array(known)[frames.index], digits, texts.cast(pa.string()))
        texts_known = [text if is_known else None for text, is_known in zip(frames.cells, known, strict=True)]
        return cls(texts, digits, Distinct(texts_known, frames.index))

    @cached_property
    def _frames(self) -> list[Frame]:
        return list(map(_frame, self.frames.cells))

    @cached_property
    def units(self) -> list[str]:
        """The commonest spelling of each unit, the commonest unit first."""
        counts: Counter[str] = Counter()
        for frame, count in zip(self._frames, self.frames.counts.tolist(), strict=True):
            counts[frame.unit] += count
        spellings = sorted(sorted(filter(None, counts)), key=counts.__getitem__, reverse=True)
        by_key = {units.key(unit): unit for unit in reversed(spellings)}
        return [unit for unit in spellings if by_key[units.key(unit)] == unit]

    @property
    def are_spelt(self) -> bool:
        """Whether any cell is more than a number with its sign."""
        return any(text not in (None, "0", "-0", "+0") for text in self.frames.cells)

    def rows_in(self, unit: str) -> Flags:
        """Which rows have this unit, or none if it is empty."""
        return self.frames.spread([units.key(frame.unit) == units.key(unit) for frame in self._frames]) > 0

    def require(self, unit: str, fault: str) -> None:
        """Every cell must be in this unit, or bare."""
        for other in self.units:
            if units.key(other) != units.key(unit):
                raise first_bad(self.column, self.rows_in(other), f"is in {quote(other)}, {fault}")

    def read(self, notation: Notation, fitted: Notation = UNDECIDED) -> Numbers:
        try:
            found = numbers.read_numbers(self.numerals, notation, fitted)
        except BadCell as error:  # Show the cell as it was sent.
            raise first_bad(self.column, np.arange(len(self.column)) == error.row, error.fault) from None
        factors = self.frames.spread([frame.factor for frame in self._frames])
        # Rounded, or $1.1M would differ from 1100000 in the last bit.
        values = np.where(np.abs(factors) > 1, np.round(found.values * factors, 6), found.values * factors)
        return Numbers(values, found.decimal)

    @cached_property
    def numerals(self) -> Column:
        """The digits, with no value for a unit that stands alone, as in `bhp` or `$ -`."""
        if not self.units:
            return self.digits
        rows = np.flatnonzero(self.frames.spread([text is None for text in self.frames.cells]))
        if not len(rows):
            return self.digits
        rest, gone = distinct(take(self.digits, rows)), np.zeros(len(self.column), bool)
        gone[rows] = rest.spread([_is_lone_unit(cell, self.units[0]) for cell in rest.cells])
        return blanked(self.digits, gone)


def _is_lone_unit(cell: Cell, unit: str) -> bool:
    return isinstance(cell, str) and len(cell) <= _LONGEST and units.key(cell.strip("- ")) == units.key(unit)


def read_amounts(column: Column, notation: Notation) -> Numbers:
    """Read a column of numbers or amounts, whatever their units."""
    return numbers.plain_numbers(column, notation) or Amounts.of(column).read(notation)
