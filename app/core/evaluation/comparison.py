"""Whether one model is clearly better than another on the same rows."""

from copy import copy
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..dtypes import Floats, Ints, starts_of
from ..losses import Batch, Loss
from .metrics import Scored


@dataclass(frozen=True)
class Comparison:
    loss: float
    rival_loss: float
    error: float  # The standard error of their difference.
    degrees_of_freedom: float

    def margin(self, risk: float) -> float:
        """The lead that luck alone exceeds with this probability, by Student's t."""
        from scipy.special import stdtrit  # Slow to import, and a process that only serves has no use for it.

        return float(stdtrit(self.degrees_of_freedom, 1 - risk)) * self.error

    def is_clear(self, risk: float, least_gain: float = 1e-9) -> bool:
        """Whether the lead over the rival is beyond luck, and more than this share of the rival's loss."""
        return self.rival_loss - self.loss > max(self.margin(risk), least_gain * self.rival_loss)


@np.errstate(over="ignore", invalid="ignore")
def compare(rows: Scored, rival_raw: Floats, blocks: Ints) -> Comparison:
    """A paired comparison of losses. Rows of one block may depend on each other, so they count as one."""
    order, sizes = np.argsort(blocks, kind="stable"), np.unique(blocks, return_counts=True)[1]
    weight, starts = np.ones(len(order)) if rows.weight is None else rows.weight[order], starts_of(sizes)
    own, rival = (Batch.of(rows.y[order], weight, raw[order].T) for raw in (rows.raw, rival_raw))
    loss = rows.loss.among(own.y, own.weight, None if rows.groups is None else rows.groups[order])
    parameter, ranges = loss.parameter(own, 0, len(order)), list(pairwise(starts.tolist()))
    sums = np.array([[loss.derive(batch, a, b, parameter) for a, b in ranges] for batch in (own, rival)])
    weights = np.array([loss.weight_of(own, a, b) for a, b in ranges])
    return paired(sums, weights) if weights.any() else Comparison(0.0, 0.0, np.inf, 1.0)


def paired(sums: Floats, weights: Floats) -> Comparison:
    """From each block's weight, and its sums of losses (2, blocks): the model's, then the rival's."""
    loss, rival_loss = (sums.sum(axis=1) / weights.sum()).tolist()
    shares, gains = weights / weights.sum(), (sums[1] - sums[0]) / weights.sum()
    if shares.max() >= 1:
        return Comparison(loss, rival_loss, np.inf, 1.0)
    # The jackknife, and fewer degrees of freedom where a few blocks hold most of the weight.
    moves = (gains - shares * gains.sum()) / (1 - shares)
    error = abs(np.hypot.reduce(moves)) * (1 - 1 / len(shares)) ** 0.5
    return Comparison(loss, rival_loss, float(error), max(1.0, float(1 / (shares @ shares) - 1)))


def yardstick(rows: Scored) -> Loss:
    """Their loss, held as it is for these scores. Huber's threshold would otherwise suit each model."""
    value = rows.loss.parameter(Batch.of(rows.y, rows.weight, rows.raw.T), 0, len(rows.y))
    held = copy(rows.loss)
    vars(held)["parameter"] = lambda *_: value
    return held
