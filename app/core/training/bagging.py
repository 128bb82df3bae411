"""Blending finished members by their held-out loss, and scoring the blend on rows that had no say in it."""

from functools import cached_property
from math import ceil

import numpy as np

from ..dataset import Dataset
from ..dtypes import Floats, Ints
from ..ensemble import Ensemble
from ..losses import Loss
from ..prediction.predictor import Predictor
from .assembly import blend
from .correction import Correction
from .curves import loss_curve
from .members import Member
from .splits import Fold

_SHARE_STEPS, _TRUSTED_ROWS, _CLOSE_BEHIND = 8, 800, 1.05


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
            [model.until(n) for model in member.models]
            for member, n in zip(members, self.rounds, strict=True)
        ]
        self._raws = [[self._raw(part, fold) for fold, part in enumerate(parts)] for parts in self._parts]
        self.shares = self._choose_shares(list(range(len(folds)))) if shares is None else shares

    def shortened(self, share: float) -> "Bag":
        """With this share of each member's rounds."""
        rounds = [ceil(share * n) for n in self.rounds]
        return Bag(self.members, self._data, self.folds, self._threads, self.shares, rounds)

    def ensemble(self, rows: slice) -> Ensemble:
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
                    own = self._raw(member.models[fold].until(member.best_round(fold)), fold)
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
    n_units = len(np.unique(groups)) if loss.compares_rows and groups is not None else len(y)
    counts, n_steps = np.zeros(len(raws)), max(_SHARE_STEPS, 2 * len(raws))
    if n_units < _TRUSTED_ROWS:  # A few rows, or queries, cannot rule out a member that is close behind.
        alone = np.array([loss.mean(y, raw, weight, groups) for raw in raws])
        counts += alone <= _CLOSE_BEHIND * alone.min()
    total = np.tensordot(counts, raws, 1)
    for size in range(int(counts.sum()) + 1, n_steps + 1):
        best = int(np.argmin([loss.mean(y, (total + raw) / size, weight, groups) for raw in raws]))
        counts[best] += 1
        total += raws[best]
    return counts / n_steps
