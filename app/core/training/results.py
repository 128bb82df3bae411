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
