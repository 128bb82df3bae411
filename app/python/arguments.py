"""The estimators' keywords: every parameter and option of a fit. The docs of the service define them.

They are written out, so that editors and scikit-learn see them. A test keeps them complete.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ..core.params import Preset
from ..tables.dates import DateOrder

Column = str | int  # A name, or a position.
Columns = Column | Sequence[Column]
Limit = int | Literal["preset"] | None  # None is no limit, as in scikit-learn.


@dataclass(kw_only=True, repr=False, eq=False)
class Arguments:
    preset: Preset | None = None
    loss: str | None = None
    n_estimators: int | None = None
    learning_rate: float | None = None
    max_depth: Limit = "preset"
    max_leaves: Limit = "preset"
    min_samples_split: int | None = None
    min_samples_leaf: int | None = None
    min_child_weight: float | None = None
    subsample: float | None = None
    max_features: float | Literal["sqrt", "log2"] | None = None
    max_bins: int | None = None
    reg_lambda: float | None = None
    reg_alpha: float | None = None
    min_split_gain: float | None = None
    monotone_constraints: Sequence[int] | Mapping[str, int] | None = None
    validation_fraction: float | None = None
    n_iter_no_change: int | None = None
    tol: float | None = None
    time_budget: float | None = None
    random_state: int | None = None

    target: Column | None = None
    weight: Column | None = None
    time: Column | None = None
    group: Column | None = None
    split: Literal["random"] | None = None
    drop: Columns | None = None
    categorical: Columns | None = None
    numeric: Columns | None = None
    text: Columns | None = None
    feature_names: Sequence[str] | None = None
    missing: str | float | Sequence[str | float] | None = None
    decimal: Literal["point", "comma"] | None = None
    date_order: DateOrder | None = None
    metadata: Mapping[str, Any] | None = None

    n_jobs: int | None = None
