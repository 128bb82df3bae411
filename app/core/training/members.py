"""Boosting several kinds of tree on several folds, side by side."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..dataset import Dataset
from ..ensemble import Ensemble
from ..jit.threads import parallel_map
from .binned_fold import BinnedFold, bin_data, bin_for_each
from .booster import Booster
from .presets import BoosterConfig
from .results import OnProgress, Progress
from .splits import Fold
from .stopping import Stopping, served_round

_STRIDE = 10  # Rounds that a booster runs in one go, while its memory is in the cache.
_CELLS_FOR_A_THREAD = 4000  # Rows × features. With fewer, sharing a tree costs more than it saves.
_FAIR_CHANCE, _WELL_BEHIND = 50, 1.04  # Rounds, and a ratio of losses.


class Member:
    """One kind of tree, with a booster on each fold. They stop together, by their mean validation loss."""

    def __init__(
        self, config: BoosterConfig, binned_folds: Sequence[BinnedFold], number: int, threads: int
    ) -> None:
        self.config = config
        seeds = (
            config.random_state + number * len(binned_folds) + np.arange(len(binned_folds), dtype=np.uint64)
        )
        self.boosters = [
            Booster(binned, replace(config, random_state=int(seed)), threads)
            for binned, seed in zip(binned_folds, seeds, strict=True)
        ]
        self.train_loss: list[float] = []
        self.validation_loss: list[float] = []
        self.models: list[Ensemble] = []  # One for each fold, once it has finished.
        self._curves = [booster.validation_loss for booster in self.boosters]
        self._stopping = Stopping(config)

    @property
    def n_rounds(self) -> int:
        return len(self.train_loss) - 1

    def is_done(self) -> bool:
        """Take in the rounds that all the boosters have finished, and judge them."""
        new = slice(len(self.train_loss), min(booster.n_rounds for booster in self.boosters) + 1)
        for curve, parts in (
            (self.train_loss, [booster.train_loss[new] for booster in self.boosters]),
            (self.validation_loss, [booster.validation_loss[new] for booster in self.boosters]),
        ):
            curve += [sum(losses) / len(losses) for losses in zip(*parts, strict=True)]
        return self._stopping.is_due(self.n_rounds, self.validation_loss)

    def lags(self, best: float) -> bool:
        """Whether even repeating the gain of its last half would leave it well behind the best loss."""
        curve = self.validation_loss
        may_stop = self.config.patience_share and len(curve) > _FAIR_CHANCE
        return bool(may_stop and 2 * curve[-1] - curve[len(curve) // 2] > _WELL_BEHIND * best)

    def finish(self) -> None:
        """Keep the trees, and let the boosters' working memory go."""
        self.models, self.boosters = [booster.ensemble(self.n_rounds) for booster in self.boosters], []

    def best_round(self, without_fold: int | None = None) -> int:
        curves = [own[: self.n_rounds + 1] for fold, own in enumerate(self._curves) if fold != without_fold]
        return served_round(self.config, self.n_rounds, np.mean(curves, axis=0))


def make_members(
    configs: list[BoosterConfig], data: Dataset, n_seen: int, folds: list[Fold], threads: int
) -> list[Member]:
    """Threads share out the boosters first. Those left over help with each tree."""
    shared, n_boosters = configs[0], len(configs) * len(folds)
    bins = bin_data(data, n_seen, shared, threads)
    each = max(1, min(threads // n_boosters, data.X.size // _CELLS_FOR_A_THREAD))

    def bin_one(index: int, _: int) -> list[BinnedFold]:
        first = replace(shared, random_state=shared.random_state + index)
        return bin_for_each(data, bins, folds[index], [first, *configs[1:]], max(1, threads // len(folds)))

    by_member = zip(*parallel_map(bin_one, len(folds), threads, 1), strict=True)
    return [Member(configs[number], binned, number, each) for number, binned in enumerate(by_member)]


def run(
    members: list[Member],
    deadline: float,
    threads: int,
    progress: OnProgress | None,
    rivals: Sequence[Member] = (),
) -> bool:
    """Boost until every member is done, or the deadline. Returns whether all were done.

    A member that lags behind the others, or behind finished `rivals`, stops early.
    """
    active, reported = members, 0
    stride = _STRIDE if len(members) * len(members[0].boosters) > 1 else 1
    while active:
        boosters = [booster for member in active for booster in member.boosters]

        def advance(index: int, _: int, boosters: list[Booster] = boosters) -> None:
            booster = boosters[index]
            for _ in range(min(stride, booster.config.n_estimators - booster.n_rounds)):
                if not booster.n_rounds or time.monotonic() < deadline:
                    booster.boost()

        parallel_map(advance, len(boosters), threads, 1)
        active = [member for member in active if not member.is_done()]
        if len(members) > 1 or rivals:
            best = min(min(member.validation_loss, default=np.inf) for member in (*members, *rivals))
            active = [member for member in active if not member.lags(best)]
        while progress and reported < max(member.n_rounds for member in members):
            reported += 1
            progress(_progress(members, reported))
        if time.monotonic() >= deadline:
            break
    for member in members:
        member.finish()
    return not active


def _progress(members: list[Member], round_: int) -> Progress:
    """The losses of the member that leads."""
    at = {member: min(round_, member.n_rounds) for member in members}
    leader = min(members, key=lambda member: (member.validation_loss or member.train_loss)[at[member]])
    held_out = leader.validation_loss[at[leader]] if leader.validation_loss else None
    most = max(member.config.n_estimators for member in members)
    return Progress(round_, most, leader.train_loss[at[leader]], held_out)
