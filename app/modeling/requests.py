"""The bodies that users send. Pydantic documents the whole, and checks everything but the cells."""

from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field, SkipValidation, StrictInt, StrictStr

from ..core.params import Params, Task
from ..tables.options import CsvOptions, Spelling
from ..tables.table import MAX_COLUMNS
from .model import Label

_Cell = Label | None
_Table = SkipValidation[
    list[list[_Cell]] | list[dict[str, _Cell]] | dict[str, list[_Cell]] | dict[str, _Cell]
]
_Reference = StrictInt | StrictStr
_References = Annotated[
    list[_Reference],
    BeforeValidator(lambda value: [value] if isinstance(value, str | int) else value),
    Field(max_length=MAX_COLUMNS),
]

_XOR = {"X": [[0, 0], [1, 1], [1, 0], [0, 1]], "y": [0, 1, 1, 0]}
_RECORDS = [
    {"plan": plan, "months": months, "churn": churn}
    for plan, months, churn in (
        *(("basic", months, "yes") for months in (1, 2, 3, 5, 8)),
        *(("plus", months, "no") for months in (4, 14, 20, 26, 31)),
    )
]


def _examples(*bodies: dict[str, Any]) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": list(bodies)})


class Answers(Spelling):
    """Where the right answers are, if they are columns of the table."""

    target: _Reference | None = Field(None, description="The column to predict, in place of `y`.")
    weight: _Reference | None = Field(None, description="A column of weights, in place of `sample_weight`.")


class Roles(Answers):
    task: Task | None = Field(
        None, description="Left out, it follows from the loss, the last fit, or the target."
    )
    drop: _References | None = Field(None, description="Columns not to learn from, by name or position.")
    categorical: _References | None = Field(
        None, description="Columns to take as categories, whatever they hold."
    )


class Keeping(Spelling):
    keep: _References | None = Field(None, description="Columns to copy into the answer, such as an id.")


class Folds(Spelling):
    folds: int = Field(5, ge=2, le=50, description="The number of folds.")


class TableRequest(Spelling):
    X: _Table = Field(description="Rows of cells, a list of records, one record, or an object of columns.")
    feature_names: Annotated[list[StrictStr], Field(max_length=MAX_COLUMNS)] | None = Field(
        None, description="Names for the columns of rows of cells."
    )


class LabelledRequest(TableRequest):
    y: SkipValidation[list[Label] | None] = Field(
        None, description="The target: a number or a label for each row."
    )
    sample_weight: SkipValidation[list[float] | None] = Field(
        None, description="A weight for each row. Rows of weight 0 are left out."
    )


class PredictRequest(Keeping, TableRequest):
    model_config = _examples({"X": [[0.9, 0.8], [0.1, 0.2]]})


class ScoreRequest(Answers, LabelledRequest):
    model_config = _examples(_XOR)


class Validation(LabelledRequest):
    """Rows to measure each round on, in place of any that would be held out."""


class TrainingRequest(Roles, LabelledRequest):
    params: SkipValidation[Params | None] = None


class FitRequest(TrainingRequest):
    model_config = _examples(
        _XOR | {"params": {"n_estimators": 100, "learning_rate": 0.1, "max_depth": 3, "random_state": 0}},
        {"X": _RECORDS, "target": "churn"},
    )

    validation: Validation | None = None


class EvaluationRequest(Folds, TrainingRequest):
    model_config = _examples({"X": _RECORDS, "target": "churn", "folds": 2})


# What the query can say in place of a JSON envelope, for OpenAPI.
class PredictQuery(Keeping, CsvOptions): ...


class ScoreQuery(Answers, CsvOptions): ...


class FitQuery(Roles, CsvOptions): ...


class EvaluationQuery(Folds, Roles, CsvOptions): ...
