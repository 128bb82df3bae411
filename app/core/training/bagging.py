"""Boosting several kinds of tree on several folds, side by side, and blending them by held-out loss."""

import time
from dataclasses import replace
from functools import cached_property
from math import ceil

import numpy as np

from ..dataset import Dataset
from ..dtypes import Floats, Ints
from ..ensemble import Ensemble
from ..jit.threads import parallel_map
from ..losses import Loss
from ..prediction.predictor import Predictor
from .assembly import blend
from .binned_fold import BinnedFold, bin_data, bin_fold
from .booster import Booster
from .correction import Correction
from .curves import loss_curve
from .presets import BoosterConfig
from .results import OnProgress, Progress
from .splits import Fold
from .stopping import Stopping, served_round

_STRIDE = 10  # Rounds that a booster runs in one go, while its memory is in the cache.
_CELLS_FOR_A_THREAD = 4000  # Rows × features. With fewer, sharing a tree costs more than it saves.
_SHARE_STEPS, _TRUSTED_ROWS = 8, 800
_FAIR_CHANCE, _WELL_BEHIND = 100, 1.05  # Rounds, and a ratio of losses.


class Member:
    """One kind of tree, with a booster on each fold. They stop together, by their mean validation loss."""

    def __init__(
        self, config: BoosterConfig, binned_folds: list[BinnedFold], number: int, threads: int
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

    def best_round(self, without_fold: int | None = None) -> int:
        curves = [
            b.validation_loss[: self.n_rounds + 1]
            for fold, b in enumerate(self.boosters)
            if fold != without_fold
        ]
        return served_round(self.config, self.n_rounds, np.mean(curves, axis=0))


def make_members(
    configs: list[BoosterConfig], data: Dataset, n_seen: int, folds: list[Fold], threads: int
) -> list[Member]:
    """Threads share out the boosters first. Those left over help with each tree."""
    shared = configs[0]
    bins = bin_data(data, n_seen, shared, threads)
    each = max(1, min(threads // shared.n_boosters, data.X.size // _CELLS_FOR_A_THREAD))

    def bin_one(index: int, _: int) -> BinnedFold:
        return bin_fold(
            data, bins, folds[index], replace(shared, random_state=shared.random_state + index), each
        )

    binned_folds = parallel_map(bin_one, len(folds), threads, 1)
    return [Member(config, binned_folds, number, each) for number, config in enumerate(configs)]


def run(members: list[Member], deadline: float, threads: int, progress: OnProgress | None) -> bool:
    """Boost until every member is done, or the deadline. Returns whether all were done."""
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
        if len(members) > 1:
            best = min(min(member.validation_loss, default=np.inf) for member in members)
            active = [member for member in active if not member.lags(best)]
        while progress and reported < max(member.n_rounds for member in members):
            reported += 1
            progress(_progress(members, reported))
        if time.monotonic() >= deadline:
            break
    return not active


def _progress(members: list[Member], round_: int) -> Progress:
    """The losses of the member that leads."""
    at = {member: min(round_, member.n_rounds) for member in members}
    leader = min(members, key=lambda member: (member.validation_loss or member.train_loss)[at[member]])
    held_out = leader.validation_loss[at[leader]] if leader.validation_loss else None
    return Progress(round_, leader.config.n_estimators, leader.train_loss[at[leader]], held_out)


class Bag:
    """The blend of finished members, and what the folds say of it."""

    def __init__(
        self,
        members: list[Member],
        data: Dataset,
        folds: list[Fold],
        threads: int,
        shares: Floats | None = None,
        rounds: list[int] | None = None,
    ) -> None:
        """The folds choose the shares and rounds that are not given."""
        self.members, self._data, self.folds, self._threads = members, data, folds, threads
        self._held = [data.take(fold.held) for fold in folds]
        self._loss = members[0].config.loss_for(data.n_outputs)
        self.rounds = rounds or [member.best_round() for member in members]
        self._parts = [
            [booster.ensemble(n) for booster in member.boosters]
            for member, n in zip(members, self.rounds, strict=True)
        ]
        self._raws = [[self._raw(part, fold) for fold, part in enumerate(parts)] for parts in self._parts]
        self.shares = self._choose_shares(list(range(len(folds)))) if shares is None else shares

    def shortened(self, share: float) -> "Bag":
        """With this share of each member's rounds."""
        rounds = [ceil(share * n) for n in self.rounds]
        return Bag(self.members, self._data, self.folds, self._threads, self.shares, rounds)

    def ensemble(self, rows: Ints | slice) -> Ensemble:
        """The blend of all the folds, corrected on these rows."""
        blended = self._blend(slice(None))
        return self._correction(blended, rows).to_ensemble(blended)

    def _correction(self, blended: Ensemble, rows: Ints | slice) -> Correction:
        return Correction.of(blended, self._data, rows, self.members[0].config, self._threads)

    @cached_property
    def _fold_models(self) -> list[tuple[Ensemble, Correction]]:
        """Each fold's own blend, and its correction on the rows that it was trained on."""
        blends = [self._blend(slice(n, n + 1)) for n in range(len(self.folds))]
        return [
            (own, self._correction(own, fold.train)) for own, fold in zip(blends, self.folds, strict=True)
        ]

    def _blend(self, folds: slice) -> Ensemble:
        chosen = [
            (part, share)
            for parts, share in zip(self._parts, self.shares, strict=True)
            if share
            for part in parts[folds]
        ]
        parts, shares = zip(*chosen, strict=True)
        return parts[0] if len(parts) == 1 else blend(parts, np.array(shares) / sum(shares))

    def raw(self) -> Floats:
        """Raw scores of each fold's held rows, at the served rounds and shares."""
        return self._corrected([np.tensordot(self.shares, own, 1) for own in zip(*self._raws, strict=True)])

    def held_out_raw(self) -> Floats:
        """Raw scores of each fold's held rows, at rounds and shares that the other folds chose.

        Scoring the very rows that chose them would flatter: pure noise would show skill.
        """
        raws = []
        for fold in range(len(self._held)):
            others = [other for other in range(len(self._held)) if other != fold]
            raw = np.zeros_like(self._raws[0][fold])
            for index, share in enumerate(self._choose_shares(others) if others else self.shares):
                member, own = self.members[index], self._raws[index][fold]
                if share and others and member.best_round(fold) != self.rounds[index]:
                    own = self._raw(member.boosters[fold].ensemble(member.best_round(fold)), fold)
                raw += share * own
            raws.append(raw)
        return self._corrected(raws)

    def _corrected(self, raws: list[Floats]) -> Floats:
        return np.concatenate(
            [own.to_raw(raw) for (_, own), raw in zip(self._fold_models, raws, strict=True)]
        )

    def validation_curve(self) -> list[float]:
        if len(self.members) == len(self._held) == 1 and self._fold_models[0][1] == Correction():
            return self.members[0].validation_loss[: self.rounds[0] + 1]
        parts = [
            (correction.to_ensemble(own), fold.held)
            for (own, correction), fold in zip(self._fold_models, self.folds, strict=True)
        ]
        return loss_curve(parts, self._data, self._threads)

    def _raw(self, ensemble: Ensemble, fold: int) -> Floats:
        if not len(self._held[fold]):
            return np.zeros((0, ensemble.n_outputs))
        return Predictor(ensemble).raw(self._held[fold].X, self._threads, self._held[fold].texts)

    def _choose_shares(self, folds: list[int]) -> Floats:
        if len(self.members) == 1 or not len(self._held[0]):
            return np.full(len(self.members), 1 / len(self.members))
        data, rows = self._data, np.concatenate([self.folds[fold].held for fold in folds])
        raws = [np.concatenate([own[fold] for fold in folds]) for own in self._raws]
        return _greedy_shares(self._loss, data.y[rows], data.weight_of(rows), data.groups_of(rows), raws)


def _greedy_shares(
    loss: Loss, y: Floats, weight: Floats | None, groups: Ints | None, raws: list[Floats]
) -> Floats:
    """Caruana's selection: add, again and again, the member that most lowers the mean's loss."""
    # A few rows, or queries, cannot be trusted to rule a member out.
    n_units = len(np.unique(groups)) if loss.compares_rows and groups is not None else len(y)
    counts: Floats = np.full(len(raws), float(n_units < _TRUSTED_ROWS))
    total = counts[0] * sum(raws)
    for size in range(int(counts.sum()) + 1, _SHARE_STEPS + 1):
        best = int(np.argmin([loss.mean(y, (total + raw) / size, weight, groups) for raw in raws]))
        counts[best] += 1
        total += raws[best]
    return counts / _SHARE_STEPS
