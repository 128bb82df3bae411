"""What a fit reports, while it runs and when it ends."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..dataset import Dataset
from ..dtypes import Floats, Ints
from ..ensemble import Ensemble
from ..evaluation.metrics import Scored
from ..losses import Loss
from .splits import Fold, Split


class Progress(NamedTuple):
    round: int
    rounds: int  # At most.
    train_loss: float
    validation_loss: float | None


OnProgress = Callable[[Progress], None]


class Stages:
    """Reports several runs of boosting, one after another, as a single run."""

    def __init__(self, progress: OnProgress | None, most_rounds: list[int]) -> None:
        self._progress, self._ahead = progress, most_rounds.copy()
        self._latest = Progress(0, 0, 0.0, None)

    def next(self, is_last: bool = False) -> OnProgress | None:
        """The listener for the next run. One that holds nothing out repeats the latest validation loss."""
        before, progress, self._ahead = self._latest, self._progress, [] if is_last else self._ahead[1:]
        if progress is None:
            return None

        def report(now: Progress) -> None:
            held_out = before.validation_loss if now.validation_loss is None else now.validation_loss
            rounds = before.round + now.rounds + sum(self._ahead)
            self._latest = Progress(before.round + now.round, rounds, now.train_loss, held_out)
            progress(self._latest)

        return report


@dataclass(frozen=True, eq=False)
class HeldOut:
    """What each fold's model made of the rows that it never saw."""

    data: Dataset  # All the rows of the fit.
    split: Split
    folds: list[Fold]
    raw: Floats  # (rows, outputs), for each fold's held rows in turn.

    @property
    def rows(self) -> Ints:
        return np.concatenate([fold.held for fold in self.folds])

    @property
    def blocks(self) -> Ints:
        return self.split.blocks(self.data, self.rows)

    def scored(self, loss: Loss) -> Scored:
        rows = self.rows
        return Scored(loss, self.data.y[rows], self.raw, self.data.weight_of(rows), self.data.groups_of(rows))


@dataclass(frozen=True)
class Fit:
    ensemble: Ensemble
    params: dict[str, Any]  # As resolved.
    train_loss: list[float]  # Of the starting constant, and then after each round.
    validation_loss: list[float] | None
    held_out: HeldOut | None
    warnings: list[str]
    alternative: HeldOut | None = None  # On random folds, where `held_out` is on others.
