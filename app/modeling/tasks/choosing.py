"""Which task a target poses, and what its classes are."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa

from ...core.dtypes import Floats
from ...errors import InvalidData
from ...tables.columns import BadCell, Distinct, distinct, is_exact, is_numbers
from ...tables.inference import claim, recognise
from ...tables.numbers import PLAIN, is_number, plain_numbers, readings
from ...tables.spelling import category_text, fold, listing, means_missing, tidy
from ...tables.types import Datetime, Duration, Numeric
from ..targets import MISSING, Labelled, packed, require
from .base import Task
from .classification import MAX_CLASSES, Classification
from .ranking import Ranking
from .regression import Regression

_SURELY_CLASSES = 20
_SURELY_NUMBERS = 100
_UNTYPED_FORMATS = ("csv", "workbook")  # Their numbers may come as text.


def choose_task(rows: Labelled, stated: str | None, before: str | None) -> tuple[Task, Floats]:
    """The task of a fit and its target, given the task that the request states and that of the last fit."""
    if (stated or before) == Ranking.name:
        fitted, relevance = rows.fit_numbers()
        return Ranking(target=fitted), relevance
    if not stated and isinstance(rows.subject, int) and rows.table.declared.get(rows.subject) == "category":
        stated = None if before else "classification"
    try:
        if stated == "regression" or (not stated and _holds_amounts(rows, before)):
            return _regression(rows)
        typed = _typed(rows, stated or before)
        if isinstance(typed, Distinct):
            if before == "regression" and not stated:
                raise _contradiction("a regressor", "holds labels", "classification")
            return _classes(rows, typed)
        require(~np.isnan(typed), typed, MISSING)
        values = np.unique(typed)
        if (stated or _task_of(rows, values, before)) == "regression":
            return _regression(rows)
        require(np.isfinite(typed), typed, "cannot be a label")
        _check_class_count(len(values))
        # A 1.0 in `y` comes back as 1.0, and whole numbers that a float cannot hold keep their digits.
        as_sent = rows.subject == "y" and rows.table.format == "json" and float in set(map(type, rows.target))
        if as_sent or not is_exact(values):
            return _classes(rows, rows.cells())
        whole = bool((values % 1 == 0).all())
        return _classes(rows, distinct(pa.chunked_array([typed.astype(np.int64) if whole else typed])))
    except BadCell as error:
        raise rows.blame(error) from None


def _regression(rows: Labelled) -> tuple[Task, Floats]:
    fitted, values = rows.fit_numbers()
    return Regression(target=fitted), values


def _holds_amounts(rows: Labelled, before: str | None) -> bool:
    """Whether the target is quantities with a unit. A few such values, as `2 BHK` and `3 BHK`, are labels."""
    untyped = rows.untyped([])
    if isinstance(untyped.column, np.ndarray) or plain_numbers(untyped.column, PLAIN):
        return False
    cells = [untyped.distinct.cells[position] for position in untyped.filled]
    n_spelt = sum(not is_number(cell) and (Numeric.reads(cell) or Duration.reads(cell)) for cell in cells)
    if not n_spelt or (before != "regression" and len(cells) <= 2):
        return False
    many = len(cells) > _SURELY_CLASSES
    typed = claim(untyped, (Numeric, Duration))
    if before == "classification" and not (typed and _is_quantity(np.unique(typed.values))):
        return False
    if not typed:  # Reading them as numbers then names the cell at fault.
        return many and n_spelt > 0.9 * len(cells)
    if before == "classification":
        raise _contradiction("a classifier", "holds quantities", "regression")
    return bool(before) or many or len(cells) > rows.table.n_rows / 2 or _is_quantity(np.unique(typed.values))


def _as_numbers(rows: Labelled) -> Floats:
    return Numeric.fit(rows.untyped([])).values


def _typed(rows: Labelled, task: str | None) -> Floats | Distinct:
    """The target as numbers if that is what it holds, and otherwise as cells."""
    column = packed(rows.target)
    if isinstance(column, np.ndarray):
        return column
    if rows.table.format in _UNTYPED_FORMATS:
        return _typed_text(rows, task)
    if is_numbers(column):
        return _as_numbers(rows)
    cells = rows.cells()
    _check_one_kind(cells)
    if task != "classification" and all(map(readings, cells.cells)):
        if task or not isinstance(cells.cells[0], str):
            return _as_numbers(rows)
        # Text is a label, but a form or an export may have put quantities in quotes.
        if _is_quantity(np.unique([next(iter(readings(cell).values())) for cell in cells.cells])):
            if rows.subject != "y":  # A column of the table, typed as it would be in a CSV.
                return _as_numbers(rows)
            _doubt_quoted(rows, len(cells.cells))
    return cells


def _doubt_quoted(rows: Labelled, n_labels: int) -> None:
    if n_labels > max(_SURELY_CLASSES, min(_SURELY_NUMBERS, rows.table.n_rows / 2)):
        raise InvalidData(
            f"`y` holds {n_labels:,} distinct numbers in quotes, which could be classes or quantities. "
            "Set `task` to classification or regression."
        )
    rows.table.warnings.append(
        "`y` is text, so its numbers were taken as classes. If they are quantities, set `task` to regression."
    )


def _typed_text(rows: Labelled, task: str | None) -> Floats | Distinct:
    """A CSV's target is typed as a feature is, but numbers with flaws must not become classes unasked."""
    doubts: list[str] = []
    try:
        feature, values = recognise(rows.untyped(doubts))
    except BadCell:
        if task == "classification" or (not task and len(rows.cells().cells) <= 2):
            return rows.cells()
        raise
    if isinstance(feature, Numeric) and not feature.unit:
        return values
    cells = rows.cells()
    if task != "classification" and len(cells.cells) > _SURELY_CLASSES:
        if isinstance(feature, Datetime):
            raise cells.bad([0], "is a date. Predict a number, or set `task` to classification")
        if doubts:
            return _as_numbers(rows)
    return cells


def _task_of(rows: Labelled, values: Floats, before: str | None) -> str:
    if before == "classification" and _is_quantity(values):
        raise _contradiction("a classifier", "holds quantities", "regression")
    if before:
        return before
    if len(values) <= 2:
        return "classification"
    if _is_quantity(values) or len(values) > rows.table.n_rows / 2:
        return "regression"
    if len(values) > _SURELY_CLASSES:
        raise InvalidData(
            f"The target holds {len(values)} distinct whole numbers, which could be classes or "
            "quantities. Set `task` to classification or regression."
        )
    rows.table.warnings.append(
        f"The target's {len(values)} distinct whole numbers were taken as classes. "
        "If they are quantities, set `task` to regression."
    )
    return "classification"


def _classes(rows: Labelled, cells: Distinct) -> tuple[Task, Floats]:
    spellings: dict[str | None, list[Any]] = {}
    texts = [category_text(cell) for cell in cells.cells]
    for text, cell in zip(texts, cells.cells, strict=True):
        spellings.setdefault(text, []).append(cell)
    if None in spellings:
        raise cells.bad([position for position, text in enumerate(texts) if text is None], MISSING)
    if len(spellings) == 1:
        raise cells.bad(
            [0], "is the target of every row: one class. A model needs at least two distinct values"
        )
    _check_class_count(len(spellings))
    labels = {text: _label(rows, sent) for text, sent in spellings.items()}
    order = sorted(labels, key=labels.__getitem__)
    _doubt_letter_case(rows, list(labels.values()))
    if rows.table.format in _UNTYPED_FORMATS and (
        odd := [label for label in labels.values() if means_missing(label)]
    ):
        rows.table.warnings.append(
            f"{listing(odd)} became a class. If it means no value, leave it empty or give it in `missing`."
        )
    index = {text: float(position) for position, text in enumerate(order)}
    return Classification(tuple(labels[text] for text in order)), cells.spread(
        [index[text] for text in texts]
    )


def _doubt_letter_case(rows: Labelled, labels: list[Any]) -> None:
    texts = sorted(label for label in labels if isinstance(label, str))
    counts = Counter(map(fold, texts))
    if alike := sorted((text for text in texts if counts[fold(text)] > 1), key=fold):
        rows.table.warnings.append(
            f"The target {rows.name} has labels that differ only in letter case or spacing, and each became "
            f"a class: {listing(alike, 10)}. If they mean the same, spell them alike."
        )


def _label(rows: Labelled, spellings: list[Any]) -> Any:
    label = min(spellings)
    if isinstance(label, str):
        return label if len(spellings) == 1 and rows.table.format not in _UNTYPED_FORMATS else tidy(label)
    return label if -(2**63) <= label < 2**64 else float(label)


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
        raise cells.bad([position for position, kind in enumerate(found) if kind is None], MISSING)
    first = found[cells.index[0]]
    if others := [position for position, kind in enumerate(found) if kind != first]:
        raise cells.bad(others, f"is not {first}, as the first row's is. Give all labels in one type")


def _contradiction(was: str, holds: str, task: str) -> InvalidData:
    return InvalidData(f"The model is {was}, but this target {holds}. To change it, set `task` to {task}.")
