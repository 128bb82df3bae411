"""The parameters that a user can give: their spellings, types and ranges."""

import difflib
import json
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    ValidationError,
)
from pydantic.alias_generators import to_camel, to_snake
from pydantic_core import PydanticCustomError

from ..errors import InvalidParams, quote
from .dataset import outputs_for
from .losses import LOSSES, LogLoss, Loss, SquaredError, make_loss

MAX_ROUNDS = 100_000
MAX_LEAVES = 2**17

Preset = Literal["auto", "best", "classic", "leafwise", "depthwise", "symmetric"]
Task = Literal["classification", "regression", "ranking"]


def _known_loss(name: str) -> str:
    if name not in LOSSES:
        raise PydanticCustomError("loss", f"it should be one of {', '.join(map(repr, LOSSES))}")
    return name


LossName = Annotated[
    str, AfterValidator(_known_loss), Field(json_schema_extra=lambda schema: schema.update(enum=[*LOSSES]))
]


def _whole(value: object) -> object:
    return int(value) if isinstance(value, float) and value.is_integer() else value


Whole = Annotated[int, BeforeValidator(_whole)]
Count = Annotated[int, Field(ge=1, lt=2**31)]
Share = Annotated[float, Field(gt=0, le=1)]
Direction = Annotated[int, Field(ge=-1, le=1), BeforeValidator(_whole)]


def _optional(description: str, **limits: Any) -> Any:
    return Field(None, description=description, **limits)


class Params(BaseModel):
    """Each name also answers to its camelCase spelling. What is left out comes from the preset."""

    model_config = ConfigDict(strict=True, frozen=True, extra="forbid", allow_inf_nan=False)

    preset: Preset | None = _optional(
        "The algorithm. Left out, it is `auto`, or `classic` if the model is tuned. "
        "`best` takes up to ten times as long as `auto`, for a lower loss."
    )
    loss: LossName | None = _optional("By default `squared_error`, `log_loss` or `lambdarank`, by the task.")
    n_estimators: Whole | None = _optional("Rounds of boosting.", ge=1, le=MAX_ROUNDS)
    learning_rate: float | None = _optional("The share of each tree that is added.", gt=0, le=10)
    max_depth: Whole | None = _optional("Levels of splits in a tree; null for no limit.", ge=1, le=MAX_LEAVES)
    max_leaves: Whole | None = _optional(
        "Leaves in a tree; also `num_leaves` or `max_leaf_nodes`. Given alone, it lifts the depth limit.",
        ge=2,
        le=MAX_LEAVES,
    )
    min_samples_split: Whole | None = _optional("Rows that a node needs to be split.", ge=2, lt=2**31)
    min_samples_leaf: Whole | None = _optional("Rows that a leaf needs.", ge=1, lt=2**31)
    min_child_weight: float | None = _optional("The sum of hessians that a leaf needs.", ge=0)
    subsample: float | None = _optional("The share of rows drawn for each round.", gt=0, le=1)
    max_features: Count | Share | Literal["sqrt", "log2"] | None = _optional(
        "Features drawn for each split: a count, a fraction up to 1.0, `sqrt` or `log2`."
    )
    max_bins: Whole | None = _optional("Bins for each numeric feature.", ge=2, le=65_535)
    reg_lambda: float | None = _optional("L2 penalty on leaf values.", ge=0, le=1e30)
    reg_alpha: float | None = _optional("L1 penalty on leaf values.", ge=0)
    min_split_gain: float | None = _optional("The gain that a split needs; also `gamma`.", ge=0)
    quantile: float | None = _optional("The quantile to predict, or that sets Huber's threshold.", gt=0, lt=1)
    tweedie_power: float | None = _optional(
        "Of the loss `tweedie`: near 1 it is like `poisson`, and near 2 like `gamma`.", gt=1, lt=2
    )
    monotone_constraints: list[Direction] | dict[str, Direction] | None = _optional(
        "1 (rising), -1 (falling) or 0: a list with one for each feature, or an object by name."
    )
    validation_fraction: float | None = _optional("The share of rows held out for validation.", gt=0, lt=1)
    n_iter_no_change: Whole | None = _optional(
        "Stop after this many rounds without progress.", ge=1, le=MAX_ROUNDS
    )
    tol: float | None = _optional(
        "The least progress that counts, as a share of the validation loss.", ge=0, lt=1
    )
    time_budget: float | None = _optional(
        "Seconds for the whole fit. One that cannot keep to them is refused.", gt=0
    )
    random_state: Whole = Field(0, description="The seed of every random draw.", ge=0, lt=2**63)

    _cleared: set[str] = PrivateAttr(default_factory=set)

    @classmethod
    def parse(cls, given: Mapping[str, Any], *, text: bool = False) -> Self:
        """Read parameters in any spelling. With `text`, values are as a query string gives them."""
        values: dict[str, Any] = {}
        spelt: dict[str, str] = {}
        for spelling, value in given.items():
            name = SPELLINGS.get(spelling) or _refuse_unknown(spelling)
            if spelt.setdefault(name, spelling) != spelling:
                raise InvalidParams(
                    f"'{spelt[name]}' and '{spelling}' are the same parameter; give only one."
                )
            if text and value == "":  # Unlike null, this also clears a limit.
                continue
            if text:
                value = _read_directions(value) if name == "monotone_constraints" else _read_text(value)
            if value is not None or name in _NULL_IS_NO_LIMIT:
                values[name] = value
        try:
            params = cls(**values)
        except ValidationError as error:
            name = str(error.errors()[0]["loc"][0])
            rule = _RULES.get(name) or error.errors()[0]["msg"].replace("Input should", "it should")
            raise InvalidParams(
                f"Parameter '{spelt[name]}' cannot be {quote(values[name])}: {rule}."
            ) from None
        params._cleared = spelt.keys() - values.keys()
        return params

    def given(self) -> dict[str, Any]:
        return self.model_dump(exclude_unset=True)

    def over(self, kept: Mapping[str, Any]) -> dict[str, Any]:
        """The `kept` parameters, with those given here in their place, and without those given as null."""
        return {name: value for name, value in kept.items() if name not in self._cleared} | self.given()

    @property
    def is_empty(self) -> bool:
        return not self.model_fields_set and not self._cleared

    @property
    def task(self) -> str | None:
        """The task that the loss implies."""
        return None if self.loss is None else LOSSES[self.loss].task

    def loss_for(self, n_classes: int) -> Loss:
        """The loss that these parameters ask for, on a target of so many classes (0 for numbers)."""
        kind = LOSSES[self.loss] if self.loss else LogLoss if n_classes else SquaredError
        if bool(n_classes) != (kind.task == LogLoss.task):
            task = (LogLoss if n_classes else SquaredError).task
            raise InvalidParams(f"The loss '{kind.name}' is not for {task}; change `loss` or `task`.")
        if not kind.for_outputs(outputs_for(n_classes)):
            raise InvalidParams(f"The loss '{kind.name}' takes two classes, not {n_classes}; use 'log_loss'.")
        for level in self.model_fields_set & other_levels(kind.name):
            takers = " or ".join(repr(name) for name, loss in LOSSES.items() if loss.level_name == level)
            raise InvalidParams(
                f"`{level}` does not apply to the loss '{kind.name}'; set `loss` to {takers}."
            )
        return make_loss(kind.name, outputs_for(n_classes), self.given().get(kind.level_name or ""))


def other_levels(loss: str) -> set[str]:
    """The parameters, such as `quantile`, that belong to other losses than this one."""
    return {kind.level_name for kind in LOSSES.values() if kind.level_name} - {LOSSES[loss].level_name}


_ALIASES = {"num_leaves": "max_leaves", "max_leaf_nodes": "max_leaves", "gamma": "min_split_gain"}
_NAMES = {name: name for name in Params.model_fields} | _ALIASES
SPELLINGS: Mapping[str, str] = _NAMES | {to_camel(spelling): name for spelling, name in _NAMES.items()}

_NULL_IS_NO_LIMIT = {"max_depth", "max_leaves"}
_RULES = {
    "max_features": "it should be a count, a fraction above 0 and up to 1.0, 'sqrt' or 'log2'",
    "monotone_constraints": "it should be a list, or an object by feature name, of 1, -1 and 0",
}
# What other libraries call our parameters. They differ in detail, so they are suggested, not accepted.
_ELSEWHERE = {
    "n_estimators": ("iterations", "max_iter", "num_boost_round", "num_iterations", "num_round", "n_trees"),
    "learning_rate": ("eta", "lr", "shrinkage"),
    "max_depth": ("depth",),
    "min_samples_leaf": ("min_child_samples", "min_data_in_leaf"),
    "subsample": ("bagging_fraction",),
    "max_features": ("colsample_bytree", "colsample_bynode", "feature_fraction", "rsm"),
    "reg_lambda": ("lambda", "lambda_l2", "l2_leaf_reg", "l2_regularization"),
    "reg_alpha": ("lambda_l1",),
    "quantile": ("alpha",),
    "tweedie_power": ("tweedie_variance_power", "variance_power", "power"),
    "loss": ("objective", "loss_function"),
    "n_iter_no_change": ("early_stopping", "early_stopping_rounds"),
    "random_state": ("seed", "random_seed"),
}


_CLASS_WEIGHTS = ("class_weight", "class_weights", "auto_class_weights", "scale_pos_weight", "is_unbalance")


def _refuse_unknown(spelling: str) -> str:
    if to_snake(spelling[:60]) in _CLASS_WEIGHTS:
        raise InvalidParams(
            f"There is no parameter {quote(spelling)}. To favour a rare class, predict with a lower "
            "`threshold`, or weigh its rows by a column named in `weight`."
        )
    known = {other: name for name, others in _ELSEWHERE.items() for other in others} | {
        s: s for s in SPELLINGS
    }
    close = difflib.get_close_matches(spelling[:60], known, n=1)
    way_out = (
        f"Did you mean '{known[close[0]]}'?" if close else f"There are: {', '.join(Params.model_fields)}."
    )
    raise InvalidParams(f"There is no parameter {quote(spelling)}. {way_out}")


def _read_text(text: str) -> Any:
    """A query string's value: JSON where it is that, and otherwise the text."""
    try:
        return json.loads(f"0{text}" if text.startswith(".") else text)
    except (ValueError, RecursionError):
        return None if text == "None" else text


def _read_directions(text: str) -> Any:
    """JSON, or `1,0,-1` for a list, or `age:1,debt:-1` for an object."""
    if text.startswith(("[", "{")):
        return _read_text(text)
    parts = [part.rpartition(":") for part in text.split(",")]
    signs = {name or place: _read_text(sign) for place, (name, _, sign) in enumerate(parts)}
    return signs if ":" in text else list(signs.values())
