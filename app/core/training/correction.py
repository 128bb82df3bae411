"""What boosting alone does not see to: that predictions add up to the total, or stay positive."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from ..dataset import Dataset
from ..dtypes import Floats, Ints
from ..ensemble import LEAF, Ensemble
from ..losses import loss_of
from ..prediction.predictor import Predictor
from .presets import BoosterConfig


class Correction(NamedTuple):
    """On a log scale, shrinking and averaging both lose some of the total, which `shift` gives back."""

    shift: float = 0.0
    floor: float | None = None

    @classmethod
    def of(
        cls, ensemble: Ensemble, data: Dataset, rows: Ints | slice, config: BoosterConfig, threads: int
    ) -> Self:
        """From these rows of the data."""
        loss, y = loss_of(ensemble), data.y[rows]
        if config.meets_total and loss.predicts_totals and y.any():
            predicted = loss.link(Predictor(ensemble).raw(data.X, threads, data.texts))[rows]
            weight = np.ones(len(y)) if data.weight is None else data.weight[rows]
            return cls(shift=float(np.log(weight @ y) - np.log(weight @ predicted)))
        is_unbounded = loss.task == "regression" and not loss.link.is_logarithmic
        if config.keeps_sign and is_unbounded and y.min() >= 0:
            return cls(floor=float(y.min()) / 2)  # New rows may well be a little lower than any so far.
        return cls()

    def to_raw(self, raw: Floats) -> Floats:
        return raw + self.shift if self.floor is None else np.maximum(raw, self.floor)

    def to_ensemble(self, ensemble: Ensemble) -> Ensemble:
        """The shift goes into the last tree, so the earlier stages stay as they were boosted."""
        if not self.shift:
            return ensemble if self.floor is None else replace(ensemble, floor=self.floor)
        nodes = ensemble.nodes.copy()
        last = nodes[ensemble.tree_starts[-2] :]
        last["value"][last["feature"] == LEAF] += self.shift
        return replace(ensemble, nodes=nodes)
