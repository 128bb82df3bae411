"""Presets: rows of defaults over the one engine, and how a user's parameters are laid over them."""

import math
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, NamedTuple, Self

from ...errors import InvalidParams
from ..dataset import Dataset
from ..features.bin_mapper import MAX_DIRECT_LEVELS
from ..losses import LOSSES, Loss, Tweedie, make_loss
from ..params import Params, other_levels
from .combining import Combination

BLENDS = ("auto", "best")  # The presets that blend several members.
EXACT_ROWS = 10_000
MAX_SYMMETRIC_DEPTH = 12
MAX_NODES = 50_000_000  # 1.6 GB of trees.
_DESCRIBE_THE_PROBLEM = {
    "loss",
    "quantile",
    "tweedie_power",
    "monotone_constraints",
    "time_budget",
    "random_state",
    "validation_fraction",
}


@dataclass(frozen=True)
class BoosterConfig:
    """Everything that decides one run of boosting. The defaults are the preset `classic`."""

    loss: str = "squared_error"
    n_estimators: int = 100
    learning_rate: float = 0.1
    max_depth: int | None = 3
    max_leaves: int | None = None
    min_samples_split: int = 2
    min_samples_leaf: int = 1
    min_child_weight: float = 0.0
    subsample: float = 1.0
    max_features: int | float | str = 1.0
    max_bins: int | None = 255  # None: splits are exact.
    reg_lambda: float = 0.0
    reg_alpha: float = 0.0
    min_split_gain: float = 0.0
    quantile: float = 0.9
    tweedie_power: float = Tweedie.default_level
    validation_fraction: float | None = None
    n_iter_no_change: int | None = None
    tol: float = 1e-4
    time_budget: float | None = None
    random_state: int = 0

    # Only a preset chooses these.
    growth: Literal["best_first", "by_level", "symmetric"] = "best_first"
    newton_gain: bool = False  # Otherwise trees fit the gradient by squared error.
    random_thresholds: bool = False  # Try one random threshold for each feature.
    category_l2: float = 0.0  # Added to `reg_lambda` in the gain of a split by categories.
    softmax_damping: float | None = None  # Multiplies the hessians of K classes; None for K / (K - 1).
    patience_share: float = 0.0  # Of the rounds so far: early stopping waits at least so long.
    smoothing: float = 0.0  # Rows by which each node's value is drawn towards its parent's.
    meets_total: bool = True  # Under a loss that `predicts_totals`, they add up to the target's.
    keeps_sign: bool = False  # A target that is never negative is never predicted so.
    n_boosters: int = 1  # How many run side by side.
    pairs: bool = False  # Encode informative pairs of categorical columns too.
    combinations: tuple[Combination, ...] = ()  # Kinds of column to derive from several others.
    direct_levels: int = MAX_DIRECT_LEVELS  # Columns with more levels are encoded by target statistics.

    def loss_for(self, n_outputs: int) -> Loss:
        return make_loss(self.loss, n_outputs, vars(self).get(LOSSES[self.loss].level_name or ""))

    def features_per_split(self, n_columns: int) -> int:
        match self.max_features:
            case "sqrt":
                return max(1, math.isqrt(n_columns))
            case "log2":
                return max(1, int(math.log2(n_columns)))
            case float(share):
                return max(1, int(share * n_columns + 1e-9))
        return int(self.max_features)

    def most_leaves(self, n_rows: int) -> int:
        by_depth = 2 ** min(self.max_depth or 31, 31)
        return max(1, min(self.max_leaves or by_depth, by_depth, n_rows // self.min_samples_leaf))

    def with_rounds(self, n_rounds: int, step: float = 1.0) -> Self:
        """For exactly so many rounds, with steps that are `step` times as long."""
        rate = self.learning_rate * step
        return replace(
            self, n_estimators=n_rounds, learning_rate=rate, n_iter_no_change=None, patience_share=0.0
        )

    def describe(self) -> dict[str, Any]:
        """The parameters that are in effect, by their public names."""
        described = {name: value for name, value in asdict(self).items() if name in Params.model_fields}
        for name in other_levels(self.loss):
            del described[name]
        if self.n_iter_no_change is None:
            del described["tol"]
        return described


class Plan(NamedTuple):
    """What a fit runs: each member on each fold. A named preset is one member on one."""

    members: list[BoosterConfig]
    n_parts: int = 1
    n_folds: int = 1  # How many of the parts get a turn at being held out.
    refits: bool = False  # The folds only choose and measure, and the model is fitted on all rows.
    finer: int = 1  # That model takes so many shorter steps for each one that the folds took.
    n_seeds: int = 1  # It is the mean of so many fits, each with derived columns of its own.
    abreast: int = 1  # Members that are boosted side by side. The others wait their turn.

    @property
    def turns(self) -> list[list[BoosterConfig]]:
        return [self.members[at : at + self.abreast] for at in range(0, len(self.members), self.abreast)]


def plan_of(data: Dataset, params: Params, has_validation: bool) -> Plan:
    """The plan of a named preset."""
    config = _defaults(preset_of(params), params, len(data))
    if params.n_iter_no_change:
        config = replace(config, validation_fraction=0.1)
    return Plan([overlay(config, params, data, has_validation)])


def preset_of(params: Params) -> str:
    return params.preset or ("auto" if params.model_fields_set <= _DESCRIBE_THE_PROBLEM else "classic")


def holds_out(params: Params) -> bool:
    """Whether a fit sets some of its own rows aside."""
    return preset_of(params) in BLENDS or bool(params.validation_fraction or params.n_iter_no_change)


def why_classic(params: Params) -> list[str]:
    """A warning, if tuning has taken a request away from `auto`."""
    if params.preset or preset_of(params) == "auto":
        return []
    tuned = ", ".join(
        f"`{name}`" for name in sorted(params.model_fields_set - _DESCRIBE_THE_PROBLEM - {"preset"})
    )
    return [
        f"Giving {tuned} chose the preset `classic`, which is usually less accurate than `auto`. "
        "Set `preset` to `auto` to tune that instead, or to `classic` to confirm the choice."
    ]


def _defaults(preset: str, params: Params, n_rows: int) -> BoosterConfig:
    if preset == "classic":
        return BoosterConfig(max_bins=None if n_rows <= EXACT_ROWS else 255)
    newton = BoosterConfig(newton_gain=True)
    if preset == "leafwise":
        leaf = max(1, min(20, n_rows // 10))
        return replace(
            newton,
            max_depth=None,
            max_leaves=31,
            min_samples_leaf=leaf,
            min_child_weight=1e-3,
            category_l2=10.0,
        )
    if preset == "depthwise":
        return replace(
            newton,
            growth="by_level",
            learning_rate=0.3,
            max_depth=6,
            reg_lambda=1.0,
            min_child_weight=1.0,
            softmax_damping=2.0,
        )
    rounds = params.n_estimators or 1000
    rate = round(min(0.3, max(0.02, 0.045 * (n_rows / 10_000) ** 0.25) * (1000 / rounds) ** 0.75), 4)
    return replace(
        newton,
        growth="symmetric",
        n_estimators=rounds,
        learning_rate=rate,
        max_depth=6,
        reg_lambda=3.0,
        direct_levels=16,
    )


def overlay(config: BoosterConfig, params: Params, data: Dataset, has_validation: bool) -> BoosterConfig:
    """The configuration with what the user gave in place of the defaults."""
    given = {name: value for name, value in params.given().items() if hasattr(config, name)}
    given["loss"] = params.loss_for(data.n_classes).name
    if given.get("max_leaves"):
        given.setdefault("max_depth", None)
    if has_validation:
        given["validation_fraction"] = None
    config = replace(config, **given)
    _check(config, params, data)
    return config


def _check(config: BoosterConfig, params: Params, data: Dataset) -> None:
    if data.monotone is not None and data.monotone.any() and data.n_classes > 2:
        raise InvalidParams(
            f"`monotone_constraints` needs regression or two classes: {data.n_classes} classes have no order."
        )
    if config.features_per_split(data.n_columns) > data.n_columns:
        raise InvalidParams(
            f"`max_features` is {config.max_features}, but there are only {data.n_columns} features."
        )
    if params.tol is not None and config.n_iter_no_change is None:
        raise InvalidParams("`tol` only applies with early stopping; set `n_iter_no_change` too.")
    if config.growth == "symmetric" and (fault := why_not_symmetric(params)):
        raise InvalidParams(fault)
    n_trees = config.n_boosters * config.n_estimators * data.n_outputs
    if (n_nodes := n_trees * (2 * config.most_leaves(len(data)) - 1)) > MAX_NODES:
        raise InvalidParams(
            f"These trees could reach {n_nodes:,} nodes, past the limit of {MAX_NODES:,}; "
            "lower `n_estimators`, `max_depth` or `max_leaves`."
        )


def why_not_symmetric(params: Params) -> str | None:
    """What the user gave that symmetric trees cannot honour."""
    if params.max_leaves:
        return "`max_leaves` does not apply to symmetric trees; use `max_depth`."
    if not 0 < (params.given().get("max_depth", 1) or 0) <= MAX_SYMMETRIC_DEPTH:
        return f"Symmetric trees need a `max_depth` of at most {MAX_SYMMETRIC_DEPTH}."
    return "Symmetric trees take at most 255 `max_bins`." if (params.max_bins or 0) > 255 else None
