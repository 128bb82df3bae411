"""A fitted model: the one way in to its columns, its task, its trees and the account of its fit."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NotRequired

from pydantic import JsonValue
from typing_extensions import TypedDict

from ..core.dtypes import Floats
from ..core.ensemble import Ensemble
from ..core.evaluation.metrics import Scored
from ..core.inputs import Inputs
from ..core.losses import Loss, loss_of
from ..core.prediction.explainer import Explainer
from ..core.prediction.predictor import Predictor
from ..tables.schema import Schema
from .recipe import Recipe
from .tasks import Label, Task


class History(TypedDict):
    train_loss: list[float | None]
    validation_loss: list[float | None] | None


class Report(TypedDict):
    n_samples: int | None
    params: dict[str, JsonValue]  # As they were resolved.
    history: History
    validation: dict[str, JsonValue] | None
    baselines: NotRequired[dict[str, JsonValue] | None]
    fit_seconds: float | None
    warnings: list[str]


@dataclass(frozen=True, eq=False)
class Model:
    """`schema.encode` turns a table into inputs, `raw` turns those into scores, and the rest into answers."""

    schema: Schema
    task: Task
    ensemble: Ensemble
    report: Report
    recipe: Recipe

    @property
    def classes(self) -> tuple[Label, ...] | None:
        return self.task.classes

    def raw(self, inputs: Inputs, threads: int = 1) -> Floats:
        """Raw scores (rows, outputs)."""
        return self.predictor.raw(inputs.X, threads)

    def staged_raw(self, inputs: Inputs) -> Iterator[Floats]:
        """Raw scores after each round."""
        return (raw.copy() for raw in self.predictor.staged_raw(inputs.X))

    def predictions(self, raw: Floats, threshold: float | None = None) -> Any:
        return self.task.predictions(self.loss, raw, threshold)

    def probabilities(self, raw: Floats) -> Floats:
        self.task.require_classes()
        return self.loss.link(raw)

    def scored(self, raw: Floats, y: Floats, weight: Floats | None) -> Scored:
        """Scores beside their targets, for the task's metrics."""
        return Scored(self.loss, y, raw, None if weight is None else weight / weight.max())

    def explain(self, inputs: Inputs, threads: int = 1) -> tuple[Floats, Floats]:
        """The base value (outputs,) and contributions (rows, outputs, features). They add up to `raw`."""
        return self._explainer.base_value, self._explainer.contributions(inputs.X, threads)

    def describe(self) -> dict[str, Any]:
        features = self.schema.features
        return {
            "task": self.task.name,
            "classes": None if self.classes is None else list(self.classes),
            "target": self.recipe.target_name,
            "n_features": len(features),
            "features": [feature.describe() for feature in features],
            "n_iterations": self.ensemble.n_rounds,
            "feature_importances": self.ensemble.importances().tolist(),
            **self.report,
        }

    @cached_property
    def nbytes(self) -> int:
        """Roughly what the model takes in memory once it serves."""
        history = 64 * len(self.report["history"]["train_loss"])
        features = sum(feature.nbytes for feature in self.schema.features)
        return self.ensemble.nbytes + self.predictor.nbytes + features + history

    @cached_property
    def loss(self) -> Loss:
        return loss_of(self.ensemble)

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor(self.ensemble)

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self.ensemble)
