"""Scoring a finished fit on folds other than those that it was trained on: later rows, or new subjects.

Each fold gets a likeness of the model: its members, in their shares, boosted as far in fewer and longer
steps. Nothing is stopped or blended on these folds, so they see what the served model will.
"""

from dataclasses import replace
from math import ceil
from typing import NamedTuple

import numpy as np

from ..dataset import Dataset
from ..evaluation.comparison import compare
from .bagging import Bag
from .members import make_members, run
from .presets import BoosterConfig
from .results import HeldOut
from .splits import Fold, Split, TimeSplit

_COST = 0.22  # Of the boosting that made the model.
_LONGEST_STEP, _FEWEST_ROUNDS = 0.4, 10
_SHORTER = (0.5, 0.25, 0.125)  # Shares of the rounds, which may suit later rows better.
_RISK, _LEAST_GAIN = 0.05, 0.01


class Measured(NamedTuple):
    bag: Bag  # The model's, with fewer rounds if those were clearly better.
    held_out: HeldOut
    curve: list[float]


def measure(bag: Bag, data: Dataset, split: Split, folds: list[Fold], threads: int) -> Measured:
    used = np.flatnonzero(bag.shares).tolist()
    work = sum(bag.rounds[index] for index in used) * sum(len(fold.train) for fold in folds)
    spent = sum(member.n_rounds for member in bag.members) * sum(len(fold.train) for fold in bag.folds)
    configs = [_hastened(bag.members[i].config, bag.rounds[i], work / spent / _COST) for i in used]
    members = make_members(configs, data, len(data), folds, threads)
    run(members, np.inf, threads, None)
    likeness = Bag(members, data, folds, threads, bag.shares[used])
    held_out = HeldOut(data, split, folds, likeness.raw())

    if isinstance(split, TimeSplit) and bag.members[0].config.n_iter_no_change:
        loss, blocks = configs[0].loss_for(data.n_outputs), held_out.blocks
        trials = {share: replace(held_out, raw=likeness.shortened(share).raw()) for share in _SHORTER}
        gains = {share: compare(trial.scored(loss), held_out.raw, blocks) for share, trial in trials.items()}
        if clear := [share for share in _SHORTER if gains[share].is_clear(_RISK, _LEAST_GAIN)]:
            share = min(clear, key=lambda share: gains[share].loss)
            bag, likeness, held_out = bag.shortened(share), likeness.shortened(share), trials[share]

    return Measured(bag, held_out, likeness.validation_curve())


def _hastened(config: BoosterConfig, rounds: int, speed: float) -> BoosterConfig:
    """As far as `rounds` go, up to `speed` times as fast."""
    speed = max(1.0, min(speed, _LONGEST_STEP / config.learning_rate, rounds / _FEWEST_ROUNDS))
    fewer = ceil(rounds / speed)
    return config.with_rounds(fewer, rounds / fewer)
