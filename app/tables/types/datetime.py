"""Columns of dates, timestamps or times of day."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...core.dtypes import Floats
from ...core.features import CalendarParts, Derived
from .. import dates
from ..columns import Cell, Column
from ..dates import DATE_ORDERS, Order
from ..table import Table
from .base import Feature, Typed, Untyped


@dataclass(frozen=True)
class Datetime(Feature):
    type, noun = "datetime", "date"
    date_order: Order | None = None  # The fitted table's order of day, month and year, where it mattered.

    @classmethod
    def from_array(cls, untyped: Untyped) -> Typed | None:
        found = dates.plain_dates(untyped.column)
        return Typed(cls(untyped.name), found.values) if found else None

    @classmethod
    def from_cells(cls, untyped: Untyped) -> Typed | None:
        cells, order = untyped.distinct.cells, untyped.table.date_order
        readings: list[dict[Order, float]] = [{}] * len(cells)
        for position in untyped.filled:
            readings[position] = dates.readings(cells[position])
            if not readings[position]:
                return None
        found = dates.settle_dates(untyped.distinct, readings, (*((order,) if order else DATE_ORDERS), "hms"))
        return Typed(cls(untyped.name, found.order), found.values)

    @staticmethod
    def reads(cell: Cell) -> bool:
        return bool(dates.readings(cell))

    def read(self, column: Column, table: Table, warnings: list[str]) -> Floats:
        order = "hms" if self.date_order == "hms" else table.date_order or self.date_order
        return dates.read_dates(column, (order,) if order else DATE_ORDERS).values

    def read_cell(self, cell: Cell) -> float:
        return super().read_cell(cell) if self.date_order == "hms" else dates.plain_date(cell)

    def derive(self, column: int, values: Floats) -> Sequence[Derived]:
        parts = CalendarParts.of(column, values)
        return [parts] if parts.width else []

    def show(self, value: float) -> str | float:
        if not abs(value) < 1e15:
            return super().show(value)
        day, _, time = str(np.datetime64(math.floor(value), "s")).partition("T")
        return time if self.date_order == "hms" else f"{day} {time}".removesuffix(" 00:00:00")
