"""A fitted model: its trees, what its columns and labels mean, and the story of its fit."""

import sys
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NotRequired

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, JsonValue
from typing_extensions import TypedDict

from ..core.ensemble import Ensemble
from ..core.losses import Loss, loss_of
from ..core.params import Task
from ..core.prediction.predictor import Predictor
from ..tables.schema import Schema

if TYPE_CHECKING:
    from ..core.prediction.explainer import Explainer

Label = bool | int | float | str
Reference = int | str  # A column's position or name.

_BYTES_PER_CATEGORY = 120  # Its places in the tuple and in the table of codes, beyond its text.
_BYTES_PER_FEATURE = 500


class Recipe(BaseModel):
    """What a refit inherits, and what it is compared with."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    task: Task
    params: dict[str, JsonValue] = {}  # As they were given.
    target: Reference | None = None
    weight: Reference | None = None
    drop: list[Reference] = []
    categorical: list[Reference] = []
    target_name: str | None = None  # Where `target` was found.
    target_position: int | None = None
    features: dict[str, str] = {}  # Each one's type, by name.
    classes: list[Label] | None = None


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
    schema: Schema
    ensemble: Ensemble
    classes: tuple[Label, ...] | None
    report: Report
    recipe: Recipe

    @property
    def task(self) -> Task:
        return "regression" if self.classes is None else "classification"

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor(self.ensemble)

    @cached_property
    def loss(self) -> Loss:
        return loss_of(self.ensemble)

    @cached_property
    def explainer(self) -> "Explainer":
        from ..core.prediction.explainer import Explainer

        return Explainer(self.ensemble, self.schema.players)

    @cached_property
    def labels(self) -> NDArray[np.object_]:
        """The classes, for looking up many at once."""
        return np.array(self.classes, object)

    @cached_property
    def nbytes(self) -> int:
        """Roughly what the model takes in memory once it serves."""
        features = self.schema.features
        texts = sum(sys.getsizeof(text) + _BYTES_PER_CATEGORY for f in features for text in f.categories)
        history = 64 * len(self.report["history"]["train_loss"])
        return (
            self.ensemble.nbytes
            + self.predictor.nbytes
            + texts
            + history
            + _BYTES_PER_FEATURE * len(features)
        )

    def describe(self) -> dict[str, Any]:
        features = self.schema.features
        return {
            "task": self.task,
            "classes": None if self.classes is None else list(self.classes),
            "target": self.recipe.target_name,
            "n_features": len(features),
            "features": [feature.describe() for feature in features],
            "n_iterations": self.ensemble.n_rounds,
            "feature_importances": np.bincount(self.schema.players, self.ensemble.importances()).tolist(),
            **self.report,
        }


def recipe_for(schema: Schema, classes: tuple[Label, ...] | None, **given: Any) -> Recipe:
    """The recipe of a model with these columns and classes, fitted with the `given` options."""
    return Recipe(
        task="regression" if classes is None else "classification",
        features={feature.name: feature.type for feature in schema.features},
        classes=None if classes is None else list(classes),
        **given,
    )
