"""The one table type that every format ends in."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from ..core.dtypes import Floats, Ints
from ..errors import InvalidData, TooLarge, quote
from .allowance import require
from .columns import FEW, BadCell, Column, pack, take
from .dates import DateOrder
from .markers import without
from .numbers import Notation
from .payload import Format
from .spelling import counted, fold, listing, suggestion, tidy

MAX_COLUMNS = 20_000
MAX_CELLS = 2**29


def most_cells(body_bytes: int) -> int:
    """How many cells a body may unfold into. Real tables, sparse ones too, stay well below it."""
    return min(2**24 + 200 * body_bytes, MAX_CELLS)


def check_size(n_rows: int, width: int, most: int = MAX_CELLS) -> None:
    if width > MAX_COLUMNS:
        raise TooLarge(f"The table has {width:,} columns; the limit is {MAX_COLUMNS:,}.")
    if n_rows * max(width, 1) > most:
        raise TooLarge(
            f"The table has {n_rows:,} rows of {width:,} columns; the limit for a file of this size "
            f"is {most:,} cells. Send fewer rows at a time."
        )
    require(n_rows, n_rows * width)


def default_name(position: int) -> str:
    return f"x{position}"


@dataclass
class Table:
    """Cells without types, in the layout that their reader gave them: see the `from_` constructors."""

    n_rows: int
    width: int
    names: Sequence[str] | None = None  # As they were sent; `labels` has them tidied.
    matrix: Floats | None = None
    rows: Sequence[Sequence[Any]] | None = None
    packed: Sequence[Column] | None = None

    format: Format = "json"
    reading: Mapping[str, Any] = field(default_factory=dict)  # The options that it was read with.
    notation: Notation | None = None
    date_order: DateOrder | None = None
    missing: tuple[str, ...] = ()  # More cell texts that mean "no value".
    declared: Mapping[int, Literal["category", "text"]] = field(default_factory=dict)  # By the file's schema.
    gaps: Mapping[int, int] = field(default_factory=dict)  # For a column, the first record that lacks it.
    saved_index: tuple[int, ...] = ()  # Columns that only hold a data frame's row labels.
    lines: Ints | None = None  # Each row's line in a text file.
    origins: Ints | None = None  # Each row's place in the request, once others have been left out.
    warnings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not self.n_rows or not self.width:
            raise InvalidData(
                f"The table X has no {'columns' if self.n_rows else 'rows'}. Send at least one."
            )
        check_size(self.n_rows, self.width)

    @classmethod
    def from_matrix(cls, matrix: Floats, names: Sequence[str] | None = None) -> Self:
        return cls(len(matrix), matrix.shape[1], names, matrix=matrix)

    @classmethod
    def from_rows(cls, rows: Sequence[Sequence[Any]], names: Sequence[str] | None = None) -> Self:
        """The rows must be equally long."""
        return cls(len(rows), len(rows[0]) if rows else 0, names, rows=rows)

    @classmethod
    def from_columns(cls, columns: Sequence[Column], names: Sequence[str] | None = None) -> Self:
        """A column is a float64 array, an Arrow column as `from_arrow` leaves it, or a list of cells."""
        table = cls(max(map(len, columns), default=1), len(columns), names, packed=columns)
        for position, column in enumerate(columns):
            if len(column) != table.n_rows:
                raise InvalidData(
                    f"Column {quote(table.labels[position])} has {counted(len(column), 'cell')}, but another "
                    f"has {table.n_rows:,}. Send null for a missing value."
                )
        if table.n_rows <= FEW and all(type(column) is list for column in columns):
            table.rows = list(zip(*columns, strict=True))
        return table

    def column(self, position: int) -> Column:
        if self.matrix is not None:
            return self.matrix[:, position]
        column = self._columns[position]
        return pack(column) if isinstance(column, list | tuple) else column

    def unmarked(self, position: int) -> Column:
        """The column, with no value where it has one of the request's markers of missing values."""
        return without(self.column(position), self.missing)

    @cached_property
    def _columns(self) -> Sequence[Column]:
        return self.packed or list(zip(*self.rows or (), strict=True))

    @cached_property
    def labels(self) -> list[str]:
        """A distinct name for each column."""
        names = self.names or [""] * self.width
        labels = [tidy(name) or default_name(position) for position, name in enumerate(names)]
        if len(set(labels)) < len(labels):
            doubled = [label for label, count in Counter(labels).items() if count > 1]
            raise InvalidData(f"More than one column is named {listing(doubled)}. Give each its own name.")
        return labels

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {label: position for position, label in enumerate(self.labels)}

    @cached_property
    def _folded_positions(self) -> dict[str, int]:
        folded = list(map(fold, self.labels))
        counts = Counter(folded)
        return {name: position for position, name in enumerate(folded) if counts[name] == 1}

    def find(self, name: str) -> int | None:
        """The column of this name or, failing that, the only one whose name is much the same."""
        position = self._positions.get(name)
        return self._folded_positions.get(fold(tidy(name))) if position is None else position

    def locate(self, reference: str | int) -> int | None:
        """The column that a user means by a name, or by a position from 0 (or from -1, backwards)."""
        if isinstance(reference, str):
            position = self.find(reference)
            if position is not None or not (reference.removeprefix("-").isdecimal() and len(reference) < 9):
                return position
        return int(reference) % self.width if -self.width <= int(reference) < self.width else None

    def require(self, reference: str | int, role: str) -> int:
        position = self.locate(reference)
        if position is not None:
            return position
        if self.names is None or isinstance(reference, int):
            known = f" Use a position from 0 to {self.width - 1}, or name the columns."
        else:
            known = suggestion(reference, self.labels) or f" Its columns are {listing(self.labels, 8)}."
        raise InvalidData(f"The table has no column {quote(reference)}, which {role} names.{known}")

    def parts(self, reference: str | int) -> Sequence[str | int]:
        """What a reference names: `a,b` is two columns, unless one has just that name."""
        if isinstance(reference, str) and (not reference or self.find(reference) is None):
            return [part.strip() for part in reference.split(",") if part.strip()]
        return [reference]

    def select(self, references: Iterable[str | int], role: str) -> list[int]:
        parts = (part for reference in references for part in self.parts(reference))
        return list(dict.fromkeys(self.require(part, role) for part in parts))

    def take(self, rows: Ints) -> Self:
        """These rows alone, which messages still name by their place in the request."""
        origins = rows if self.origins is None else self.origins[rows]
        if self.matrix is not None:
            return replace(self, n_rows=len(rows), origins=origins, matrix=self.matrix[rows])
        packed = [take(column, rows) for column in self._columns]
        return replace(self, n_rows=len(rows), origins=origins, rows=None, packed=packed)

    def place(self, row: int) -> str:
        row = int(row if self.origins is None else self.origins[row])
        return f"row {row + 1} ({f'index {row}' if self.lines is None else f'line {self.lines[row]}'})"

    def blame(self, error: BadCell, subject: str | int) -> InvalidData:
        """The message for a bad cell in the column at a position, or in a list such as `y`."""
        if isinstance(subject, int):
            subject = f"column {quote(self.labels[subject] if self.names else subject)}"
        cell = error.cell.item() if isinstance(error.cell, np.generic) else error.cell
        shown = "the value" if cell is None or cell != cell else quote(cell)
        return InvalidData(f"In {subject}, {self.place(error.row)}, {shown} {error.fault}.")
