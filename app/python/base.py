"""What the estimators share: scikit-learn's conventions around the engine's `Model`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from functools import cache
from html import escape
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from ..core.dtypes import Floats
from ..errors import InvalidData, InvalidParams, InvalidRequest
from ..interop.formats import ExportFormat, export_model
from ..modeling import answers, costs, reasons
from ..modeling.answers import Answer
from ..modeling.model import Model
from ..modeling.native import dump_model, load_model
from ..modeling.reading import read_rows
from ..modeling.requests import RowsRequest
from ..settings import available_cores
from ..tables.payload import Payload
from ..tables.schema import RowLayout
from . import frames
from .arguments import Arguments
from .feedback import warn
from .fitting import fit_watched
from .payloads import checked, column_of, rows_of, table_of
from .summary import summary


# To scikit-learn, bad input is a ValueError. Inside the engine, that means a cell that does not parse.
class DataError(InvalidData, ValueError): ...


class ParamsError(InvalidParams, ValueError): ...


class RequestError(InvalidRequest, ValueError): ...


_VALUE_ERRORS = {InvalidData: DataError, InvalidParams: ParamsError, InvalidRequest: RequestError}
_cores = cache(available_cores)


@contextmanager
def _as_value_errors() -> Iterator[None]:
    try:
        yield
    except (InvalidData, InvalidParams, InvalidRequest) as error:
        raise _VALUE_ERRORS.get(type(error), DataError)(error.detail) from None


class Estimator(Arguments, BaseEstimator):  # type: ignore[misc]
    task: ClassVar[str]
    model_: Model

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        validation: tuple[Any, ...] | None = None,
    ) -> Self:
        """`groups` stands in for the column `group`. `validation` is `(X, y)` or `(X, y, sample_weight)`."""
        if y is None and self.target is None:
            raise DataError(
                "A fit requires y to be passed, but the target y is None. Or name it in `target`."
            )
        with _as_value_errors():
            X, options = checked(X), self._options()
            if groups is not None:
                X, options = frames.with_roles(frames.to_arrow(X), options, group=groups)
            members = _members(X, y, sample_weight)
            self._check_target(members["y"])
            if validation is not None:
                members["validation"] = _members(*validation)
            model = fit_watched(Payload(b"", options=options, members=members), self._threads)
        model = _knowing_target(model if groups is None else _without_last_column(model), y)
        self._adopt(model, y)
        warn(model.report["warnings"])
        return self

    def predict(self, X: Any) -> Any:
        return self._ask(answers.predict, X)["predictions"]

    def staged_predict(self, X: Any) -> Iterator[Any]:
        """The predictions after each round."""
        return (self.model_.predictions(raw) for raw in self._stages(X))

    def explain(self, X: Any, *, top: int | None = None) -> Answer:
        """Each feature's Shapley contribution to each row's raw score, or only each row's `top` largest."""
        return self._ask(answers.explain, X, top=top)

    def effects(self, feature: str) -> Answer:
        """How the prediction moves with one feature: `values` and their `predictions`."""
        with _as_value_errors():
            return reasons.effects(self._model, feature)

    def thresholds(self, cost_fp: float, cost_fn: float) -> Answer:
        """What each threshold would have cost on the fit's held-out rows, and the cheapest."""
        with _as_value_errors():
            return costs.held_out_trade_off(self._model, cost_fp, cost_fn)

    def measure(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, groups: Any = None, **options: Any
    ) -> Answer:
        """What the service's `score` answers. It takes the same options, such as `cost_fp` and `cost_fn`."""
        with _as_value_errors():
            model, X, options = self._model, checked(X), frames.plain(options)
            if groups is not None:
                X, options = frames.with_roles(frames.to_arrow(X), options, group=groups)
                model = _widened(model, 1)
            staged = options.pop("staged", False)
            payload = Payload(b"", options=options, members=_members(X, y, sample_weight))
            answer = answers.score(model, payload, staged=staged, threads=self._threads)
        warn(answer["warnings"])
        return answer

    def drift(self, X: Any) -> Answer:
        """How far a table is from the training data."""
        return self._ask(answers.drift, X)

    def describe(self) -> dict[str, Any]:
        """The description, as the service gives it. `validation` is the held-out report."""
        return self._model.describe()

    def summary(self) -> str:
        """The task, the held-out metrics beside simpler models', and the main features."""
        return summary(self.describe())

    def export(self, format: ExportFormat = "native") -> bytes:
        return export_model(self._model, format)

    def save(self, path: str | PathLike[str], format: ExportFormat = "native") -> None:
        """Write the file that the service exports and imports, and that `boostd.load` reads."""
        Path(path).write_bytes(self.export(format))

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the total gain, in the order of X. One that is no feature has 0."""
        model, shares = self._model, np.zeros(self.n_features_in_)
        schema, names = model.schema, _input_names(model)
        if names:
            places = [names.index(name) for name in schema.names]
        else:
            places = list(schema.layouts[0].positions if schema.layouts else range(len(shares)))
        shares[places] = model.ensemble.importances()
        return shares

    def _options(self) -> frames.Options:
        given = ((field, frames.plain(getattr(self, field.name))) for field in fields(self))
        options = {field.name: value for field, value in given if value != field.default}
        options.pop("n_jobs", None)
        return options | {"task": self.task}

    def _check_target(self, y: Any) -> None:
        """A file's rows without a target are left out. In `y`, scikit-learn's users expect an error."""
        if y is not None and (lacking := y.is_null(nan_is_null=True).to_numpy()).any():
            raise InvalidData(f"y is missing at index {lacking.argmax()}. Leave out rows without a target.")

    def _adopt(self, model: Model, y: Any = None) -> None:
        self.model_ = model
        self.__dict__.pop("feature_names_in_", None)
        if names := _input_names(model):
            self.feature_names_in_ = np.array(names, object)
        self.n_features_in_ = len(names) or input_width(model)

    @property
    def _model(self) -> Model:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self.model_

    @property
    def _threads(self) -> int:
        """Every core by default. As in joblib, -2 is all but one."""
        if self.n_jobs is not None and not (isinstance(self.n_jobs, int | np.integer) and self.n_jobs):
            raise ParamsError("`n_jobs` should be a number of threads, or None or -1 for every core.")
        wanted = int(self.n_jobs or -1)
        return min(wanted, _cores()) if wanted > 0 else max(1, _cores() + 1 + wanted)

    def _rows(self, X: Any, options: frames.Options) -> Payload:
        schema, table = self._model.schema, rows_of(checked(X))
        widths = (self.n_features_in_, len(schema.features), *(layout.width for layout in schema.layouts))
        if table.names is None and table.width not in widths:
            raise InvalidData(
                f"X has {table.width} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        given = {name: frames.plain(value) for name, value in options.items() if value is not None}
        return Payload(b"", options=given, members={"X": table})

    def _ask(self, question: Callable[..., Answer], X: Any, **options: Any) -> Answer:
        with _as_value_errors():
            answer = question(self._model, self._rows(X, options), threads=self._threads)
        warn(answer["warnings"])
        return answer

    def _stages(self, X: Any) -> Iterator[Floats]:
        """One round at a time, so that the service's limit on a whole answer need not apply."""
        model = self._model
        with _as_value_errors():
            _, table = read_rows(self._rows(X, {}), model.schema, model.recipe.reading, RowsRequest)
            inputs, warnings = model.schema.encode(table)
        warn(warnings)
        return model.staged_raw(inputs)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _repr_mimebundle_(self, **options: Any) -> Any:
        """A notebook shows a fitted model as its summary."""
        if not self.__sklearn_is_fitted__():
            return super()._repr_mimebundle_(**options)
        text = f"{self!r}\n{self.summary()}"
        return {"text/plain": text, "text/html": f"<pre>{escape(text)}</pre>"}

    def __getstate__(self) -> dict[str, Any]:
        """Pickle, which joblib uses, holds the model as its file. So a later release still reads it."""
        return {name: dump_model(value) if name == "model_" else value for name, value in vars(self).items()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state | ({"model_": load_model(state["model_"])} if "model_" in state else {}))


def _members(X: Any, y: Any = None, sample_weight: Any = None) -> dict[str, Any]:
    return {
        "X": table_of(checked(X)),
        "y": column_of(y, warn=True),
        "sample_weight": column_of(sample_weight),
    }


def _input_names(model: Model) -> list[str]:
    """The columns of X at the fit, if they had names."""
    recipe = model.recipe
    names = recipe.columns or (model.schema.names if model.schema.named else [])
    return [name for name in names if name != recipe.target_name]


def input_width(model: Model) -> int:
    schema = model.schema
    return schema.layouts[0].width if schema.layouts else len(schema.features)


def _knowing_target(model: Model, y: Any) -> Model:
    """With the name of `y`, the service finds the target in a later table, to score or to refit."""
    name, recipe = getattr(y, "name", None), model.recipe
    if not (isinstance(name, str) and name and recipe.columns) or name in recipe.columns:
        return model
    return replace(model, recipe=recipe.model_copy(update={"target_name": name}))


def _without_last_column(model: Model) -> Model:
    """`groups` was added to X as a column, which later rows will not have."""
    columns = model.recipe.columns
    recipe = model.recipe.model_copy(update={"columns": columns and columns[:-1]})
    return replace(_widened(model, -1), recipe=recipe)


def _widened(model: Model, more: int) -> Model:
    """The model for rows without names that have so many more cells at their end."""
    width = len(model.schema.features)
    layouts = model.schema.layouts or (RowLayout(width, tuple(range(width))),)
    widened = tuple(replace(layout, width=layout.width + more) for layout in layouts)
    return replace(model, schema=replace(model.schema, layouts=widened))
