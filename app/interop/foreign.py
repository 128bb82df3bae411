"""`Forest`, the common form in which the LightGBM and XGBoost readers return a model, and its limits."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..core.dtypes import Flags, Floats, Ints
from ..core.losses import LOSSES, LogLoss, SquaredError
from ..core.losses.base import LARGEST_TARGET
from ..errors import InvalidModel
from ..modeling.tasks.classification import MAX_CLASSES
from ..tables.table import MAX_COLUMNS

MAX_FILE_BYTES = 2**29
MAX_TREES = 500_000
MAX_DEPTH = 2**12
MAX_MEMBERS = 2**26  # Over all categorical splits: the categories listed, and the words of their bit sets.


class Damaged(ValueError):
    """The file breaks its own format. The message completes "the file is damaged: ..."."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise Damaged(message)


def cannot_reproduce(what: str, advice: str = "Fit the data with boostd instead.") -> InvalidModel:
    return InvalidModel(f"boostd cannot reproduce {what}. {advice}")


def limit(count: int, most: int, things: str) -> None:
    if count > most:
        raise InvalidModel(f"The model has {count:,} {things}; boostd imports at most {most:,}.")


def limit_shape(n_columns: int, n_outputs: int) -> None:
    limit(n_columns, MAX_COLUMNS, "features")
    limit(n_outputs, MAX_CLASSES, "classes")


def owners_of(sizes: Ints) -> Ints:
    """The group of each item, for consecutive groups of these sizes: [2, 1] gives [0, 0, 1]."""
    return np.repeat(np.arange(len(sizes)), sizes)


@dataclass(frozen=True)
class Splits:
    """The splits of all trees, tree after tree, parents before their children."""

    counts: Ints  # (trees,)
    children: Ints  # (splits, 2): left and right, as a split's index or as ~ a leaf's index.
    column: Ints
    threshold: Floats  # x <= threshold goes left, unless the split is categorical.
    categorical: Flags
    missing_left: Flags
    unseen_left: Flags
    gain: Floats
    cover: Floats
    members: Ints  # (pairs, 2): a categorical split, and one of the library's codes that it sends left.


@dataclass(frozen=True)
class Leaves:
    """The leaves of all trees, tree after tree: one more in each than it has splits."""

    value: Floats
    cover: Floats


@dataclass(frozen=True)
class Column:
    name: str | None
    categories: Sequence[Any] | None = None  # As the library saved them, in the order of its codes.
    codes: Sequence[int] | None = None  # For a categorical column without such a list: codes known to occur.
    zero_is_missing: bool = False
    missing: tuple[str, ...] = ()  # Numbers that stand for a missing value, such as -999.


@dataclass(frozen=True)
class Objective:
    name: str  # The library's.
    loss: str  # Ours, with the same link.
    same_loss: bool = True
    level: float | None = None  # The quantile, or Tweedie's power.

    @property
    def params(self) -> dict[str, Any]:
        """What a refit needs in order to minimise the same loss."""
        kind = LOSSES[self.loss]
        if not self.same_loss or kind in (SquaredError, LogLoss):
            return {}
        return {"loss": self.loss} | ({kind.level_name: self.level} if kind.level_name else {})

    @classmethod
    def of_tweedie(cls, name: str, power: float) -> "Objective":
        """Both libraries allow a power of 1, which is Poisson's."""
        return cls(name, "poisson") if power == 1 else cls(name, "tweedie", level=power)


@dataclass(frozen=True)
class Forest:
    library: str
    objective: Objective
    columns: list[Column]
    base: Floats  # (outputs,), on the raw scale.
    splits: Splits
    leaves: Leaves
    tree_outputs: Ints
    tree_scales: Floats  # What each tree's leaves are multiplied by.
    round_starts: Ints
    warnings: list[str] = field(default_factory=list)
    labels: Sequence[Any] | None = None  # A classifier's, where the file has them.

    def __post_init__(self) -> None:
        splits, (split, code) = self.splits, self.splits.members.T
        require(
            ((splits.column >= 0) & (splits.column < len(self.columns))).all(), "a split names no feature"
        )
        require(splits.categorical[split].all() and (code >= 0).all(), "its category sets are not valid")
        largest = np.abs(self.leaves.value).max() * np.abs(self.tree_scales).max()
        require(largest <= LARGEST_TARGET, "a leaf's value is too large, or not a number")
