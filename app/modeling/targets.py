"""The right answers and their weights: which rows count, which task they pose, and their labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from ..core.dtypes import Flags, Floats
from ..core.losses.base import LARGEST_TARGET
from ..core.params import Task
from ..errors import InvalidData, quote
from ..tables.columns import BadCell, Column, Distinct, distinct, is_exact, pack, take
from ..tables.dates import Dates
from ..tables.inference import infer_type
from ..tables.numbers import PLAIN, Numbers, read_numbers, readings
from ..tables.spelling import category_text, counted, listing, means_missing, tidy
from ..tables.table import Table
from .model import Label, Reference

MAX_CLASSES = 1000
_SURELY_CLASSES = 20
_SURELY_NUMBERS = 100


@dataclass(frozen=True)
class Labelled:
    """A table with its target, not yet typed, less the rows of weight 0 and a file's rows without target."""

    table: Table
    target: Column
    subject: str | int  # For messages: "y", or the target's position.
    weight: Floats | None
    reserved: frozenset[int]  # The columns that hold the target and the weights.

    @classmethod
    def gather(
        cls, table: Table, y: Any, sample_weight: Any, target: Reference | None, weight: Reference | None
    ) -> Self:
        if y is None and target is None:
            how = "Send `y`, or name a column in `target`" if table.format == "json" else "Add ?target=COLUMN"
            raise InvalidData(f"The request does not say what the right answers are. {how}.")
        subject, answers = _pick(table, "y", y, "target", target)
        rows = cls(table, answers, subject, None, frozenset([subject] if isinstance(subject, int) else []))
        if table.format != "json":
            rows = rows._without_unlabelled()
        if sample_weight is None and weight is None:
            return rows
        return rows._weighted(*_pick(rows.table, "sample_weight", sample_weight, "weight", weight))

    def _only(self, kept: Flags) -> Self:
        if kept.all():
            return self
        rows = np.flatnonzero(kept)
        weight = None if self.weight is None else self.weight[rows]
        return replace(self, table=self.table.take(rows), target=take(self.target, rows), weight=weight)

    def _without_unlabelled(self) -> Self:
        try:
            lacking = np.isnan(self._as_numbers())
        except BadCell:
            cells = self.cells()
            lacking = cells.spread([category_text(cell) is None for cell in cells.cells]) > 0
        if lacking.all():
            raise InvalidData(f"The target, column {self._name}, is empty in every row.")
        if lacking.any():
            self.table.warnings.append(
                f"Left out {counted(int(lacking.sum()), 'row')} without a target; "
                f"the first is {self.table.place(int(lacking.argmax()))}."
            )
        return self._only(~lacking)

    def _weighted(self, subject: str | int, column: Column) -> Self:
        if subject in self.reserved:
            raise InvalidData("`target` and `weight` name the same column.")
        try:
            weight = read_numbers(_packed(column), self.table.notation or PLAIN).values
            _require((weight >= 0) & (weight < np.inf), weight, "cannot be a weight, which is 0 or more")
            _require(np.array([weight.any()]), weight, "is the weight of every row. Some must be above 0")
        except BadCell as error:
            raise self.table.blame(error, subject) from None
        reserved = self.reserved | {subject} if isinstance(subject, int) else self.reserved
        return replace(self, weight=weight, reserved=reserved)._only(weight > 0)

    @property
    def _name(self) -> str:
        return quote(self.table.labels[self.subject]) if isinstance(self.subject, int) else self.subject

    def blame(self, error: BadCell) -> InvalidData:
        return self.table.blame(error, self.subject)

    def cells(self) -> Distinct:
        try:
            return distinct(self.target)
        except BadCell as error:
            raise self.blame(error) from None

    def _as_numbers(self) -> Floats:
        return read_numbers(_packed(self.target), self.table.notation or PLAIN).values

    def numbers(self) -> Floats:
        """The target of a regression."""
        try:
            values = self._as_numbers()
            _require(~np.isnan(values), values, _MISSING)
            _require(np.abs(values) <= LARGEST_TARGET, values, "is too large for a target")
        except BadCell as error:
            raise self.blame(error) from None
        return values

    def check_target(self, y: Floats, loss: str | None) -> None:
        """The core checks this too, but cannot know where a row stood in the request."""
        if loss == "poisson" and (y < 0).any():
            row = int((y < 0).argmax())
            raise self.blame(BadCell(row, y[row], "is negative, which the poisson loss cannot take"))

    def indices(self, classes: Sequence[Label]) -> Floats:
        """The target as positions among a model's classes, however this format spells them."""
        known = {category_text(label): float(index) for index, label in enumerate(classes)}
        cells = self.cells()
        texts = [category_text(cell) for cell in cells.cells]
        if not isinstance(classes[0], str):
            known |= {"false": known["0"], "true": known["1"]} if known.keys() == {"0", "1"} else {}
            known |= {"0": known["false"], "1": known["true"]} if known.keys() == {"false", "true"} else {}
            for position, cell in enumerate(cells.cells):
                spelt = (category_text(value) for value in readings(cell).values())
                texts[position] = next((t for t in (texts[position], *spelt) if t in known), texts[position])
        if unknown := [position for position, text in enumerate(texts) if text not in known]:
            fault = _MISSING if texts[unknown[0]] is None else f"is not one of the classes {listing(classes)}"
            raise self.blame(cells.bad(unknown[:1], fault))
        return cells.spread([known[text] for text in texts])

    def settle(self, stated: Task | None, before: Task | None) -> tuple[Floats, tuple[Label, ...] | None]:
        """The target of a fit, and its classes unless the task is regression."""
        if stated == "regression":
            return self.numbers(), None
        try:
            typed = self._typed(stated or before)
            if isinstance(typed, Distinct):
                if before == "regression" and not stated:
                    raise _contradiction("a regressor", "holds labels", "classification")
                return self._classes(typed)
            _require(~np.isnan(typed), typed, _MISSING)
            values = np.unique(typed)
            if (stated or self._task_of(values, before)) == "regression":
                return self.numbers(), None
            _require(np.isfinite(typed), typed, "cannot be a label")
            _check_class_count(len(values))
            # A 1.0 in `y` comes back as 1.0, and whole numbers that a float cannot hold keep their digits.
            as_sent = self.subject == "y" and float in set(map(type, self.target))
            if as_sent or not is_exact(values):
                return self._classes(self.cells())
            whole = bool((values % 1 == 0).all())
            return self._classes(distinct(pa.chunked_array([typed.astype(np.int64) if whole else typed])))
        except BadCell as error:
            raise self.blame(error) from None

    def _typed(self, task: Task | None) -> Floats | Distinct:
        """The target as numbers if that is what it holds, and otherwise as cells."""
        column = _packed(self.target)
        if isinstance(column, np.ndarray):
            return column
        if self.table.format == "csv":
            return self._typed_text(column, task)
        if isinstance(column, pa.ChunkedArray) and (
            column.type == pa.float64() or pa.types.is_integer(column.type)
        ):
            return self._as_numbers()
        cells = self.cells()
        _check_one_kind(cells)
        if task != "classification" and all(map(readings, cells.cells)):
            if task or not isinstance(cells.cells[0], str):
                return self._as_numbers()
            # Text is a label, but a form or an export may have put quantities in quotes.
            if _is_quantity(np.unique([next(iter(readings(cell).values())) for cell in cells.cells])):
                if self.subject != "y":  # A column of the table, typed as it would be in a CSV.
                    return self._as_numbers()
                self._doubt_quoted(len(cells.cells))
        return cells

    def _doubt_quoted(self, n_labels: int) -> None:
        if n_labels > max(_SURELY_CLASSES, min(_SURELY_NUMBERS, self.table.n_rows / 2)):
            raise InvalidData(
                f"`y` holds {n_labels:,} distinct numbers in quotes, which could be classes or quantities. "
                "Set `task` to classification or regression."
            )
        self.table.warnings.append(
            "`y` is text, so its numbers were taken as classes. "
            "If they are quantities, set `task` to regression."
        )

    def _typed_text(self, column: Column, task: Task | None) -> Floats | Distinct:
        """A CSV's target is typed as a feature is, but numbers with flaws must not become classes unasked."""
        doubts: list[str] = []
        try:
            typed = infer_type(column, self.table, self._name, doubts)
        except BadCell:
            if task == "classification" or (not task and len(self.cells().cells) <= 2):
                return self.cells()
            raise
        if isinstance(typed, Numbers):
            return typed.values
        cells = self.cells()
        if task != "classification" and len(cells.cells) > _SURELY_CLASSES:
            if isinstance(typed, Dates):
                raise cells.bad([0], "is a date. Predict a number, or set `task` to classification")
            if doubts:
                return self._as_numbers()
        return cells

    def _task_of(self, values: Floats, before: Task | None) -> Task:
        if before == "classification" and _is_quantity(values):
            raise _contradiction("a classifier", "holds quantities", "regression")
        if before:
            return before
        if len(values) <= 2:
            return "classification"
        if _is_quantity(values) or len(values) > self.table.n_rows / 2:
            return "regression"
        if len(values) > _SURELY_CLASSES:
            raise InvalidData(
                f"The target holds {len(values)} distinct whole numbers, which could be classes or "
                "quantities. Set `task` to classification or regression."
            )
        self.table.warnings.append(
            f"The target's {len(values)} distinct whole numbers were taken as classes. "
            "If they are quantities, set `task` to regression."
        )
        return "classification"

    def _classes(self, cells: Distinct) -> tuple[Floats, tuple[Label, ...]]:
        spellings: dict[str | None, list[Any]] = {}
        texts = [category_text(cell) for cell in cells.cells]
        for text, cell in zip(texts, cells.cells, strict=True):
            spellings.setdefault(text, []).append(cell)
        if None in spellings:
            raise cells.bad([position for position, text in enumerate(texts) if text is None], _MISSING)
        if len(spellings) == 1:
            raise cells.bad([0], "is the target of every row. A model needs at least two distinct values")
        _check_class_count(len(spellings))
        labels = {text: self._label(sent) for text, sent in spellings.items()}
        order = sorted(labels, key=labels.__getitem__)
        if self.table.format == "csv" and (
            odd := [label for label in labels.values() if means_missing(label)]
        ):
            self.table.warnings.append(
                f"{listing(odd)} became a class. If it means no value, leave it empty."
            )
        index = {text: float(position) for position, text in enumerate(order)}
        return cells.spread([index[text] for text in texts]), tuple(labels[text] for text in order)

    def _label(self, spellings: list[Any]) -> Any:
        label = min(spellings)
        if isinstance(label, str):
            return label if len(spellings) == 1 and self.table.format != "csv" else tidy(label)
        return label if -(2**63) <= label < 2**64 else float(label)


_MISSING = "is missing. Give every row its target, or leave the row out"


def _pick(
    table: Table, list_name: str, values: Any, role: str, reference: Reference | None
) -> tuple[str | int, Column]:
    """A list that was sent beside the table, or the column that stands in for it."""
    if reference is not None:
        if values is not None:
            raise InvalidData(f"Both `{list_name}` and `{role}` are given. Keep one of them.")
        position = table.require(reference, f"`{role}`")
        return position, table.column(position)
    if not isinstance(values, list):
        raise InvalidData(
            f"`{list_name}` must be a list with a value for each row. To name a column, use `{role}`."
        )
    if len(values) != table.n_rows:
        raise InvalidData(
            f"`{list_name}` has {counted(len(values), 'value')}, but X has {counted(table.n_rows, 'row')}."
        )
    return list_name, values


def _packed(column: Column) -> Column:
    return pack(column) if isinstance(column, list) else column


def _require(holds: Flags, values: Floats, fault: str) -> None:
    if not holds.all():
        row = int(holds.argmin())
        raise BadCell(row, values[row], fault)


def _is_quantity(values: Floats) -> bool:
    """Of distinct values."""
    return len(values) > _SURELY_NUMBERS or (len(values) > 2 and bool((values != np.floor(values)).any()))


def _check_class_count(count: int) -> None:
    if count > MAX_CLASSES:
        raise InvalidData(
            f"The target has {count:,} distinct values; the limit is {MAX_CLASSES:,} classes. "
            "If it holds quantities, set `task` to regression."
        )


def _check_one_kind(cells: Distinct) -> None:
    kinds = {str: "text", bool: "a boolean", int: "a number", float: "a number"}
    found = [None if category_text(cell) is None else kinds[type(cell)] for cell in cells.cells]
    if None in found:
        raise cells.bad([position for position, kind in enumerate(found) if kind is None], _MISSING)
    first = found[cells.index[0]]
    if others := [position for position, kind in enumerate(found) if kind != first]:
        raise cells.bad(others, f"is not {first}, as the first row's is. Give all labels in one type")


def _contradiction(was: str, holds: str, task: Task) -> InvalidData:
    return InvalidData(f"The model is {was}, but this target {holds}. To change it, set `task` to {task}.")
