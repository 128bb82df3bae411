"""A fitted model: the one way in to its columns, its task, its trees and the account of its fit."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NotRequired

from pydantic import JsonValue
from typing_extensions import TypedDict

from ..core.dtypes import Floats, Ints
from ..core.ensemble import Ensemble
from ..core.evaluation.intervals import FEWEST_ROWS, Intervals
from ..core.evaluation.metrics import Scored
from ..core.inputs import Inputs
from ..core.losses import Loss, loss_of
from ..core.prediction.explainer import Explainer
from ..core.prediction.predictor import Predictor
from ..errors import InvalidRequest
from ..tables.schema import Schema
from .drift.profile import Profile
from .recipe import Recipe
from .tasks import Label, Task
from .typical import typical_values


class History(TypedDict):
    train_loss: list[float | None]
    validation_loss: list[float | None] | None


class Data(TypedDict):
    sha256: str
    n_rows: int | None
    time_range: list[str | float] | None


class Report(TypedDict):
    n_samples: int | None
    params: dict[str, JsonValue]  # As they were resolved.
    history: History
    validation: dict[str, JsonValue] | None
    baselines: NotRequired[dict[str, JsonValue] | None]
    split: NotRequired[dict[str, JsonValue] | None]
    skill: NotRequired[dict[str, JsonValue] | None]
    data: NotRequired[Data | None]
    metadata: NotRequired[dict[str, JsonValue]]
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
    profile: Profile | None = None  # Models of other libraries, and of format 1, have none.
    intervals: Intervals | None = None

    @property
    def classes(self) -> tuple[Label, ...] | None:
        return self.task.classes

    def raw(self, inputs: Inputs, threads: int = 1) -> Floats:
        """Raw scores (rows, outputs)."""
        return self.predictor.raw(inputs.X, threads, inputs.texts)

    def staged_raw(self, inputs: Inputs) -> Iterator[Floats]:
        """Raw scores after each round."""
        return (raw.copy() for raw in self.predictor.staged_raw(*inputs))

    def predictions(self, raw: Floats, threshold: float | None = None) -> Any:
        return self.task.predictions(self.loss, raw, threshold)

    def probabilities(self, raw: Floats) -> Floats:
        return self.task.probabilities(self.loss, raw)

    def interval(
        self, inputs: Inputs, raw: Floats, level: float, warnings: list[str], threads: int = 1
    ) -> tuple[Floats, Floats]:
        """Lower and upper ends between which a share `level` of such rows' targets fall."""
        if not self.task.has_intervals:
            raise InvalidRequest(f"`interval` applies only to a regressor, and this is a {self.task.noun}.")
        if self.intervals is None:
            raise InvalidRequest(
                f"This version has no intervals, as they are learnt from {FEWEST_ROWS} or more held-out "
                "rows. Refit it with `preset=auto`, or with `validation_fraction` or a `validation` set."
            )
        if level > self.intervals.surest_level:
            warnings.append(
                f"The held-out rows bear out levels up to {self.intervals.surest_level:.3f}. "
                "Beyond that, the ends are extrapolated."
            )
        return self.intervals.around(self.predictor.features(*inputs), self.predictions(raw), level, threads)

    def scored(self, raw: Floats, y: Floats, weight: Floats | None, queries: Ints | None = None) -> Scored:
        """Scores beside their targets, for the task's metrics."""
        return Scored(self.loss, y, raw, None if weight is None else weight / weight.max(), queries)

    def explain(self, inputs: Inputs, threads: int = 1) -> tuple[Floats, Floats]:
        """The base value (outputs,) and contributions (rows, outputs, features). They add up to `raw`."""
        return self._explainer.base_value, self._explainer.contributions(inputs.X, threads, inputs.texts)

    def describe(self) -> dict[str, Any]:
        features = self.schema.features
        return {
            "task": self.task.name,
            "classes": None if self.classes is None else list(self.classes),
            **self.task.describe(),
            "target": self.recipe.target_name,
            "target_unit": (self.task.target.unit or None) if self.task.target else None,
            "exposure": None if self.schema.exposure is None else features[self.schema.exposure].name,
            "floor": self.ensemble.floor,
            "n_features": len(features),
            "features": [feature.describe() for feature in features],
            "typical": typical_values(self.schema, self.profile),
            "decimal": self._decimal(),
            "has_intervals": self.intervals is not None,
            "n_iterations": self.ensemble.n_rounds,
            "feature_importances": self.ensemble.importances().tolist(),
            **dict.fromkeys(("split", "skill", "data")),
            "metadata": {},
            **self.report,
        }

    def _decimal(self) -> str | None:
        """The fitted table's decimal mark, if the fit was told it or any column showed it."""
        marks = {getattr(column, "decimal", None) for column in (*self.schema.features, self.task.target)}
        shown = "comma" if "," in marks else "point" if "." in marks else None
        return self.recipe.reading.get("decimal") or shown

    @cached_property
    def nbytes(self) -> int:
        """Roughly what the model takes in memory once it serves."""
        history = 64 * len(self.report["history"]["train_loss"])
        features = sum(feature.nbytes for feature in self.schema.features)
        profile = self.profile.edges.nbytes + self.profile.counts.nbytes if self.profile else 0
        intervals = 2 * self.intervals.size_model.nbytes if self.intervals else 0
        return self.ensemble.nbytes + self.predictor.nbytes + features + history + profile + intervals

    @cached_property
    def loss(self) -> Loss:
        return loss_of(self.ensemble)

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor(self.ensemble)

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self.ensemble)
