"""Choosing the rows to hold out: a class for each kind of split.

Every kind keeps the rows of one of `Dataset.groups` on one side of each fold.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from ..dataset import Dataset
from ..dtypes import Flags, Floats, Indices, Ints

FORWARD_FOLDS = 3
_FORWARD_SHARE = 0.375  # Of the rows: the latest, which forward folds share among them.
_BLOCKS, _TIME_BLOCKS = 100, 12
_SHARED_WITH_HELD = 3  # Of the groups that lie across a cut in time, one in so many is held out.


class Fold(NamedTuple):
    is_held: Flags
    is_unused: Flags | None = None  # Rows on neither side, such as those that follow the held ones in time.

    @property
    def train(self) -> Ints:
        return np.flatnonzero(~(self.is_held if self.is_unused is None else self.is_held | self.is_unused))

    @property
    def held(self) -> Ints:
        return np.flatnonzero(self.is_held)

    @property
    def rows(self) -> Ints:
        """The training rows, and then the held ones."""
        return np.concatenate([self.train, self.held])


class Split(ABC):
    """A way to choose held-out rows that stand for the rows which the model will be asked about."""

    kind: ClassVar[str]
    # Whether the model is still trained on random folds, and these folds only say how good it is.
    only_measures: ClassVar[bool] = False

    @abstractmethod
    def folds(self, data: Dataset, k: int, seed: int) -> list[Fold]:
        """Folds for cross-validation: k of them, or as many as the rows allow."""

    @abstractmethod
    def hold_out(self, data: Dataset, share: float, seed: int) -> Fold:
        """One fold that holds out about `share` of the rows, and at least one if that can be."""

    def blocks(self, data: Dataset, rows: Indices) -> Ints:
        """A number for each of these rows, such that rows of different numbers are independent evidence."""
        return _dealt(rows if data.groups is None else data.groups[rows])

    def take(self, rows: Indices) -> Self:
        """The same split, for these rows of its data set."""
        return self


class RandomSplit(Split):
    """For independent rows, or groups. Stratified by class, or by the rank of the target."""

    kind = "random"

    def folds(self, data: Dataset, k: int, seed: int) -> list[Fold]:
        y, unit_of = _units(data)
        numbers = np.empty(len(y), np.int64)
        numbers[_stratified_order(y, data.n_classes, seed, k)] = np.arange(len(y)) % k
        return [Fold(numbers[unit_of] == number) for number in range(min(k, len(y)))]

    def hold_out(self, data: Dataset, share: float, seed: int) -> Fold:
        """Every class stays in training."""
        y, unit_of = _units(data)
        order = _stratified_order(y, data.n_classes, seed, max(2, round(min(len(y), 1 / share))))
        can_go = np.diff(y[order], prepend=-1) == 0 if data.n_classes else np.arange(len(y)) > 0
        candidates = order[can_go]
        wanted = min(len(candidates), max(1, round(share * len(y))))
        held = np.zeros(len(y), np.bool_)
        held[candidates[(2 * np.arange(wanted) + 1) * len(candidates) // max(1, 2 * wanted)]] = True
        return Fold(held[unit_of])


class GroupSplit(RandomSplit):
    """For a model that will be asked about new groups."""

    kind = "group"


@dataclass(frozen=True, eq=False)
class SubjectSplit(GroupSplit):
    """For repeated subjects that may return: the model learns them, but is measured on new ones."""

    only_measures = True
    subjects: Ints

    def folds(self, data: Dataset, k: int, seed: int) -> list[Fold]:
        return super().folds(replace(data, groups=self.subjects), k, seed)

    def hold_out(self, data: Dataset, share: float, seed: int) -> Fold:
        return super().hold_out(replace(data, groups=self.subjects), share, seed)

    def blocks(self, data: Dataset, rows: Indices) -> Ints:
        return _dealt(self.subjects[rows])

    def take(self, rows: Indices) -> Self:
        return replace(self, subjects=self.subjects[rows])


@dataclass(frozen=True, eq=False)
class TimeSplit(Split):
    """Forward folds: each holds out one late period, and trains on what came before it.

    Rows of one time stay together, and rows without a time are in no fold.
    """

    kind, only_measures = "time", True
    time: Floats
    is_stated: bool = False  # By the user. Then a single hold-out also decides when boosting stops.

    def folds(self, data: Dataset, k: int, seed: int) -> list[Fold]:
        return self._periods(data, np.linspace(1 - _FORWARD_SHARE, 1, k + 1)[:-1], seed)

    def hold_out(self, data: Dataset, share: float, seed: int) -> Fold:
        folds = self._periods(data, np.array([1 - share]), seed)
        return folds[0] if folds else Fold(np.zeros(len(data), np.bool_))

    def blocks(self, data: Dataset, rows: Indices) -> Ints:
        """Runs of time, since neighbours share their luck. Too few times leave only the rows to count."""
        time = self.time[rows]
        runs = np.searchsorted(np.sort(time), time) * _TIME_BLOCKS // len(rows)
        return runs if len(np.unique(runs)) > FORWARD_FOLDS else super().blocks(data, rows)

    def take(self, rows: Indices) -> Self:
        return replace(self, time=self.time[rows])

    def _periods(self, data: Dataset, shares: Floats, seed: int) -> list[Fold]:
        """A fold for each period. They start once these shares of the rows have passed."""
        ordered = np.sort(self.time[~np.isnan(self.time)])
        changes = np.flatnonzero(ordered[1:] > ordered[:-1]) + 1
        if not len(changes):
            return []
        starts = np.unique([ordered[changes[np.abs(changes - s * len(ordered)).argmin()]] for s in shares])
        period = np.where(np.isnan(self.time), -1, np.searchsorted(starts, self.time, "right"))
        folds = []
        for number in range(1, len(starts) + 1):
            is_train, is_held = (period >= 0) & (period < number), period == number
            if data.groups is not None:
                is_train, is_held = _parted(data.groups, is_train, is_held, seed + number)
            if is_train.any() and is_held.any():
                folds.append(Fold(is_held, ~(is_train | is_held)))
        return folds


@dataclass(frozen=True)
class GivenSplit(Split):
    """The user's own validation rows, which follow the `n_train` training rows."""

    kind = "given"
    n_train: int

    def folds(self, data: Dataset, k: int, seed: int) -> list[Fold]:
        return [Fold(np.arange(len(data)) >= self.n_train)]

    def hold_out(self, data: Dataset, share: float, seed: int) -> Fold:
        return self.folds(data, 1, seed)[0]


def _units(data: Dataset) -> tuple[Floats, Indices | slice]:
    """The target of each row or, where there are groups, of each one's first row; and each row's unit."""
    if data.groups is None:
        return data.y, slice(None)
    _, first, unit_of = np.unique(data.groups, return_index=True, return_inverse=True)
    return data.y[first], unit_of


def _stratified_order(y: Floats, n_classes: int, seed: int, run: int) -> Ints:
    """Rows by target, ties in random order. For regression, each `run` of neighbours is shuffled too."""
    random = np.random.default_rng(seed)
    order = random.permutation(len(y))
    order = order[np.argsort(y[order].astype(np.uint16) if n_classes else y[order], kind="stable")]
    if not n_classes:
        runs = order[: len(order) // run * run].reshape(-1, run)
        random.permuted(runs, axis=1, out=runs)
    return order


def _dealt(units: Indices) -> Ints:
    return np.unique(units, return_inverse=True)[1] % _BLOCKS


def _parted(groups: Ints, is_train: Flags, is_held: Flags, seed: int) -> tuple[Flags, Flags]:
    """Leave each group that has rows on both sides with those of one side."""
    shared = np.random.default_rng(seed).permutation(np.intersect1d(groups[is_train], groups[is_held]))
    to_held, to_train = np.split(shared, [-(-len(shared) // _SHARED_WITH_HELD)])
    return is_train & ~np.isin(groups, to_held), is_held & ~np.isin(groups, to_train)
