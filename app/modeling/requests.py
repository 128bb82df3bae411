"""What users send with a table. Pydantic documents all of it, and checks everything but the cells.

Each option is one field of an `...Options` class. A `...Request` adds the table to make a JSON body, and a
`...Query` adds what only a query can say. So a new field is at once taken in both, and shown in OpenAPI.
"""

from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, get_args, get_origin

import orjson
from pydantic import (
    AliasChoices,
    AliasGenerator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SkipValidation,
    StrictBool,
    StrictInt,
    StrictStr,
    WithJsonSchema,
    create_model,
    field_validator,
)
from pydantic.alias_generators import to_camel
from pydantic.fields import FieldInfo
from pydantic_core import PydanticCustomError

from ..core.params import SPELLINGS, Params, Task
from ..tables.options import FileOptions, Spelling
from ..tables.table import MAX_COLUMNS
from .tasks import Label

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
_Probability = Annotated[float, Field(ge=0, le=1)]
_Cost = Annotated[float, Field(gt=0, le=1e100)]
Yardstick = Literal["log_loss", "brier", "rmse", "mae"]
VersionNumber = Annotated[int, Field(ge=1, lt=2**31)]

# The options that name one column, and those that name several.
COLUMN_OPTIONS = ("target", "weight", "time", "group", "exposure")
TYPE_OPTIONS = ("categorical", "numeric", "text")
COLUMNS_OPTIONS = ("drop", *TYPE_OPTIONS)

_XOR = {"X": [[0, 0], [1, 1], [1, 0], [0, 1]], "y": [0, 1, 1, 0]}
_RECORDS = [
    {"plan": plan, "months": months, "churn": churn}
    for plan, months, churn in (
        *(("basic", months, "yes") for months in (1, 2, 3, 5, 8)),
        *(("plus", months, "no") for months in (4, 14, 20, 26, 31)),
    )
]


MAX_METADATA_BYTES, MAX_METADATA_DEPTH = 4096, 8


def _read_metadata(given: Any) -> Any:
    """An object, or in a query its JSON."""
    try:
        text = given.encode() if isinstance(given, str) else orjson.dumps(given)
        value = orjson.loads(text) if len(text) <= MAX_METADATA_BYTES else None
    except (TypeError, ValueError):
        value = None
    if not isinstance(value, dict) or _is_deeper(value, MAX_METADATA_DEPTH):
        rule = f"a JSON object of up to {MAX_METADATA_BYTES:,} bytes and {MAX_METADATA_DEPTH} levels"
        raise PydanticCustomError("metadata", f'Input should be {rule}, as in {{"commit": "4f2a"}}')
    return value


def _is_deeper(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    inner = value.values() if isinstance(value, dict) else value
    return not levels or any(_is_deeper(each, levels - 1) for each in inner)


_Metadata = Annotated[
    dict[str, Any],
    BeforeValidator(_read_metadata),
    WithJsonSchema({"anyOf": [{"type": "object", "additionalProperties": True}, {"type": "string"}]}),
]
_ACTIVATE = "With `false`, the new version is only stored. With `true`, even a refit without skill serves."


def _examples(*bodies: dict[str, Any]) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": list(bodies)})


class TableOptions(Spelling):
    feature_names: Annotated[list[StrictStr], Field(max_length=MAX_COLUMNS)] | None = Field(
        None, description="Names for the columns of a table that has none."
    )


class PreviewOptions(TableOptions):
    categorical: _References | None = Field(
        None, description="Columns to take as categories, whatever they hold."
    )
    numeric: _References | None = Field(None, description="Columns to take as numbers, row counters too.")
    text: _References | None = Field(None, description="Columns to take as text, whatever they hold.")


class RowsOptions(TableOptions):
    keep: _References | None = Field(None, description="Columns to copy into the answer, such as an id.")


class DecisionOptions(TableOptions):
    threshold: _Probability | None = Field(
        None, description="For two classes: the probability from which the positive one is predicted."
    )
    interval: float | None = Field(
        None, gt=0, lt=1, description="For a regressor: the share of targets that a range should hold."
    )


class PredictOptions(DecisionOptions, RowsOptions): ...


class ExplainOptions(RowsOptions):
    top: int | None = Field(
        None, ge=1, le=MAX_COLUMNS, description="Give only each row's largest contributions."
    )


class TargetOptions(TableOptions):
    target: _Reference | None = Field(None, description="The column to predict, in place of `y`.")
    weight: _Reference | None = Field(None, description="A column of weights, in place of `sample_weight`.")
    group: _Reference | None = Field(
        None, description="For a ranker, the query. By default, the fit's column."
    )


class ScoreOptions(DecisionOptions, TargetOptions):
    positive: Label | None = Field(None, description="The class to measure, in place of the model's own.")
    cost_fp: _Cost | None = Field(None, description="What a false positive costs. Give `cost_fn` too.")
    cost_fn: _Cost | None = Field(None, description="What a false negative costs. Give `cost_fp` too.")


class TrainingOptions(PreviewOptions, TargetOptions):
    positive: Label | None = Field(
        None,
        description="Of two classes, the one that thresholds, metrics, explanations and monotone constraints "
        "speak of. By default, the last in sort order.",
    )
    threshold: _Probability | Literal[""] | None = Field(
        None, description="The probability from which the positive class is predicted, unless a request says."
    )
    task: Task | None = Field(
        None, description="Left out, it follows from the loss, the last fit, or the target."
    )
    drop: _References | None = Field(None, description="Columns not to learn from, by name or position.")
    time: _Reference | None = Field(
        None, description="The date or number that orders the rows. The model is validated on later ones."
    )
    group: _Reference | None = Field(
        None,
        description="Rows with one value here belong together, as a ranking's query does. "
        "The model is validated on new groups.",
    )
    exposure: _Reference | None = Field(
        None,
        description="For `poisson`, `gamma` and `tweedie`: a column that the target is proportional to.",
    )
    split: Literal["random", ""] | None = Field(
        None,
        description="With `random`, rows are taken as independent: no time, groups or copies are sought.",
    )


class FitOptions(TrainingOptions):
    inherit: bool | None = Field(None, description="With `false`, a refit takes nothing from the last fit.")
    metadata: _Metadata | None = Field(
        None, description="A small JSON object of your own, to keep with this version. It is not inherited."
    )


class CompareOptions(TargetOptions):
    group: _Reference | None = Field(
        None, description="Rows with one value here count as one piece of evidence. By default, the fit's."
    )


class EvaluationOptions(TrainingOptions):
    folds: int = Field(5, ge=2, le=50, description="The number of folds.")


def _aliases(name: str) -> AliasChoices:
    return AliasChoices(name, to_camel(name), *(other for other, own in SPELLINGS.items() if own == name))


def spellings(name: str, field: FieldInfo) -> list[str]:
    """The names under which a query can give this field."""
    alias = field.validation_alias or field.alias or name
    return [*map(str, alias.choices)] if isinstance(alias, AliasChoices) else [str(alias)]


def is_list(annotation: Any) -> bool:
    return get_origin(annotation) in (list, set, tuple) or any(map(is_list, get_args(annotation)))


class QueryModel(BaseModel):
    """FastAPI parses a query into one of these. List it last among the bases, so that its settings win."""

    # Unknown names are refused beforehand, by a check that also knows those of a user's own dependencies.
    model_config = ConfigDict(
        extra="ignore", frozen=True, alias_generator=AliasGenerator(validation_alias=_aliases)
    )

    ignored: ClassVar[frozenset[str]] = frozenset()  # Names that are neither used nor refused.
    for_route: ClassVar[set[str]] = {"version", "staged", "record", "monitor"}  # The route acts on these.

    @field_validator("feature_names", check_fields=False)
    @classmethod
    def _split_names(cls, names: list[str]) -> list[str]:
        return [name for joined in names for name in joined.split(",")]

    @cached_property
    def options(self) -> dict[str, Any]:
        """What was given, for a `Payload`."""
        return self.model_dump(exclude_unset=True, exclude=self.for_route)


class VersionQuery(QueryModel):
    version: VersionNumber | None = Field(
        None, description="A version to use in place of the one that serves."
    )


class RowsQuery(RowsOptions, FileOptions, VersionQuery):
    ignored = frozenset(FitOptions.model_fields)  # So that the query of a fit can be sent again.

    monitor: bool = Field(True, description="With `false`, these rows do not count towards live drift.")


class PredictQuery(PredictOptions, RowsQuery): ...


class ExplainQuery(ExplainOptions, RowsQuery): ...


class EffectsQuery(VersionQuery):
    feature: str = Field(description="The feature's name.", examples=["x0"])


class ScoreQuery(ScoreOptions, FileOptions, VersionQuery):
    ignored = RowsQuery.ignored

    staged: bool = Field(False, description="Also score the model as it stood after each round.")
    record: str | None = Field(
        None, min_length=1, max_length=100, description="Keep the metrics with the version, under this name."
    )


class CompareQuery(CompareOptions, FileOptions, QueryModel):
    ignored = RowsQuery.ignored
    for_route: ClassVar[set[str]] = {"versions", "metric", "margin", "activate"}

    versions: str | None = Field(
        None,
        pattern=r"^[1-9][0-9]{0,8}, ?[1-9][0-9]{0,8}$",
        description="Two versions, as in `1,2`. By default, the one that serves and the newest other.",
    )
    metric: Yardstick | None = Field(None, description="What to compare by. By default, the versions' loss.")
    margin: float = Field(
        0.01, ge=0, lt=1, description="The share of the metric by which a better version must clearly lead."
    )
    activate: Literal["if_better"] | None = Field(
        None, description="Serve the second version in place of the first, if it is clearly better."
    )


class DriftQuery(TableOptions, FileOptions, VersionQuery):
    ignored = RowsQuery.ignored


# Parameters are documented with their types, but stay text here, for `Params.parse` to read.
_PARAMS_AS_TEXT: dict[str, Any] = {
    name: (Annotated[str | None, WithJsonSchema(schema)], Field(None, description=schema["description"]))
    for name, schema in Params.model_json_schema()["properties"].items()
}
_ParamsQuery: Any = create_model("ParamsQuery", __base__=QueryModel, **_PARAMS_AS_TEXT)


class FitQuery(_ParamsQuery, FileOptions, FitOptions, QueryModel):  # type: ignore[misc]
    activate: bool | None = Field(None, description=_ACTIVATE)


class EvaluationQuery(_ParamsQuery, FileOptions, EvaluationOptions, QueryModel): ...  # type: ignore[misc]


class PreviewQuery(_ParamsQuery, FileOptions, TrainingOptions, QueryModel):  # type: ignore[misc]
    for_route: ClassVar[set[str]] = {"model", "partial"}

    model: str | None = Field(None, description="Preview a refit of this model, with all that it inherits.")
    partial: bool = Field(
        False, description="If a fit would be refused, still give the columns, and the reason as `error`."
    )


class TableRequest(TableOptions):
    query: ClassVar[type[QueryModel]] = QueryModel  # What the same route takes in its query.

    X: _Table = Field(description="Rows of cells, a list of records, one record, or an object of columns.")


class LabelledRequest(TableRequest):
    y: SkipValidation[list[Label] | None] = Field(
        None, description="The target: a number or a label for each row."
    )
    sample_weight: SkipValidation[list[float] | None] = Field(
        None, description="A weight for each row. Rows of weight 0 are left out."
    )


class RowsRequest(RowsOptions, TableRequest):
    query: ClassVar[type[QueryModel]] = RowsQuery
    model_config = _examples({"X": [[0.9, 0.8], [0.1, 0.2]]})


class PredictRequest(PredictOptions, RowsRequest):
    query = PredictQuery


class ExplainRequest(ExplainOptions, RowsRequest):
    query = ExplainQuery


class MeasureRequest(TargetOptions, LabelledRequest):
    model_config = _examples(_XOR)


class ScoreRequest(ScoreOptions, MeasureRequest):
    query = ScoreQuery


class CompareRequest(CompareOptions, MeasureRequest):
    query = CompareQuery


class Validation(LabelledRequest):
    """Rows to measure each round on, in place of any that would be held out."""


class TrainingRequest(TrainingOptions, LabelledRequest):
    params: SkipValidation[Params | None] = None


class FitRequest(FitOptions, TrainingRequest):
    query = FitQuery
    model_config = _examples(
        _XOR,  # /docs fills in the first. With parameters, it would replace those of a model that it refits.
        {"X": _RECORDS, "target": "churn", "params": {"n_estimators": 100, "max_depth": 3}},
    )

    validation: Validation | None = None
    activate: StrictBool | None = Field(None, description=_ACTIVATE)


class EvaluationRequest(EvaluationOptions, TrainingRequest):
    query = EvaluationQuery
    model_config = _examples({"X": _RECORDS, "target": "churn", "folds": 2})


class PreviewRequest(TrainingRequest):
    query = PreviewQuery
    model_config = _examples(
        {"X": {"plan": ["basic", "plus"], "joined": ["2024-03-01", None], "fee": [9, 19.5]}}
    )
