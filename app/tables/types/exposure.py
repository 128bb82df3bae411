"""The column that a fit names in `exposure`: numbers above 0, such as years of cover."""

from dataclasses import asdict, dataclass

import numpy as np

from ...core.dtypes import Flags, Floats
from ..columns import BadCell, Cell, Column
from ..table import Table
from .base import Typed, Untyped
from .numeric import Numeric


@dataclass(frozen=True)
class Exposure(Numeric):
    kind, is_inferred = "exposure", False

    @classmethod
    def fit(cls, untyped: Untyped) -> Typed:
        numeric, values = Numeric.fit(untyped)
        return Typed(cls(**asdict(numeric)), _checked(values))

    def read(self, column: Column, table: Table, warnings: list[str]) -> Floats:
        return _checked(super().read(column, table, warnings))

    def read_cell(self, cell: Cell) -> float:
        if not _is_valid(value := super().read_cell(cell)):
            raise ValueError(cell)
        return value


def _is_valid(values: Floats | float) -> Flags | bool:
    return (values >= 1e-30) & (values <= 1e30)


def _checked(values: Floats) -> Floats:
    if not np.all(valid := _is_valid(values)):
        row = int(np.argmin(valid))
        if np.isnan(values[row]):
            raise BadCell(row, values[row], "is missing. Every row needs an exposure above 0")
        rule = "must be above 0" if values[row] <= 0 else "lies between 1e-30 and 1e30"
        raise BadCell(row, values[row], f"cannot be an exposure, which {rule}")
    return values
