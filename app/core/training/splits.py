"""Choosing the rows to hold out: a class for each kind of split."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from ..dataset import Dataset
from ..dtypes import Flags, Ints


class Fold(NamedTuple):
    is_held: Flags

    @property
    def train(self) -> Ints:
        return np.flatnonzero(~self.is_held)

    @property
    def held(self) -> Ints:
        return np.flatnonzero(self.is_held)

    @property
    def rows(self) -> Ints:
        """The training rows, and then the held ones."""
        return np.argsort(self.is_held, kind="stable")


def _stratified_order(data: Dataset, seed: int, run: int) -> Ints:
    """Rows by target, ties in random order. For regression, each `run` of neighbours is shuffled too."""
    random = np.random.default_rng(seed)
    order = random.permutation(len(data))
    order = order[
        np.argsort(data.y[order].astype(np.uint16) if data.n_classes else data.y[order], kind="stable")
    ]
    if not data.n_classes:
        runs = order[: len(order) // run * run].reshape(-1, run)
        random.permuted(runs, axis=1, out=runs)
    return order


class Split(ABC):
    """A way to choose held-out rows that stand for the rows which the model will be asked about."""

    kind: ClassVar[str]

    @abstractmethod
    def folds(self, data: Dataset, k: int, seed: int) -> list[Fold]:
        """Folds for cross-validation, each holding out about a k-th of the rows."""

    @abstractmethod
    def hold_out(self, data: Dataset, share: float, seed: int) -> Fold:
        """One fold that holds out about `share` of the rows, and at least one if that can be."""


class RandomSplit(Split):
    """For independent rows. Stratified by class, or by the rank of the target."""

    kind = "random"

    def folds(self, data: Dataset, k: int, seed: int) -> list[Fold]:
        numbers = np.empty(len(data), np.int64)
        numbers[_stratified_order(data, seed, k)] = np.arange(len(data)) % k
        return [Fold(numbers == number) for number in range(k)]

    def hold_out(self, data: Dataset, share: float, seed: int) -> Fold:
        """Every class stays in training."""
        order = _stratified_order(data, seed, max(2, round(min(len(data), 1 / share))))
        can_go = np.diff(data.y[order], prepend=-1) == 0 if data.n_classes else np.arange(len(data)) > 0
        candidates = order[can_go]
        wanted = min(len(candidates), max(1, round(share * len(data))))
        held = np.zeros(len(data), np.bool_)
        held[candidates[(2 * np.arange(wanted) + 1) * len(candidates) // max(1, 2 * wanted)]] = True
        return Fold(held)


@dataclass(frozen=True)
class GivenSplit(Split):
    """The user's own validation rows, which follow the `n_train` training rows."""

    kind = "given"
    n_train: int

    def folds(self, data: Dataset, k: int, seed: int) -> list[Fold]:
        return [Fold(np.arange(len(data)) >= self.n_train)]

    def hold_out(self, data: Dataset, share: float, seed: int) -> Fold:
        return self.folds(data, 1, seed)[0]
