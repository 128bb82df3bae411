"""Columns of numbers."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from ...core.dtypes import Floats
from ...core.graph import Graph
from .. import numbers
from ..columns import Cell, Column, is_text
from ..numbers import PLAIN, Mark, Notation, Numbers
from ..table import Table
from .base import Feature, Typed, Untyped

ZERO_BOUND = float(np.float32(1e-35))  # To LightGBM, any number this close to zero is zero.
_LEADING_ZERO = re.compile(r"\s*0[0-9]")
_REMEMBERED = {None: PLAIN, ".": Notation.of("."), ",": Notation(",")}


@dataclass(frozen=True)
class Numeric(Feature):
    type, noun = "numeric", "number"
    decimal: Mark | None = None  # The fitted table's decimal mark, where it mattered.
    zero_is_missing: bool = False  # A rule of some imported models.

    @classmethod
    def from_array(cls, untyped: Untyped) -> Typed | None:
        column = untyped.column
        found = numbers.plain_numbers(column, untyped.table.notation or PLAIN)
        if not found or (is_text(column) and _may_have_leading_zeros(column)):
            return None
        return _typed(untyped, found)

    @classmethod
    def from_cells(cls, untyped: Untyped) -> Typed | None:
        cells = untyped.distinct.cells
        if not all(cls.reads(cells[k]) and not is_padded(cells[k]) for k in untyped.filled):
            return None
        readings, notation = [numbers.readings(cell) for cell in cells], untyped.table.notation or PLAIN
        return _typed(untyped, numbers.settle_numbers(untyped.distinct, readings, notation))

    @classmethod
    def fit(cls, untyped: Untyped) -> Typed:
        return _typed(untyped, numbers.read_numbers(untyped.column, untyped.table.notation or PLAIN))

    @staticmethod
    def reads(cell: Cell) -> bool:
        return numbers.is_number(cell)

    def read(self, column: Column, table: Table, warnings: list[str]) -> Floats:
        fitted = _REMEMBERED[self.decimal]
        values = numbers.read_numbers(column, table.notation or fitted, fitted).values
        return np.where(np.abs(values) <= ZERO_BOUND, np.nan, values) if self.zero_is_missing else values

    def read_cell(self, cell: Cell) -> float:
        if self.decimal == "," and isinstance(cell, str):
            raise ValueError(cell)
        value = numbers.plain_number(cell)
        return np.nan if self.zero_is_missing and abs(value) <= ZERO_BOUND else value

    def export(self, graph: Graph) -> str:
        return zeros_as_missing(graph, super().export(graph), [self.zero_is_missing])


@dataclass(frozen=True)
class Empty(Numeric):
    """A column that had no values to tell its type by, so it takes any."""

    kind = "empty"

    def read(self, column: Column, table: Table, warnings: list[str]) -> Floats:
        return np.full(len(column), np.nan)


def zeros_as_missing(graph: Graph, values: str, applies: list[bool]) -> str:
    """The rule `zero_is_missing` in ONNX, for those columns of `values` that it `applies` to."""
    if not any(applies):
        return values
    is_zero = graph.op("LessOrEqual", graph.op("Abs", values), np.where(applies, ZERO_BOUND, -1.0))
    return graph.op("Where", is_zero, np.nan, values)


def is_padded(cell: Cell) -> bool:
    """A leading zero marks a code, such as a postcode."""
    return isinstance(cell, str) and bool(_LEADING_ZERO.match(cell))


def _typed(untyped: Untyped, found: Numbers) -> Typed:
    # In a file of decimal commas, a column of small whole numbers may later bring 1.234 for 1234.
    in_commas = (untyped.table.notation or PLAIN).decimal == ","
    return Typed(Numeric(untyped.name, found.decimal or ("," if in_commas else None)), found.values)


def _may_have_leading_zeros(texts: Column) -> bool:
    """Comparing is far quicker than matching a pattern: "00" to "09…" sort together, and blanks first."""
    padded = pc.and_(pc.greater_equal(texts, "00"), pc.less(texts, "0:"))
    if pc.any(padded).as_py():
        return True
    blanks_first = pc.any(pc.less(texts, "!")).as_py()
    return bool(blanks_first and pc.any(pc.match_substring_regex(texts, r"^\s+0[0-9]")).as_py())
