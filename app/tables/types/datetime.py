"""Columns of dates, timestamps or times of day."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...core.dtypes import Floats
from ...core.features import CalendarParts, Derived
from ...errors import quote
from .. import centuries, dates
from ..columns import FEW, Cell, Column, first_bad
from ..dates import DATE_ORDERS, DAY, Dates, Order
from ..table import Table
from .base import Feature, Typed, Untyped

_DOTTED = re.compile(r"\s*\d\d?\. ?(0?\d|1[0-2])\. ?\d{4}")


@dataclass(frozen=True)
class Datetime(Feature):
    """Its values are wall-clock times, so that 09:00 is the same hour in summer, in winter and anywhere."""

    type, noun = "datetime", "date"
    date_order: Order | None = None  # The fitted table's order of day, month and year, where it mattered.
    last_year: int = centuries.POSIX_LAST_YEAR  # The latest that two digits can mean.
    saw_utc: bool | None = None  # Whether the fitted times were in UTC, if they all agreed on that.
    to_utc: bool = False  # Models of format 1 apply a time's offset instead.

    @classmethod
    def from_array(cls, untyped: Untyped) -> Typed | None:
        found = None if untyped.starts_with_word else dates.plain_dates(untyped.column)
        return cls._typed(untyped.name, found) if found else None

    @classmethod
    def from_cells(cls, untyped: Untyped) -> Typed | None:
        cells, filled, order = untyped.distinct, untyped.filled, untyped.table.date_order
        if not all(cls.reads(cells.cells[position]) for position in filled[:FEW]):  # Spares reading the rest.
            return None
        found = dates.all_readings(cells)
        is_date = ~np.isnan([found[each][:, 0] for each in DATE_ORDERS]).all(axis=0)
        if not (is_date | (found["hms"][:, 0] < DAY * 10**6))[filled].all():
            return None
        if not order and _go_with_decimal_commas(untyped):
            order = "dmy"
        orders = (*((order,) if order else DATE_ORDERS), "hms")
        return cls._typed(untyped.name, dates.settle_dates(cells, found, orders))

    @classmethod
    def _typed(cls, name: str, found: Dates) -> Typed:
        last_year = centuries.choose_last_year(found.clocks, found.short)
        feature = cls(name, found.order, last_year, found.in_utc)
        return Typed(feature, feature._values(found))

    @staticmethod
    def reads(cell: Cell) -> bool:
        return bool(dates.readings(cell))

    def read(self, column: Column, table: Table, warnings: list[str]) -> Floats:
        order = "hms" if self.date_order == "hms" else table.date_order or self.date_order
        found = dates.read_dates(column, (order,) if order else DATE_ORDERS)
        if self.saw_utc is not None and found.any_zoned(in_utc=not self.saw_utc):
            fitted, sent = ("UTC", "local time") if self.saw_utc else ("local time", "UTC")
            warnings.append(
                f"Column {quote(self.name)} was fitted on times in {fitted}, but has some in {sent}. "
                f"Their hours were taken as they stand. Send them in {fitted}."
            )
        if self.to_utc and (named := found.offsets == dates.NAMED_ZONE).any():
            raise first_bad(column, named, "names its zone. For this model, give its offset, as in -05:00")
        return self._values(found)

    def _values(self, found: Dates) -> Floats:
        clocks = centuries.move(found.clocks, found.short, self.last_year)
        if self.to_utc:
            clocks = clocks - np.nan_to_num(found.offsets) * 10**6
            clocks = clocks % (DAY * 10**6) if self.date_order == "hms" else clocks
        return clocks / 1e6

    def read_cell(self, cell: Cell) -> float:
        if cell is None or self.date_order == "hms":
            return super().read_cell(cell)
        moment = dates.plain_date(cell)
        offset = moment.utcoffset()
        if offset is not None and self.saw_utc == bool(offset):
            raise ValueError(cell)  # `read` warns about it.
        return dates.seconds_since_1970(moment if self.to_utc else moment.replace(tzinfo=None))

    def derive(self, column: int, values: Floats) -> Sequence[Derived]:
        parts = CalendarParts.of(column, values)
        return [parts] if parts.width else []

    def show(self, value: float) -> str | float:
        if not abs(value) < 1e15:
            return super().show(value)
        day, _, time = str(np.datetime64(math.floor(value), "s")).partition("T")
        return time if self.date_order == "hms" else f"{day} {time}".removesuffix(" 00:00:00")


def _go_with_decimal_commas(untyped: Untyped) -> bool:
    """Those who write both 1,5 and 01.02.2024 put the day first."""
    cells, notation = untyped.distinct.cells, untyped.table.notation
    return bool(notation and notation.decimal == ",") and all(
        _DOTTED.match(str(cells[position])) for position in untyped.filled
    )
