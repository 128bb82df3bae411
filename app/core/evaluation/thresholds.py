"""The cut-off on a probability that costs least, given what each kind of mistake costs."""

from typing import Any

import numpy as np

from .metrics import Scored

_SHOWN = np.arange(1, 100) / 100


def trade_off(rows: Scored, cost_fp: float, cost_fn: float, total_weight: float) -> dict[str, Any]:
    """`best_threshold` on these rows of two classes, and what it and each hundredth would give."""
    order = np.argsort(rows.predicted[:, 1])
    chances, is_positive = rows.predicted[order, 1], rows.y[order] == 1
    weight = (
        np.ones(len(order)) if rows.weight is None else rows.weight[order] * total_weight / rows.weight.sum()
    )
    # Entry k is for a threshold that turns down the k least likely rows.
    misses, rightly_refused = (np.append(0, np.cumsum(weight * kind)) for kind in (is_positive, ~is_positive))
    hits, false_alarms = misses[-1] - misses, rightly_refused[-1] - rightly_refused
    costs = cost_fp * false_alarms + cost_fn * misses

    distinct = np.unique(chances)
    candidates = np.concatenate([[0.0], (distinct[:-1] + distinct[1:]) / 2, [1.0]])
    totals = costs[np.searchsorted(chances, candidates)]
    cheapest = candidates[totals == totals.min()]
    # Among equals, the one nearest to what these costs would imply for true probabilities.
    best = float(cheapest[np.abs(cheapest - cost_fp / (cost_fp + cost_fn)).argmin()])

    shown = np.union1d(_SHOWN, [best])
    return {
        "best_threshold": best,
        "thresholds": [
            {
                "threshold": threshold,
                "cost": float(costs[k]),
                "false_positives": float(false_alarms[k]),
                "false_negatives": float(misses[k]),
                "precision": float(hits[k] / (hits[k] + false_alarms[k])) if k < len(chances) else None,
                "recall": float(hits[k] / hits[0]) if hits[0] else None,
            }
            for threshold, k in zip(shown.tolist(), np.searchsorted(chances, shown), strict=True)
        ],
    }
