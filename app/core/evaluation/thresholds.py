"""The cut-off on a probability that costs least, given what each kind of mistake costs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..dtypes import Floats
from .metrics import Scored

_HUNDREDTHS = np.arange(1, 100) / 100
_TAIL = np.array([0.0001, 0.0002, 0.0005, 0.001, 0.002, 0.005])  # A rare class is decided down here.


@dataclass(frozen=True)
class Mistakes:
    """Those that each threshold makes on some rows of two classes."""

    n_samples: int
    positives: float
    threshold: list[float]
    false_positives: list[float]
    false_negatives: list[float]

    def __post_init__(self) -> None:
        if not 0 < len(self.threshold) == len(self.false_positives) == len(self.false_negatives):
            raise ValueError("each threshold needs its two counts")


def trade_off(rows: Scored, cost_fp: float, cost_fn: float, total_weight: float) -> dict[str, Any]:
    """`best_threshold` on these rows of two classes, and what it and each hundredth would give."""
    distinct = np.unique(rows.predicted[:, 1])
    candidates = np.concatenate([[0.0], (distinct[:-1] + distinct[1:]) / 2, [1.0]])
    _, false_positives, false_negatives = _count(rows, candidates, total_weight)
    best = _cheapest(candidates, false_positives, false_negatives, cost_fp, cost_fn)
    shown = _mistakes(rows, np.union1d(_HUNDREDTHS, [best]), total_weight)
    return priced(shown, cost_fp, cost_fn) | {"best_threshold": best}


def count_mistakes(rows: Scored, own: float | None) -> Mistakes:
    """At each hundredth, in both tails and at the model's `own` threshold, to be priced later."""
    thresholds = np.concatenate([_TAIL, _HUNDREDTHS, (1 - _TAIL).round(4), [] if own is None else [own]])
    return _mistakes(rows, np.unique(thresholds), len(rows.y))


def priced(mistakes: Mistakes, cost_fp: float, cost_fn: float) -> dict[str, Any]:
    def outcome(threshold: float, false_positives: float, false_negatives: float) -> dict[str, float | None]:
        hits = mistakes.positives - false_negatives
        return {
            "threshold": threshold,
            "cost": cost_fp * false_positives + cost_fn * false_negatives,
            "false_positives": false_positives,
            "false_negatives": false_negatives,
            "precision": hits / (hits + false_positives) if hits + false_positives else None,
            "recall": hits / mistakes.positives if mistakes.positives else None,
        }

    columns = mistakes.threshold, mistakes.false_positives, mistakes.false_negatives
    thresholds, false_positives, false_negatives = np.array(columns)
    return {
        "best_threshold": _cheapest(thresholds, false_positives, false_negatives, cost_fp, cost_fn),
        "thresholds": list(map(outcome, *columns)),
    }


def _mistakes(rows: Scored, thresholds: Floats, total_weight: float) -> Mistakes:
    positives, false_positives, false_negatives = _count(rows, thresholds, total_weight)
    return Mistakes(
        len(rows.y), positives, thresholds.tolist(), false_positives.tolist(), false_negatives.tolist()
    )


def _count(rows: Scored, thresholds: Floats, total_weight: float) -> tuple[float, Floats, Floats]:
    """The weight of the positive rows, and that of each threshold's false positives and false negatives."""
    order = np.argsort(rows.predicted[:, 1])
    chances, is_positive = rows.predicted[order, 1], rows.y[order] == 1
    weight = (
        np.ones(len(order)) if rows.weight is None else rows.weight[order] * total_weight / rows.weight.sum()
    )
    # Entry k is for a threshold that turns down the k least likely rows.
    misses, rightly_refused = (np.append(0, np.cumsum(weight * kind)) for kind in (is_positive, ~is_positive))
    k = np.searchsorted(chances, thresholds)
    return float(misses[-1]), rightly_refused[-1] - rightly_refused[k], misses[k]


def _cheapest(
    thresholds: Floats, false_positives: Floats, false_negatives: Floats, cost_fp: float, cost_fn: float
) -> float:
    """Among equals, the one nearest to what these costs would imply for true probabilities."""
    costs = cost_fp * false_positives + cost_fn * false_negatives
    cheapest = thresholds[costs == costs.min()]
    return float(cheapest[np.abs(cheapest - cost_fp / (cost_fp + cost_fn)).argmin()])
