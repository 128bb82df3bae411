"""Columns of numbers, bare or with a unit."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.dtypes import Floats
from ...core.graph import Graph
from ...errors import quote
from .. import amounts, dates, markers, numbers, scales, units
from ..amounts import Amounts
from ..columns import FEW, BadCell, Cell, Column, distinct, first_bad, is_text, is_typed
from ..numbers import PLAIN, Mark, Notation, Numbers
from ..scales import Scale
from ..spelling import counted, means_missing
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
    unit: str = ""  # As most of the fitted cells spelt it.
    scale: Scale | None = None  # If the fitted cells were written in several steps of one.

    @classmethod
    def from_array(cls, untyped: Untyped) -> Typed | None:
        if untyped.starts_with_word:
            return None
        column = untyped.column
        found = numbers.plain_numbers(column, untyped.table.notation or PLAIN)
        if not found:
            return _claim(untyped) if is_text(column) and _starts_with_amounts(column) else None
        if dates.are_compact(found.values) or _has_leading_zeros(column):
            return None
        return _typed(untyped, column, found)

    @classmethod
    def from_cells(cls, untyped: Untyped) -> Typed | None:
        if typed := _in_one_scale(untyped):
            return typed
        cells, others = untyped.distinct.cells, 0
        for position in untyped.filled:
            others += not cls.reads(cells[position])
            if others > markers.MOST_WORDS:  # So many cannot all be a unit that has lost its number.
                return None
        return _claim(untyped) if others < len(untyped.filled) or not others else None

    @classmethod
    def fit(cls, untyped: Untyped) -> Typed:
        if found := numbers.plain_numbers(untyped.column, untyped.table.notation or PLAIN):
            return _typed(untyped, untyped.column, found)
        if typed := _in_one_scale(untyped):
            return typed
        cut = Amounts.of(untyped.column)
        require_one_unit(cut)
        return _fit_amounts(untyped, cut)

    @staticmethod
    def reads(cell: Cell) -> bool:
        return bool(amounts.readings(cell)) or scales.has_two_steps(cell)

    def read(self, column: Column, table: Table, warnings: list[str]) -> Floats:
        fitted = _REMEMBERED[self.decimal]
        if self.scale:
            column = scales.flattened(column, self.scale)
        try:
            values = numbers.read_numbers(column, table.notation or fitted, fitted).values
        except BadCell:
            values = self._read_amounts(Amounts.of(column), table, fitted)
        return np.where(np.abs(values) <= ZERO_BOUND, np.nan, values) if self.zero_is_missing else values

    def _read_amounts(self, cut: Amounts, table: Table, fitted: Notation) -> Floats:
        if self.unit:
            cut.require(self.unit, f"but the model was fitted on {quote(self.unit)}. Convert it")
        else:
            cut.require("", "but the model was fitted on bare numbers, so it is not a number that it can use")
        if self.decimal and cut.are_spelt:  # No program writes 1.234 € for a model that saw 1,23 €.
            fitted = Notation.of(self.decimal)
        return cut.read(table.notation or fitted, fitted).values

    def less(self, missing: tuple[str, ...], values: Floats) -> Floats:
        """The marker -200 also stands for -200,0 and for -200 kg."""
        return np.where(np.isin(values, markers.as_numbers(missing)), np.nan, values) if missing else values

    def read_cell(self, cell: Cell) -> float:
        if self.decimal == "," and isinstance(cell, str):
            raise ValueError(cell)
        value = numbers.plain_number(cell)
        return np.nan if self.zero_is_missing and abs(value) <= ZERO_BOUND else value

    def describe(self) -> dict[str, Any]:
        return super().describe() | ({"unit": self.unit} if self.unit else {})

    def export(self, graph: Graph) -> str:
        return missing_as_nan(graph, super().export(graph), [self])


@dataclass(frozen=True)
class Empty(Numeric):
    """A column that had no values to tell its type by, so it takes any."""

    kind, is_inferred = "empty", False

    def read(self, column: Column, table: Table, warnings: list[str]) -> Floats:
        return np.full(len(column), np.nan)


def missing_as_nan(graph: Graph, values: str, features: Sequence[Numeric]) -> str:
    """In ONNX, the numbers that mean "no value" to these features, which are the columns of `values`."""
    marked = [markers.as_numbers(feature.missing) for feature in features]
    for number in sorted(set().union(*marked)):
        is_marker = graph.op("Equal", values, np.where([number in each for each in marked], number, np.nan))
        values = graph.op("Where", is_marker, np.nan, values)
    applies = [feature.zero_is_missing for feature in features]
    if not any(applies):
        return values
    is_zero = graph.op("LessOrEqual", graph.op("Abs", values), np.where(applies, ZERO_BOUND, -1.0))
    return graph.op("Where", is_zero, np.nan, values)


def is_padded(cell: Cell) -> bool:
    """A leading zero marks a code, such as a postcode."""
    return isinstance(cell, str) and bool(_LEADING_ZERO.match(cell))


def require_one_unit(cut: Amounts) -> None:
    if cut.units:
        unit = cut.units[0]
        fault = (
            f"but most of the column is in {quote(unit)}. Convert the cells to one unit, "
            "or name the column in `drop` or `categorical`"
        )
        cut.require(unit, fault)


def _starts_with_amounts(texts: Column) -> bool:
    """Only a short cut: `from_cells` comes to the same answer."""
    head = [cell for cell in distinct(texts[:FEW]).cells if not means_missing(cell)]
    return 2 * sum(map(Numeric.reads, head)) > len(head)


def _in_one_scale(untyped: Untyped) -> Typed | None:
    cells = untyped.distinct.cells
    if "." not in (untyped.table.notation or PLAIN).decimal and numbers.may_hold(untyped.column, "."):
        return None
    if not (scale := scales.scale_of([cells[position] for position in untyped.filled])):
        return None
    feature = Numeric(untyped.name, unit="" if scale == "count" else scale, scale=scale)
    return Typed(feature, feature.read(untyped.column, untyped.table, untyped.warnings))


def _claim(untyped: Untyped) -> Typed | None:
    """The column, if it is all numbers in at most one unit, and they are neither codes nor dates."""
    cut = Amounts.of(untyped.column)
    if len(cut.units) > 1 or (not cut.units and _has_leading_zeros(cut.digits)):
        return None
    try:
        sizes = numbers.either_reading(cut.numerals)
    except BadCell:
        return None
    if cut.units and not _speaks_for_bare_numbers(cut, sizes):
        return None
    return None if not cut.are_spelt and dates.are_compact(sizes) else _fit_amounts(untyped, cut)


def _speaks_for_bare_numbers(cut: Amounts, sizes: Floats) -> bool:
    """A unit on a few cells says nothing about the rest, unless it is a currency. Nor does the k of 1.2k."""
    unit = cut.units[0]
    spelt, bare = cut.rows_in(unit).sum(), (cut.rows_in("") & (np.abs(sizes) > 0)).sum()
    if units.is_magnitude(unit):
        return not bare
    return bool(spelt >= bare or (spelt > 1 and units.is_currency(unit)))


def _fit_amounts(untyped: Untyped, cut: Amounts) -> Typed:
    unit, shown = cut.units[0] if cut.units else "", untyped.table.notation
    found = cut.read(shown or (_usual_notation(untyped, cut, unit) if cut.are_spelt else PLAIN))
    if unit and (bare := int((cut.rows_in("") & (np.abs(found.values) > 0)).sum())):
        untyped.warnings.append(
            f"Column {quote(untyped.name)} has {counted(bare, 'number')} without a unit, taken to be in "
            f"{quote(unit)} like the rest. If that is wrong, convert them."
        )
    if cut.are_spelt and unit != "%" and "," not in (shown or PLAIN).decimal:
        found = Numbers(found.values, found.decimal or ".")
    return _typed(untyped, cut.numerals, found, unit)


def _usual_notation(untyped: Untyped, cut: Amounts, unit: str) -> Notation:
    """How to take $3,366 or 3.366 € if no other cell of the table shows the decimal mark."""
    if units.has_decimal_point(unit):
        return Notation.of(".")
    if unit == "%":
        return PLAIN
    if (
        numbers.is_undecided(cut.numerals, ",")
        and np.nanmin(np.abs(cut.read(Notation.of(".")).values)) >= 1000
    ):
        untyped.warnings.append(
            f"The commas in column {quote(untyped.name)} were taken to separate thousands. "
            "If they are decimal commas, choose `decimal=comma`."
        )
    return Notation("", ",") if units.is_currency(unit) else Notation.of(".")


def _typed(untyped: Untyped, digits: Column, found: Numbers, unit: str = "") -> Typed:
    notation = untyped.table.notation
    if not notation and not units.has_decimal_point(unit) and _may_be_thousands(digits, found.values):
        fault = f"stands among whole numbers and {numbers.AMBIGUOUS}"
        raise first_bad(untyped.column, numbers.rows_with(digits, "."), fault)
    # In a file of decimal commas, a column of small whole numbers may later bring 1.234 for 1234.
    in_commas = (notation or PLAIN).decimal == ","
    return Typed(
        Numeric(untyped.name, found.decimal or ("," if in_commas else None), unit=unit), found.values
    )


def _may_be_thousands(digits: Column, values: Floats) -> bool:
    """1.682 beside 477. Whoever writes three decimals every time would have written 477.000."""
    if not numbers.may_hold(digits, ".") or not 10 <= np.fmax.reduce(np.abs(values), initial=0) < 1000:
        return False
    whole = (values >= 10) & (values == np.floor(values))
    return bool(
        whole.any() and numbers.is_undecided(digits, ".") and (whole & ~numbers.rows_with(digits, ".")).any()
    )


def _has_leading_zeros(texts: Column) -> bool:
    """Comparing is far quicker than matching a pattern: "00" to "09…" sort together, and blanks first."""
    if is_typed(texts):
        return False
    if not is_text(texts):
        cells = distinct(texts).cells if isinstance(texts, pa.ChunkedArray) else texts
        return any(is_padded(cell) and not means_missing(cell) for cell in cells)
    padded = pc.and_(pc.greater_equal(texts, "00"), pc.less(texts, "0:"))
    if pc.any(padded).as_py():
        return not all(map(means_missing, pc.unique(pc.filter(texts, padded))[:FEW].to_pylist()))
    blanks_first = pc.any(pc.less(texts, "!")).as_py()
    return bool(blanks_first and pc.any(pc.match_substring_regex(texts, r"^\s+0[0-9]")).as_py())
