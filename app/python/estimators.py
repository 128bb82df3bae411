"""The scikit-learn estimators, one for each task."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin

from ..core.dtypes import Floats
from ..errors import InvalidData
from ..interop.formats import ImportFormat, import_model
from ..modeling import answers
from ..modeling.model import Model
from ..modeling.tasks import Label
from .arguments import Column
from .base import Estimator, input_width


@dataclass(kw_only=True, repr=False, eq=False)
class Classifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    """Gradient boosting for labels. What is left out comes from the preset; the default tunes itself."""

    task = "classification"

    positive: Label | None = None
    threshold: float | None = None

    def predict(self, X: Any, *, threshold: float | None = None) -> NDArray[Any]:
        """A label for each row. `threshold` replaces the one that the fit stored."""
        labels = self._ask(answers.predict, X, threshold=threshold)["predictions"]
        return np.array(labels, self.classes_.dtype)

    def predict_proba(self, X: Any) -> Floats:
        """Probabilities (rows, classes), in the order of `classes_`."""
        probabilities: Floats = self._ask(answers.predict_proba, X)["probabilities"]
        return probabilities

    def staged_predict(self, X: Any) -> Iterator[NDArray[Any]]:
        return (np.array(labels, self.classes_.dtype) for labels in super().staged_predict(X))

    def staged_predict_proba(self, X: Any) -> Iterator[Floats]:
        """The probabilities after each round."""
        return (self.model_.probabilities(raw) for raw in self._stages(X))

    def _check_target(self, y: Any) -> None:
        super()._check_target(y)
        if (
            y is not None
            and pa.types.is_floating(y.type)
            and ((values := y.to_numpy()) != values.round()).any()
        ):
            raise InvalidData("y is continuous: it holds fractions. Use a Regressor, or give labels as text.")

    def _adopt(self, model: Model, y: Any = None) -> None:
        super()._adopt(model, y)
        is_text, given = isinstance((model.classes or ())[0], str), getattr(y, "dtype", None)
        numbers = given if isinstance(given, np.dtype) and given.kind in "iuf" else None
        self.classes_ = np.array(model.classes, object if is_text else numbers)


@dataclass(kw_only=True, repr=False, eq=False)
class Regressor(RegressorMixin, Estimator):  # type: ignore[misc]
    """Gradient boosting for numbers. What is left out comes from the preset; the default tunes itself."""

    task = "regression"

    quantile: float | None = None
    tweedie_power: float | None = None
    exposure: Column | None = None

    def predict_interval(self, X: Any, level: float = 0.9) -> tuple[Floats, Floats]:
        """The lower and upper ends between which this share of such rows' targets fall."""
        answer = self._ask(answers.predict, X, interval=level)
        return answer["lower"], answer["upper"]


class Ranker(Estimator):
    """Gradient boosting for the order of each query's rows. `group` or `groups` says which belong together.

    `y` is each row's relevance. A prediction is a score, which means something only within its query.
    """

    task = "ranking"

    def score(self, X: Any, y: Any = None, sample_weight: Any = None, *, groups: Any = None) -> float:
        """The mean NDCG of the queries."""
        return float(self.measure(X, y, sample_weight, groups=groups)["metrics"]["ndcg"])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def load(file: str | PathLike[str] | bytes, format: ImportFormat = "native") -> Any:
    """The fitted estimator in a file of boostd, LightGBM or XGBoost. Nothing is unpickled."""
    model = import_model(file if isinstance(file, bytes) else Path(file).read_bytes(), format)
    kind = next(kind for kind in (Classifier, Regressor, Ranker) if kind.task == model.task.name)
    recipe, keywords = model.recipe, {field.name for field in fields(kind)} - {"target"}
    given: dict[str, Any] = recipe.params | recipe.options | recipe.reading
    if given.get("group") not in (recipe.columns or range(input_width(model))):  # It came as `groups`.
        given.pop("group", None)
    estimator = kind(**{name: value for name, value in given.items() if name in keywords})
    estimator._adopt(model)
    return estimator
