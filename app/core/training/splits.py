"""Choosing rows to hold out, stratified by class or by the rank of the target."""

from typing import NamedTuple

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


def hold_out(data: Dataset, share: float, seed: int) -> Fold:
    """Hold out about `share` of the rows, and at least one if that can be. Every class stays in training."""
    order = _stratified_order(data, seed, max(2, round(min(len(data), 1 / share))))
    can_go = np.diff(data.y[order], prepend=-1) == 0 if data.n_classes else np.arange(len(data)) > 0
    candidates = order[can_go]
    wanted = min(len(candidates), max(1, round(share * len(data))))
    held = np.zeros(len(data), np.bool_)
    held[candidates[(2 * np.arange(wanted) + 1) * len(candidates) // max(1, 2 * wanted)]] = True
    return Fold(held)


def k_folds(data: Dataset, k: int, seed: int) -> list[Fold]:
    """Folds that hold out each row once."""
    numbers = np.empty(len(data), np.int64)
    numbers[_stratified_order(data, seed, k)] = np.arange(len(data)) % k
    return [Fold(numbers == number) for number in range(k)]
