"""A column of cells that has no type yet, and the few operations that work on any of them.

Rules about cells are written once, in Python, for one cell. `distinct` lets a long column pay for them
once a value instead of once a row.
"""

import struct
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from types import NoneType
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..core.dtypes import Flags, Floats, Indices, Ints

Cell: TypeAlias = str | float | bool | None
Column: TypeAlias = Floats | pa.ChunkedArray | Sequence[Any]

FEW = 48  # Up to this many rows, plain Python is quicker than setting up array calls.
EXACT = 2.0**53  # From here on, a float cannot tell one whole number, such as an id, from the next.
_NOT_A_CELL = "is not a single value: a cell holds a number, a text, a date, a boolean or null"


class BadCell(Exception):
    """A cell that cannot be used. `Table.blame` turns it into a message that names its place."""

    def __init__(self, row: int, cell: object, fault: str) -> None:
        self.row, self.cell, self.fault = row, cell, fault


@dataclass(frozen=True)
class Distinct:
    cells: list[Cell]
    index: Ints  # (rows,) into `cells`. Every cell is used.
    array: pa.ChunkedArray | None = None  # The cells again, if they are many texts.

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.index, minlength=len(self.cells))

    def unlike(self, pattern: str) -> Sequence[int]:
        """The positions of the cells that a rule must look at, if it knows its answer for texts of a pattern.

        This is only a short cut, so some of them may fit the pattern too.
        """
        if self.array is None:
            return range(len(self.cells))
        positions: list[int] = np.flatnonzero(~matches(self.array, pattern)).tolist()
        return positions

    def sample(self, size: int) -> list[int]:
        """The positions of so many cells, common ones by preference. The order of the rows has no say."""
        texts = self.cells if self.array is not None else map(ascii, self.cells)
        lots = np.fromiter(map(zlib.crc32, map(str.encode, map(str, texts))), np.float64) / self.counts
        positions: list[int] = np.flatnonzero(lots <= np.sort(lots)[:size][-1]).tolist()
        return positions

    def spread(self, values: Sequence[float]) -> Floats:
        """From one value a distinct cell to one a row."""
        return np.array(values, np.float64)[self.index]

    def bad(self, positions: Sequence[int], fault: str) -> BadCell:
        """Blame the first row that holds any of these cells."""
        row = int(np.isin(self.index, positions).argmax())
        return BadCell(row, self.cells[self.index[row]], fault)


@dataclass(frozen=True)
class ArrowNumbers:
    """A column of a `ColumnMatrix` that is still in the body. Null is NaN."""

    column: pa.ChunkedArray

    def __getitem__(self, rows: slice | Indices) -> NDArray[Any]:
        cells: NDArray[Any] = (
            self.column[rows] if isinstance(rows, slice) else self.column.take(rows)
        ).to_numpy()
        return cells


def first_bad(column: Column, bad: Flags, fault: str) -> BadCell:
    """Blame the first of these rows."""
    row = int(bad.argmax())
    return BadCell(row, _cells(column[row : row + 1])[0], fault)


def is_text(column: Column) -> bool:
    return isinstance(column, pa.ChunkedArray) and column.type in (pa.string(), pa.large_string())


def is_numbers(column: Column) -> bool:
    """Whether it is an Arrow column of integers or floats, of any width."""
    return isinstance(column, pa.ChunkedArray) and bool(
        pa.types.is_floating(column.type) or pa.types.is_integer(column.type)
    )


def is_timestamp(column: Column) -> bool:
    return isinstance(column, pa.ChunkedArray) and pa.types.is_timestamp(column.type)


def matches(texts: pa.ChunkedArray, pattern: str) -> Flags:
    """Whether each whole text fits a pattern, which must be one that RE2 knows. A null does not."""
    found: Flags = pc.match_substring_regex(texts, f"^(?:{pattern})$").fill_null(False).to_numpy()
    return found


def is_exact(values: Floats) -> bool:
    high, low = (extreme.reduce(values, axis=None, initial=0) for extreme in (np.fmax, np.fmin))
    return bool(max(high, -low) < EXACT)


def as_floats(numbers: Sequence[Any]) -> Floats:
    """Three times as fast as NumPy's own conversion. Anything but a number raises `struct.error`."""
    return np.frombuffer(struct.pack(f"{len(numbers)}d", *numbers))


def pack(cells: Sequence[Any]) -> Column:
    """Move Python cells into an array, if they are all numbers or all text."""
    kinds = set(map(type, cells))
    if kinds <= {float, int, NoneType}:
        try:
            values = np.array(cells, np.float64) if NoneType in kinds else as_floats(cells)
        except (OverflowError, struct.error):
            return cells
        return values if int not in kinds or is_exact(values) else cells
    if kinds <= {str, NoneType} and len(cells) > FEW:
        return pa.chunked_array([pa.array(cells, pa.string())])
    return cells


def join(pieces: Sequence[Column]) -> Column:
    """Lay packed pieces of a column end to end."""
    if all(isinstance(piece, np.ndarray) for piece in pieces):
        return np.concatenate(pieces)
    try:
        texts = [
            piece.chunk(0) if isinstance(piece, pa.ChunkedArray) else pa.array(_cells(piece), pa.string())
            for piece in pieces
        ]
    except pa.ArrowException:  # Numbers among the text.
        return list(chain.from_iterable(map(_cells, pieces)))
    return pa.chunked_array(texts)


def _cells(column: Column) -> Sequence[Any]:
    if isinstance(column, np.ndarray):
        return [None if cell != cell else cell for cell in column.tolist()]
    cells: Sequence[Any] = column.to_pylist() if isinstance(column, pa.ChunkedArray) else column
    return cells


def take(column: Column, rows: Ints) -> Column:
    if isinstance(column, np.ndarray | pa.ChunkedArray):
        return column.take(rows)
    return [column[row] for row in rows.tolist()]


def blanked(column: Column, rows: Flags) -> Column:
    """The column with no value in these rows."""
    if not rows.any():
        return column
    if isinstance(column, np.ndarray):
        return np.where(rows, np.nan, column)
    if isinstance(column, pa.ChunkedArray):
        return column.take(pa.array(np.arange(len(rows)), mask=rows))
    return pack([None if gone else cell for cell, gone in zip(column, rows.tolist(), strict=True)])


def distinct(column: Column) -> Distinct:
    if isinstance(column, np.ndarray):
        column = pa.chunked_array([column]) if len(column) > FEW else column.tolist()
    if isinstance(column, pa.ChunkedArray):
        return _distinct_in_arrow(column)
    seen: dict[tuple[type, Cell], int] = {}  # Keyed by type too, since Python takes True for 1.
    try:
        index = [seen.setdefault((type(cell), cell), len(seen)) for cell in column]
    except TypeError:
        row = next(row for row, cell in enumerate(column) if isinstance(cell, list | dict))
        raise BadCell(row, [] if isinstance(column[row], list) else {}, _NOT_A_CELL) from None
    return Distinct([cell for _, cell in seen], np.array(index, np.int64))


def _distinct_in_arrow(column: pa.ChunkedArray) -> Distinct:
    kind = column.type
    if pa.types.is_nested(kind):
        raise BadCell(0, None, _NOT_A_CELL)
    if pa.types.is_dictionary(kind):
        whole = column.combine_chunks()
        encoded = pc.dictionary_encode(whole.indices, null_encoding="encode")
        values = whole.dictionary.take(encoded.dictionary)
    else:
        encoded = pc.dictionary_encode(column, null_encoding="encode").combine_chunks()
        values = encoded.dictionary
    if pa.types.is_timestamp(kind):
        texts = values.cast(pa.timestamp(kind.unit)).cast(pa.string())
        values = pc.replace_substring_regex(texts, r"( 00:00:00)?\.0+$", "")
    index = encoded.indices.to_numpy().astype(np.int64)
    if len(values) > 10 * FEW and is_text(array := pa.chunked_array([values])):
        return Distinct(array.to_numpy().tolist(), index, array)
    return Distinct(values.to_pylist(), index)


def is_typed(column: Column) -> bool:
    """Whether it holds numbers, booleans or timestamps as such, and so no text."""
    if isinstance(column, pa.ChunkedArray):
        return bool(pa.types.is_primitive(column.type))
    return isinstance(column, np.ndarray)


def cast(column: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray | None:
    """Text converted by Arrow's strict, quick parsers, or None if any cell is not to their taste."""
    try:
        if len(column) > 10 * FEW:  # A cast that fails still reads to the end, slowly.
            column[:FEW].cast(kind)
        return column.cast(kind)
    except pa.ArrowInvalid:
        return None
