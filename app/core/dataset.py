"""Training data as the core takes it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from .dtypes import Flags, Floats, Indices, Ints
from .features.derived import Derived, Expander
from .features.text import Vocabulary
from .inputs import ColumnMatrix, Texts, take_texts
from .losses import Loss


def outputs_for(n_classes: int) -> int:
    """Raw scores for each row: one for regression and two classes, otherwise one a class."""
    return n_classes if n_classes > 2 else 1


@dataclass(frozen=True, eq=False)
class Dataset:
    # (rows, columns), in either order. NaN is missing; categorical columns hold level codes. For a large
    # table it may be a `ColumnMatrix`, so index it, and do no arithmetic on the whole of it.
    X: Floats
    y: Floats  # The target, or class indices.
    n_classes: int = 0  # 0 for regression.
    weight: Floats | None = None  # All above 0.
    levels: Ints | None = None  # For each column, its number of categories; 0 for a numeric one.
    monotone: Ints | None = None  # For each column, -1, 0 or 1.
    derived: tuple[Derived, ...] = ()  # More columns to learn from, which need no target.
    texts: Texts = field(default_factory=dict)
    # A number for each row, equal for copies and for the rows of one group. They stay in one fold, and
    # nothing that is learnt from the target may give a row what it took from another of the same number.
    # In a ranking, these are the queries.
    groups: Ints | None = None
    unused: tuple[int, ...] = ()  # Columns that the trees must not split on. They may still be sources.
    # Dates, an exposure, and what `expanded` has worked out. No further column is derived from these.
    uncombined: tuple[int, ...] = ()
    trend: int | None = None  # A column of dates, along which boosting starts from a straight line.
    exposure: int | None = None  # A column, above 0, that the expected target is proportional to.

    def __len__(self) -> int:
        return len(self.y)

    @property
    def n_columns(self) -> int:
        return int(self.X.shape[1])

    @property
    def n_outputs(self) -> int:
        return outputs_for(self.n_classes)

    @property
    def column_levels(self) -> Ints:
        return np.zeros(self.n_columns, np.int64) if self.levels is None else np.asarray(self.levels)

    @property
    def combinable(self) -> Flags:
        """The columns that may be combined with others. That would undo a monotone constraint."""
        flags = np.ones(self.n_columns, np.bool_) if self.monotone is None else self.monotone == 0
        special = (*self.uncombined, *self.texts, self.trend, self.exposure)
        flags[[column for column in special if column is not None]] = False
        return flags

    @cached_property
    def vocabularies(self) -> dict[int, Vocabulary]:
        return {column: Vocabulary.of(own, self.n_outputs) for column, own in self.texts.items()}

    def weight_of(self, rows: Indices) -> Floats | None:
        return None if self.weight is None else self.weight[rows]

    def groups_of(self, rows: Indices) -> Ints | None:
        return None if self.groups is None else self.groups[rows]

    def offset_of(self, rows: Indices) -> Floats | float:
        """What the exposure adds to these rows' raw scores (rows, 1)."""
        return 0.0 if self.exposure is None else np.log(self.X[rows, self.exposure])[:, None]

    def as_rates(self, loss: Loss) -> Self:
        """The same problem per unit of exposure, for whatever learns from the target without an offset."""
        if self.exposure is None:
            return self
        y, weight = loss.per_exposure(
            self.y, self.dense_weight(np.arange(len(self))), self.X[:, self.exposure]
        )
        uncombined = (*self.uncombined, self.exposure)
        return replace(self, y=y, weight=weight / weight.mean(), exposure=None, uncombined=uncombined)

    def dense_weight(self, rows: Indices) -> Floats:
        return np.ones(len(rows)) if self.weight is None else self.weight[rows]

    def normalised(self) -> Self:
        """In float64, with weights of mean 1 so that penalties keep their meaning, or none if all equal."""
        weight = self.weight
        if weight is not None:
            weight = np.maximum(weight / weight.max(), 1e-100)
            weight = None if weight.min() == 1 else weight / weight.mean()
        X = self.X if isinstance(self.X, ColumnMatrix) else np.asarray(self.X, np.float64)
        return replace(self, X=X, y=np.asarray(self.y, np.float64), weight=weight)

    def expanded(self) -> Self:
        """With the derived columns worked out, as ordinary numeric ones after the others."""
        if not self.derived and not self.unused:
            return self
        expander = Expander(self.n_columns, self.derived)
        X, added = expander.copy(self.X, self.texts, "F"), (0, expander.n_features - self.n_columns)
        X[:, list(self.unused)] = 0
        levels = np.pad(self.column_levels, added)
        monotone = None if self.monotone is None else np.pad(self.monotone, added)
        sources = (column for each in self.derived for column in each.columns)
        uncombined = (*self.uncombined, *sources, *range(self.n_columns, expander.n_features))
        return replace(
            self, X=X, levels=levels, monotone=monotone, derived=(), unused=(), uncombined=uncombined
        )

    def take(self, rows: Indices) -> Self:
        return replace(
            self,
            X=self.X[rows],
            y=self.y[rows],
            weight=self.weight_of(rows),
            texts=take_texts(self.texts, rows),
            groups=self.groups_of(rows),
        )

    def followed_by(self, other: Self) -> Self:
        weights = [np.ones(len(part)) if part.weight is None else part.weight for part in (self, other)]
        weight = None if self.weight is None and other.weight is None else np.concatenate(weights)
        texts = {column: own.followed_by(other.texts[column]) for column, own in self.texts.items()}
        groups = self.groups
        if groups is not None:
            others = np.arange(len(other)) if other.groups is None else other.groups
            groups = np.append(groups, groups.max() + 1 + others)
        return replace(
            self,
            X=np.concatenate([self.X, other.X]),
            y=np.concatenate([self.y, other.y]),
            weight=weight,
            texts=texts,
            groups=groups,
        )
