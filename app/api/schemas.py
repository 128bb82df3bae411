"""The shapes of answers, for OpenAPI. Routes write theirs with orjson, and tests hold them to these."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from ..core.params import Task
from ..jobs.records import Kind, Status
from ..modeling.requests import VersionNumber
from ..registry.history import Cause, EventName

Label = bool | int | float | str
Numbers = list[float | None]
Metrics = dict[str, float | None]

_POSITIVE = "Of two classes, the one that thresholds, metrics and explanations speak of."
_THRESHOLD = "The probability from which the positive class is predicted, if one is set."


class Fault(BaseModel):
    status: int
    code: str = Field(description="A stable name for the kind of fault.")
    detail: str = Field(description="Its cause, its place and the way out.")
    message: str | None = Field(None, description="The `detail` without its advice on HTTP, if it has any.")


class Problem(Fault):
    """A fault, as RFC 9457 has it."""

    type: str
    title: str
    request_id: str


class Feature(BaseModel):
    name: str
    type: Literal["numeric", "categorical", "datetime", "text"]
    categories: list[Label] | None = Field(None, description="The commonest ones.")
    n_categories: int | None = None
    unit: str | None = None
    missing: list[str] | None = Field(None, description="Further cells that are read as no value.")


class Data(BaseModel):
    sha256: str = Field(description="Of the training file, or of the rows in a JSON body.")
    n_rows: int | None
    time_range: list[str | float] | None = Field(description="The first and last time, under a time split.")


class Heading(BaseModel):
    id: str
    version: int
    created_at: datetime
    active: bool = Field(description="Whether this is the version that serves.")
    task: Task
    n_samples: int | None
    n_features: int
    n_iterations: int
    fit_seconds: float | None
    data: Data | None = None
    metadata: dict[str, Any] = {}


class Summary(Heading):
    validation: Metrics | None
    size_bytes: int


class History(BaseModel):
    train_loss: Numbers = Field(description="Of the starting constant, and then after each round.")
    validation_loss: Numbers | None


class Alternative(BaseModel):
    kind: str
    column: str | None
    validation: dict[str, Any]


class Split(BaseModel):
    """How rows were held out."""

    kind: Literal["random", "time", "group", "given"]
    column: str | None
    chosen_by: Literal["request", "data"]
    reason: str
    alternative: Alternative | None = Field(None, description="Where the data leave two readings, the other.")


class Skill(BaseModel):
    metric: str
    model: float | None
    constant: float | None
    is_clear: bool = Field(description="Whether the model beats the constant by more than chance.")


class Description(Heading):
    classes: list[Label] | None = Field(description="Sorted. They order the columns of probabilities.")
    positive_class: Label | None = Field(None, description=_POSITIVE)
    threshold: float | None = Field(None, description=_THRESHOLD)
    target: str | None = Field(description="The column that was predicted, if it had a name.")
    target_unit: str | None = None
    exposure: str | None = Field(None, description="The feature that predictions are proportional to.")
    floor: float | None = Field(None, description="No prediction is lower.")
    features: list[Feature]
    typical: list[str | float | None] = Field(description="A typical value of each feature, where known.")
    decimal: Literal["point", "comma"] | None = Field(
        description="The fitted table's decimal mark, if known."
    )
    has_intervals: bool = Field(description="Whether `predict` takes `interval`.")
    params: dict[str, Any] = Field(description="As they were resolved.")
    feature_importances: list[float] = Field(description="Each feature's share of the total gain.")
    history: History
    validation: dict[str, Any] | None = Field(description="Held-out metrics, when there are any.")
    baselines: dict[str, Any] | None = Field(None, description="The same metrics of simpler models.")
    split: Split | None = None
    skill: Skill | None = None
    warnings: list[str]


class ModelSchema(BaseModel):
    features: list[Feature]
    classes: list[Label] | None


class Page(BaseModel):
    total: int
    next_offset: int | None = Field(description="The `offset` of the next page, if there is one.")


class ModelPage(Page):
    models: list[Summary]
    next_cursor: int | None = Field(description="The `cursor` of the next page, if there is one.")


class Versions(BaseModel):
    versions: list[Summary]


class Rollback(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, json_schema_extra={"examples": [{"version": 1}]})

    version: VersionNumber


class Answer(BaseModel):
    version: int = Field(description="The version that gave the whole answer.")
    warnings: list[str]


class RowAnswer(Answer):
    kept: dict[str, list[Label | None]] | None = Field(None, description="The columns named in `keep`.")


class Predictions(RowAnswer):
    predictions: list[Label | None]
    lower: Numbers | None = Field(None, description="With `interval`, the ends of each row's range.")
    upper: Numbers | None = None


class Probabilities(RowAnswer):
    classes: list[Label]
    probabilities: list[list[float]]


class StagedPredictions(RowAnswer):
    stages: list[list[Label | None]]


class StagedProbabilities(RowAnswer):
    classes: list[Label]
    stages: list[list[list[float]]]


class TradeOff(BaseModel):
    threshold: float
    cost: float = Field(description="Of all the mistakes on these rows.")
    false_positives: float
    false_negatives: float
    precision: float | None
    recall: float | None


class Thresholds(BaseModel):
    version: int
    positive_class: Label = Field(description=_POSITIVE)
    n_samples: int = Field(description="The held-out rows.")
    best_threshold: float = Field(description="The cheapest of `thresholds`.")
    thresholds: list[TradeOff]


class Score(Answer):
    positive_class: Label | None = Field(None, description=_POSITIVE)
    threshold: float | None = Field(None, description=_THRESHOLD)
    by_class: list[dict[str, Any]] | None = Field(None, description="Figures for each of two classes.")
    best_threshold: float | None = Field(None, description="With the two costs, the cheapest on these rows.")
    thresholds: list[TradeOff] | None = None
    coverage: float | None = Field(None, description="With `interval`, the share of targets in their range.")
    mean_width: float | None = None
    metrics: Metrics
    n_samples: int
    classes: list[Label] | None = None
    stages: list[Metrics] | None = None
    best_iteration: int | None = Field(None, description="The round with the least loss, counted from 1.")
    confusion_matrix: list[list[float]] | None = Field(None, description="Actual classes by predicted ones.")
    calibration: dict[str, Numbers] | None = Field(None, description="`predicted`, `observed` and `count`.")
    residuals: dict[str, Numbers] | None = Field(None, description="A sample, `predicted` and `actual`.")


class RecordedScore(BaseModel):
    name: str
    version: int
    created_at: datetime
    sha256: str = Field(description="Of the body that was scored.")
    n_samples: int
    metrics: dict[str, Any]


class Scores(BaseModel):
    scores: list[RecordedScore]


class VersionResult(BaseModel):
    version: int
    value: float = Field(description="Of the metric that the versions are compared by. Lower is better.")
    metrics: dict[str, Any]


class Comparison(BaseModel):
    metric: str
    results: list[VersionResult]
    difference: float = Field(description="The second version's value less the first's.")
    interval: list[float] | None = Field(description="For the difference, at 95%. Null with too few rows.")
    better: int | None = Field(description="The version that is clearly better, if either is.")
    activated: bool = Field(description="Whether this request made the second version serve.")
    n_samples: int
    n_independent: int = Field(description="The rows, with each group and each set of copies counted once.")
    group: str | None
    warnings: list[str]


class Shift(BaseModel):
    distance: float = Field(description="From 0 to 1: about the share of rows that have moved.")
    drifted: bool
    change: str | None = Field(description="What drifted most, such as `higher`, `levels` or `missing`.")


class FeatureShift(Shift):
    name: str
    type: str
    missing: float
    training_missing: float
    unseen: float | None = Field(
        None, description="The share of rows with a new level, or a far-future date."
    )
    later: float | None = Field(None, description="The share of dates after the last training row's.")


class Drift(Answer):
    n_rows: int
    drifted: bool
    features: list[FeatureShift]
    prediction: Shift


class Event(BaseModel):
    event: EventName
    version: int
    at: datetime | None
    cause: Cause | None


class Events(BaseModel):
    events: list[Event]


class Reason(BaseModel):
    feature: str
    contribution: float


class Effects(BaseModel):
    version: int
    feature: str
    values: list[str | float]
    predictions: Numbers | list[Numbers] = Field(description="For a classifier, probabilities.")
    classes: list[Label] | None = None
    positive_class: Label | None = Field(None, description=_POSITIVE)


class Explanation(RowAnswer):
    """On the raw scale, with one more level, by class, for more than two classes."""

    features: list[str]
    classes: list[Label] | None = None
    base_value: float | Numbers
    positive_class: Label | None = Field(None, description=_POSITIVE)
    contributions: list[Numbers] | list[list[Numbers]] | None = Field(None, description="Without `top`.")
    top: list[list[Reason]] | None = Field(None, description="With `top`, each row's largest contributions.")
    rest: Numbers | None = Field(None, description="With `top`, the sum of each row's other contributions.")
    predictions: list[Label] | None = Field(None, description="With `top`, the class that they are for.")
    raw: Numbers | list[Numbers]


class Contender(BaseModel):
    name: Literal["boosting", "linear", "forest", "constant"]
    metrics: Metrics = Field(description="The means over the folds.")
    std: Metrics = Field(description="Their standard deviations.")


class Evaluation(BaseModel):
    metric: str
    results: list[Contender]
    best: str
    verdict: str
    positive_class: Label | None = Field(None, description=_POSITIVE)
    threshold: float | None = Field(None, description=_THRESHOLD)
    folds: int
    split: Split | None = None
    task: Task
    classes: list[Label] | None
    n_samples: int
    warnings: list[str]


class Curve(History):
    """The losses so far, thinned to about 500 rounds at most."""

    round: list[int]
    train_loss: Numbers


class Progress(BaseModel):
    round: int
    rounds: int = Field(description="An upper bound: early stopping may end the fit sooner.")
    train_loss: float | None
    validation_loss: float | None
    history: Curve


class JobFault(Fault):
    erased: bool | None = Field(None, description="True once its cause has been deleted with its model.")


class Job(BaseModel):
    id: str
    kind: Kind
    model: str | None
    status: Status
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    progress: Progress | None
    result: Description | Evaluation | None
    error: JobFault | None


class JobPage(Page):
    jobs: list[Job]


class Live(BaseModel):
    status: Literal["live"]


class Ready(BaseModel):
    status: Literal["ready", "degraded", "unavailable", "stopping"]
    database: bool
    disk: bool = True
    workers: bool
    version: str
