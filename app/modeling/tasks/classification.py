"""Predicting one of several labels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.dtypes import Floats
from ...core.evaluation import metrics
from ...core.evaluation.metrics import Metrics, Scored
from ...core.graph import Graph
from ...core.losses import Loss
from ...tables.numbers import readings
from ...tables.spelling import category_text, listing
from ..targets import MISSING, Labelled
from .base import Label, Task

MAX_CLASSES = 1000


@dataclass(frozen=True)
class Classification(Task):
    name, noun = "classification", "classifier"
    labels: tuple[Label, ...]  # Sorted. The core knows a class by its position here.

    def __post_init__(self) -> None:
        fit_json = all(-(2**63) <= label < 2**64 for label in self.labels if isinstance(label, int))
        if not (2 <= len(set(self.labels)) == len(self.labels) <= MAX_CLASSES and fit_json):
            raise ValueError("these labels cannot be classes")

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
        """Each row's position among the classes, however its format spells them."""
        known = {category_text(label): float(index) for index, label in enumerate(self.labels)}
        cells = rows.cells()
        texts = [category_text(cell) for cell in cells.cells]
        if not isinstance(self.labels[0], str):
            known |= {"false": known["0"], "true": known["1"]} if known.keys() == {"0", "1"} else {}
            known |= {"0": known["false"], "1": known["true"]} if known.keys() == {"false", "true"} else {}
            for position, cell in enumerate(cells.cells):
                spelt = (category_text(value) for value in readings(cell).values())
                texts[position] = next((t for t in (texts[position], *spelt) if t in known), texts[position])
        if unknown := [position for position, text in enumerate(texts) if text not in known]:
            other = f"is not one of the classes {listing(self.labels)}"
            raise rows.blame(cells.bad(unknown[:1], MISSING if texts[unknown[0]] is None else other))
        return cells.spread([known[text] for text in texts])

    def metrics(self, rows: Scored) -> Metrics:
        return metrics.of_classes(rows)

    def diagnostics(self, rows: Scored) -> Metrics:
        return {"confusion_matrix": metrics.confusion_matrix(rows), "calibration": metrics.calibration(rows)}

    def decide(self, loss: Loss, raw: Floats, threshold: float | None = None) -> NDArray[np.intp]:
        """Each row's position among the classes."""
        self.check_threshold(threshold)
        return (
            metrics.likeliest(raw)
            if threshold is None
            else (loss.link(raw)[:, 1] >= threshold).astype(np.intp)
        )

    def predictions(self, loss: Loss, raw: Floats, threshold: float | None = None) -> Any:
        return self._objects[self.decide(loss, raw, threshold)].tolist()

    def export(self, graph: Graph, loss: Loss, raw: str) -> None:
        is_binary, labels = self.n_classes == 2, self.typed_labels
        scores = graph.op("Mul", raw, np.array([0.0, 1.0])) if is_binary else raw
        # A tie goes to the larger of two labels, but to the smallest of several.
        winner = graph.op("ArgMax", scores, axis=1, keepdims=0, select_last_index=int(is_binary))
        graph.output("predict", graph.op("Gather", labels, winner), labels.dtype)
        graph.output("predict_proba", loss.link.export(graph, raw), np.float64, len(labels))

    @cached_property
    def _objects(self) -> NDArray[np.object_]:
        return np.array(self.labels, object)
