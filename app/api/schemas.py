"""The shapes of answers, for OpenAPI. Routes write theirs with orjson, and tests hold them to these."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from ..core.params import Task
from ..jobs.records import Kind, Status
from ..modeling.requests import VersionNumber

Label = bool | int | float | str
Numbers = list[float | None]
Metrics = dict[str, float | None]


class Fault(BaseModel):
    status: int
    code: str = Field(description="A stable name for the kind of fault.")
    detail: str = Field(description="Its cause, its place and the way out.")


class Problem(Fault):
    """A fault, as RFC 9457 has it."""

    type: str
    title: str
    request_id: str


class Feature(BaseModel):
    name: str
    type: Literal["numeric", "categorical", "datetime"]
    categories: list[Label] | None = Field(None, description="The commonest ones.")
    n_categories: int | None = None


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


class Summary(Heading):
    validation: Metrics | None
    size_bytes: int


class History(BaseModel):
    train_loss: Numbers = Field(description="Of the starting constant, and then after each round.")
    validation_loss: Numbers | None


class Description(Heading):
    classes: list[Label] | None = Field(description="Sorted. They order the columns of probabilities.")
    target: str | None = Field(description="The column that was predicted, if it had a name.")
    features: list[Feature]
    params: dict[str, Any] = Field(description="As they were resolved.")
    feature_importances: list[float] = Field(description="Each feature's share of the total gain.")
    history: History
    validation: dict[str, Any] | None = Field(description="Held-out metrics, when there are any.")
    baselines: dict[str, Any] | None = Field(None, description="The same metrics of simpler models.")
    warnings: list[str]


class ModelSchema(BaseModel):
    features: list[Feature]
    classes: list[Label] | None


class Page(BaseModel):
    total: int
    next_offset: int | None = Field(description="The `offset` of the next page, if there is one.")


class ModelPage(Page):
    models: list[Summary]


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


class Probabilities(RowAnswer):
    classes: list[Label]
    probabilities: list[list[float]]


class StagedPredictions(RowAnswer):
    stages: list[list[Label | None]]


class StagedProbabilities(RowAnswer):
    classes: list[Label]
    stages: list[list[list[float]]]


class Score(Answer):
    metrics: Metrics
    n_samples: int
    classes: list[Label] | None = None
    stages: list[Metrics] | None = None
    best_iteration: int | None = Field(None, description="The round with the least loss, counted from 1.")
    confusion_matrix: list[list[float]] | None = Field(None, description="Actual classes by predicted ones.")
    calibration: dict[str, Numbers] | None = Field(None, description="`predicted`, `observed` and `count`.")
    residuals: dict[str, Numbers] | None = Field(None, description="A sample, `predicted` and `actual`.")


class Explanation(RowAnswer):
    """On the raw scale, with one more level, by class, for more than two classes."""

    features: list[str]
    classes: list[Label] | None = None
    base_value: float | Numbers
    contributions: list[Numbers] | list[list[Numbers]]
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
    folds: int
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
    error: Fault | None


class JobPage(Page):
    jobs: list[Job]


class Live(BaseModel):
    status: Literal["live"]


class Ready(BaseModel):
    status: Literal["ready", "degraded", "unavailable", "stopping"]
    database: bool
    workers: bool
    version: str
