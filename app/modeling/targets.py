"""The right answers and their weights, and which rows count."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from ..core.dtypes import Flags, Floats
from ..core.losses import Loss
from ..core.losses.base import LARGEST_TARGET
from ..errors import InvalidData, quote
from ..tables import markers
from ..tables.columns import BadCell, Column, Distinct, distinct, pack, take
from ..tables.inference import claim, fit_stated
from ..tables.numbers import PLAIN, read_numbers
from ..tables.schema import read_column
from ..tables.spelling import category_texts, counted, listing
from ..tables.table import Table
from ..tables.types import Duration, Numeric, Untyped

Reference = int | str  # A column's position or name.


@dataclass(frozen=True)
class Labelled:
    """A table with its target, not yet typed, less the rows of weight 0 and a file's rows without target."""

    table: Table
    target: Column
    subject: str | int  # For messages: "y", or the target's position.
    weight: Floats | None
    reserved: frozenset[int]  # The columns that hold the target and the weights.
    markers: tuple[str, ...] = ()  # Cells of the target that were taken to mean "no value".

    @classmethod
    def gather(
        cls,
        table: Table,
        y: Any,
        sample_weight: Any,
        target: Reference | None,
        weight: Reference | None,
        fitted: Numeric | None = None,
        labels: bool = False,
    ) -> Self:
        """`fitted` is how a model's own target was read, if these rows are to measure that model.

        With `labels`, the target is known to hold classes, so a word among its numbers is one of them.
        """
        if y is None and target is None:
            raise InvalidData(
                "Nothing says what the right answers are. Name their column in `target`.",
                "Or send `y`." if table.format == "json" else "Add ?target=COLUMN.",
            )
        subject, answers = _pick(table, "y", y, "target", target)
        rows = cls(table, answers, subject, None, frozenset([subject] if isinstance(subject, int) else []))
        rows = rows._without(table.missing + (fitted.missing if fitted else ()))
        if table.format != "json":
            rows = rows._without_unlabelled(labels)
        if sample_weight is None and weight is None:
            return rows
        return rows._weighted(*_pick(rows.table, "sample_weight", sample_weight, "weight", weight))

    def _only(self, kept: Flags) -> Self:
        if kept.all():
            return self
        rows = np.flatnonzero(kept)
        weight = None if self.weight is None else self.weight[rows]
        return replace(self, table=self.table.take(rows), target=take(self.target, rows), weight=weight)

    def _without(self, texts: tuple[str, ...]) -> Self:
        try:
            return replace(self, target=markers.without(self.target, texts), markers=self.markers + texts)
        except BadCell as error:
            raise self.blame(error) from None

    def _without_unlabelled(self, labels: bool) -> Self:
        typed = None
        with suppress(BadCell):  # The task decides whether that is a fault.
            typed = claim(self.untyped([]), (Numeric, Duration))
        if typed and not (labels and typed.feature.missing):
            lacking = np.isnan(typed.feature.less(self.markers, typed.values))
            self = replace(self, markers=self.markers + typed.feature.missing)
        else:
            cells = self.cells()
            lacking = cells.spread([text is None for text in category_texts(cells)]) > 0
        if lacking.all():
            raise InvalidData(f"The target, column {self.name}, is empty in every row.")
        if lacking.any():
            words = f", or with {listing(self.markers)} in column {self.name}" if self.markers else ""
            self.table.warnings.append(
                f"Left out {counted(int(lacking.sum()), 'row')} without a target{words}; "
                f"the first is {self.table.place(int(lacking.argmax()))}."
            )
        return self._only(~lacking)

    def _weighted(self, subject: str | int, column: Column) -> Self:
        if subject in self.reserved:
            raise InvalidData("`target` and `weight` name the same column.")
        try:
            weight = read_numbers(packed(column), self.table.notation or PLAIN).values
            require((weight >= 0) & (weight < np.inf), weight, "cannot be a weight, which is 0 or more")
            require(np.array([weight.any()]), weight, "is the weight of every row. Some must be above zero")
        except BadCell as error:
            raise self.table.blame(error, subject) from None
        reserved = self.reserved | {subject} if isinstance(subject, int) else self.reserved
        return replace(self, weight=weight, reserved=reserved)._only(weight > 0)

    @property
    def name(self) -> str:
        return quote(self.table.labels[self.subject]) if isinstance(self.subject, int) else self.subject

    def blame(self, error: BadCell) -> InvalidData:
        return self.table.blame(error, self.subject)

    def cells(self) -> Distinct:
        try:
            return distinct(self.target)
        except BadCell as error:
            raise self.blame(error) from None

    def untyped(self, warnings: list[str]) -> Untyped:
        name = self.table.labels[self.subject] if isinstance(self.subject, int) else self.subject
        return Untyped(name, packed(self.target), self.table, warnings)

    def fit_numbers(self) -> tuple[Numeric, Floats]:
        """The target of a new regression, and how to read a later table's."""
        try:
            fitted, values = fit_stated(self.untyped(self.table.warnings), Numeric)
        except BadCell as error:
            raise self.blame(error) from None
        assert isinstance(fitted, Numeric)
        return replace(fitted, missing=self.markers), self._checked(fitted.less(self.markers, values))

    def numbers(self, fitted: Numeric | None = None) -> Floats:
        """The target of a regression, in the unit and notation of the fit's if that is known."""
        if fitted is None:
            return self.fit_numbers()[1]
        try:
            return self._checked(read_column(fitted, packed(self.target), self.table, self.table.warnings))
        except BadCell as error:
            raise self.blame(error) from None

    def _checked(self, values: Floats) -> Floats:
        try:
            require(~np.isnan(values), values, MISSING)
            require(np.abs(values) <= LARGEST_TARGET, values, "is too large for a target")
        except BadCell as error:
            raise self.blame(error) from None
        return values

    def check(self, y: Floats, loss: Loss) -> None:
        """The core checks this too, but cannot know where a row stood in the request."""
        if (bad := loss.targets.exclude(y)).any():
            how = "negative" if y[bad][0] < 0 else "too high" if y[bad][0] > loss.targets.high else "too low"
            fault = f"is {how}: the {loss.name} loss needs {loss.targets}"
            raise self.blame(BadCell(int(bad.argmax()), y[bad][0], fault))


MISSING = "is missing. Give every row its target, or leave the row out"


def _pick(
    table: Table, list_name: str, values: Any, role: str, reference: Reference | None
) -> tuple[str | int, Column]:
    """A list that was sent beside the table, or the column that stands in for it."""
    if reference is not None:
        if values is not None:
            raise InvalidData(f"Both `{list_name}` and `{role}` are given. Keep one of them.")
        position = table.require(reference, f"`{role}`")
        return position, table.column(position)
    if not isinstance(values, list | np.ndarray | pa.ChunkedArray):
        raise InvalidData(
            f"`{list_name}` must be a list with a value for each row. To name a column, use `{role}`."
        )
    if len(values) != table.n_rows:
        raise InvalidData(
            f"`{list_name}` has {counted(len(values), 'value')}, but X has {counted(table.n_rows, 'row')}."
        )
    return list_name, values


def packed(column: Column) -> Column:
    return pack(column) if isinstance(column, list) else column


def require(holds: Flags, values: Floats, fault: str) -> None:
    if not holds.all():
        row = int(holds.argmin())
        raise BadCell(row, values[row], fault)
