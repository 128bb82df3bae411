"""Columns of lengths of time, which are numbers of seconds."""

from dataclasses import dataclass, field

from ...core.dtypes import Floats
from .. import durations, numbers
from ..columns import Cell, Column, distinct
from ..durations import Leading
from ..numbers import PLAIN
from ..spelling import means_missing
from ..table import Table
from .base import Typed, Untyped
from .numeric import Numeric


@dataclass(frozen=True)
class Duration(Numeric):
    kind, noun = "duration", "duration"
    leading: Leading = field(kw_only=True)

    @classmethod
    def from_array(cls, untyped: Untyped) -> Typed | None:
        return None

    @classmethod
    def from_cells(cls, untyped: Untyped) -> Typed | None:
        cells = untyped.distinct.cells
        if not all(cls.reads(cells[k]) or cells[k] in ("0", 0) for k in untyped.filled):
            return None
        feature = cls(untyped.name, unit="seconds", leading=durations.leading_field(cells))
        return Typed(feature, feature.read(untyped.column, untyped.table, untyped.warnings))

    @staticmethod
    def reads(cell: Cell) -> bool:
        return durations.seconds(cell) is not None

    def read(self, column: Column, table: Table, warnings: list[str]) -> Floats:
        """A bare number is seconds."""
        if found := numbers.plain_numbers(column, PLAIN):
            return found.values
        cells = distinct(column)
        values = list(map(self._seconds, cells.cells))
        if strays := [position for position, value in enumerate(values) if value is None]:
            raise cells.bad(strays, "is not a duration. Write it as 41:07:00, as PT41H7M, or in seconds")
        return cells.spread([value for value in values if value is not None])

    def read_cell(self, cell: Cell) -> float:
        if (value := self._seconds(cell)) is None:
            raise ValueError(cell)
        return value

    def _seconds(self, cell: Cell) -> float | None:
        if (value := durations.seconds(cell, self.leading)) is not None:
            return value
        try:
            return numbers.plain_number(None if means_missing(cell) else cell)
        except (ValueError, OverflowError):
            return None
