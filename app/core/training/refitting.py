"""Fitting on all the rows, once held-out ones have chosen the rounds and the shares."""

from dataclasses import replace
from math import ceil

import numpy as np

from ..dataset import Dataset
from .bagging import Bag
from .members import make_members, run
from .results import OnProgress
from .splits import Fold

_FURTHER = 1.1  # More rows, and shorter steps, bear a little more boosting than the folds did.
_LONG_RUN = 200  # Rounds. So many already average out most of their chance.


class Refit:
    def __init__(self, bag: Bag, finer: int, n_seeds: int) -> None:
        """Each step that the folds took becomes up to `finer` shorter ones."""
        self._bag, self._used, self._n_seeds = bag, np.flatnonzero(bag.shares).tolist(), n_seeds
        # Every member as it would be served, whether it has a share or not.
        self.configs, self.rounds = [member.config for member in bag.members], bag.rounds.copy()
        for index, config in enumerate(self.configs if finer > 1 else ()):
            own = finer if bag.rounds[index] <= _LONG_RUN else 2
            self.rounds[index] = ceil(bag.rounds[index] * own * _FURTHER)
            most, rate = ceil(config.n_estimators * finer * _FURTHER), round(config.learning_rate / own, 4)
            self.configs[index] = replace(config, n_estimators=most, learning_rate=rate)

    @property
    def cost(self) -> float:
        """As a share of the boosting on the folds."""
        bag = self._bag
        spent = sum(member.n_rounds for member in bag.members) * sum(len(fold.train) for fold in bag.folds)
        rounds = self._n_seeds * sum(self.rounds[index] for index in self._used)
        return rounds * len(bag.folds[0].is_held) / spent

    def run(self, data: Dataset, n_seen: int, threads: int, progress: OnProgress | None) -> Bag:
        folds = [Fold(np.zeros(len(data), np.bool_))] * self._n_seeds
        configs = [self.configs[index].with_rounds(self.rounds[index]) for index in self._used]
        members = make_members(configs, data, n_seen, folds, threads)
        run(members, np.inf, threads, progress)
        return Bag(members, data, folds, threads, self._bag.shares[self._used])
