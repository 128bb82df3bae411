"""Predicting one of several labels."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ...core.dtypes import Floats, Ints
from ...core.evaluation import metrics
from ...core.evaluation.metrics import Metrics, Scored
from ...core.graph import Graph
from ...core.losses import Loss
from ...errors import InvalidRequest, quote
from ...tables.columns import Cell
from ...tables.numbers import readings
from ...tables.spelling import category_text, listing
from ..targets import MISSING, Labelled
from .base import Label, Task

MAX_CLASSES = 1000


@dataclass(frozen=True)
class Classification(Task):
    name, noun = "classification", "classifier"
    labels: tuple[Label, ...]  # Sorted. The core knows a class by its position here, except that:
    first_is_positive: bool = False  # Of two classes, the core's class 1 is always the positive one.
    threshold: float | None = None  # The probability of the positive class from which it is predicted.

    def __post_init__(self) -> None:
        fit_json = all(-(2**63) <= label < 2**64 for label in self.labels if isinstance(label, int))
        if not (2 <= len(set(self.labels)) == len(self.labels) <= MAX_CLASSES and fit_json):
            raise ValueError("these labels cannot be classes")
        if len(self.labels) > 2 and (self.first_is_positive or self.threshold is not None):
            raise ValueError("only two classes can have a positive one")

    @property
    def classes(self) -> tuple[Label, ...]:
        return self.labels

    @cached_property
    def typed_labels(self) -> NDArray[Any]:
        """The labels in the one type that holds them all exactly, which at worst is text."""
        plain = np.array(self.labels)
        is_exact = plain.dtype.kind in "bif" and plain.tolist() == list(self.labels)
        return plain if is_exact else np.array(list(map(str, self.labels)), object)

    def read_target(self, rows: Labelled) -> Floats:
        cells = rows.cells()
        places = [self._place_of(cell) for cell in cells.cells]
        if None in places:
            unknown, other = places.index(None), f"is not one of the classes {listing(self.labels)}"
            raise rows.blame(cells.bad([unknown], other if category_text(cells.cells[unknown]) else MISSING))
        return self.reorder(np.array(places, np.float64)[cells.index])

    def with_decision(self, positive: Label | None, threshold: float | None) -> Self:
        if self.n_classes != 2:
            return super().with_decision(positive, threshold)
        task = self
        if positive is not None:
            place = self._place_of(positive)
            if place is None:
                raise InvalidRequest(
                    f"`positive` is {quote(positive)}, but the classes are {listing(self.labels)}."
                )
            if (place == 0) != self.first_is_positive:  # The same cut-off, seen from the other class.
                kept = None if self.threshold is None else 1 - self.threshold
                task = replace(self, first_is_positive=place == 0, threshold=kept)
        return task if threshold is None else replace(task, threshold=threshold)

    def reorder(self, values: NDArray[Any]) -> NDArray[Any]:
        """From positions among the sorted labels to the core's classes, or back."""
        return 1 - values if self.first_is_positive else values

    @property
    def positive_class(self) -> Label | None:
        return self.labels[not self.first_is_positive] if self.n_classes == 2 else None

    def describe(self) -> dict[str, Any]:
        return {"positive_class": self.positive_class, "threshold": self.threshold}

    def metrics(self, rows: Scored) -> Metrics:
        if self.n_classes > 2:
            return metrics.of_classes(rows)
        decided = self._decide(rows.loss, rows.raw)
        return (
            metrics.of_classes(rows)
            | {"accuracy": rows.mean(decided == rows.y)}
            | _of_class(rows, decided, 1)
        )

    def diagnostics(self, rows: Scored) -> Metrics:
        decided, order = self._decide(rows.loss, rows.raw), self.reorder(np.arange(self.n_classes))
        confusion = np.array(metrics.confusion_matrix(rows, decided))[np.ix_(order, order)]
        shown = {"confusion_matrix": confusion.tolist(), "calibration": metrics.calibration(rows)}
        if self.n_classes == 2:
            shown["by_class"] = [
                {"class": label, "average_precision": _average_precision(rows, k)}
                | _of_class(rows, decided, k)
                for label, k in zip(self.labels, order, strict=True)
            ]
        return shown | self.describe()

    def probabilities(self, loss: Loss, raw: Floats) -> Floats:
        return loss.link(-raw if self.first_is_positive else raw)

    def positions(self, loss: Loss, raw: Floats, threshold: float | None = None) -> NDArray[np.intp]:
        """Each row's predicted position among the labels."""
        self.check_threshold(threshold)
        return self.reorder(self._decide(loss, raw, threshold))

    def predictions(self, loss: Loss, raw: Floats, threshold: float | None = None) -> Any:
        return self._objects[self.positions(loss, raw, threshold)].tolist()

    def export(self, graph: Graph, loss: Loss, raw: str) -> None:
        labels, chances = self.typed_labels, loss.link.export(graph, raw)
        if self.n_classes > 2:  # A tie goes to the smallest label.
            winner = graph.op("ArgMax", raw, axis=1, keepdims=0)
        else:
            scores, column, bar = (raw, 0, 0.0) if self.threshold is None else (chances, 1, self.threshold)
            passes = graph.op(
                "GreaterOrEqual", graph.op("Gather", scores, np.array(column), axis=1), float(bar)
            )
            winner = graph.op("Cast", passes, to=np.dtype(np.int64))
        order = self.reorder(np.arange(self.n_classes))
        graph.output("predict", graph.op("Gather", labels[order], winner), labels.dtype)
        graph.output("predict_proba", graph.op("Gather", chances, order, axis=1), np.float64, len(labels))

    def _decide(self, loss: Loss, raw: Floats, threshold: float | None = None) -> Ints:
        """Each row's class, as the core numbers them."""
        threshold = self.threshold if threshold is None else threshold
        return (
            metrics.likeliest(raw)
            if threshold is None
            else (loss.link(raw)[:, 1] >= threshold).astype(np.int64)
        )

    def _place_of(self, cell: Cell) -> int | None:
        """A label's position, however a format spells it."""
        spelt = [cell] if isinstance(self.labels[0], str) else [cell, *readings(cell).values()]
        return next((self._places[text] for text in map(category_text, spelt) if text in self._places), None)

    @cached_property
    def _places(self) -> dict[str | None, int]:
        known = {category_text(label): index for index, label in enumerate(self.labels)}
        if not isinstance(self.labels[0], str):
            known |= {"false": known["0"], "true": known["1"]} if known.keys() == {"0", "1"} else {}
            known |= {"0": known["false"], "1": known["true"]} if known.keys() == {"false", "true"} else {}
        return known

    @cached_property
    def _objects(self) -> NDArray[np.object_]:
        return np.array(self.labels, object)


def _of_class(rows: Scored, decided: Ints, k: int) -> Metrics:
    chosen, actual = decided == k, rows.y == k
    hits = rows.mean(chosen & actual)
    return {
        "precision": hits / rows.mean(chosen) if chosen.any() else None,
        "recall": hits / rows.mean(actual) if actual.any() else None,
    }


def _average_precision(rows: Scored, k: int) -> float | None:
    areas = metrics.curve_areas(rows.y == k, rows.raw[:, 0] * (2 * k - 1), rows.weight)
    return areas[1] if areas else None
