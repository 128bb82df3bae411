"""How good raw scores are: metrics, and the material for diagnostic plots."""

import math
from typing import Any

import numpy as np

from .dtypes import Flags, Floats
from .losses import Loss

Metrics = dict[str, Any]

_CALIBRATION_BINS = 10
_RESIDUAL_POINTS = 500


def score(loss: Loss, y: Floats, raw: Floats, weight: Floats | None = None) -> Metrics:
    """The loss and the task's usual metrics. One that these rows leave undefined is None."""
    metrics: Metrics = {"loss": loss.mean(y, raw, weight)}
    predicted = loss.link(raw)

    def mean(values: Floats | Flags) -> float:
        return float(np.average(values, weights=weight))

    with np.errstate(over="ignore", invalid="ignore"):
        if loss.is_classification:
            actual = y[:, None] == np.arange(predicted.shape[1])
            is_binary = predicted.shape[1] == 2
            scores = raw if is_binary else predicted  # Margins still rank where probabilities round to 1.
            ranked = [
                _ranking(actual[:, k + is_binary], scores[:, k], weight) for k in range(scores.shape[1])
            ]
            areas = np.array([each for each in ranked if each])
            metrics |= {
                "log_loss": mean(-np.log(np.maximum(predicted[actual], 1e-300))),
                "accuracy": mean(loss.decide(raw) == y),
                "auc": float(areas[:, 0].mean()) if len(areas) else None,
                "average_precision": float(areas[:, 1].mean()) if len(areas) else None,
                "brier": mean(((predicted - actual) ** 2).sum(axis=1)) / (1 + is_binary),
            }
        else:
            squared, variance = mean((predicted - y) ** 2), mean((y - mean(y)) ** 2)
            metrics |= {
                "rmse": math.sqrt(squared),
                "mae": mean(np.abs(predicted - y)),
                "r2": 1 - squared / variance if np.ptp(y) and variance else None,
            }
    return {
        name: value if value is not None and math.isfinite(value) else None for name, value in metrics.items()
    }


def _ranking(is_positive: Flags, scores: Floats, weight: Floats | None) -> tuple[float, float] | None:
    """The areas under the ROC and precision-recall curves. Tied scores move together."""
    if is_positive.all() or not is_positive.any():
        return None
    order = np.argsort(-scores)
    ends = np.append(np.flatnonzero(np.diff(scores[order])), len(order) - 1)
    weights = 1.0 if weight is None else weight[order]
    hits, misses = (np.cumsum(flags * weights)[ends] for flags in (is_positive[order], ~is_positive[order]))
    new_hits = np.diff(hits, prepend=0)
    auc = (np.diff(misses, prepend=0) * (hits - new_hits / 2)).sum() / (hits[-1] * misses[-1])
    return float(auc), float((new_hits * hits / np.maximum(hits + misses, 1e-300)).sum() / hits[-1])


def diagnostics(loss: Loss, y: Floats, raw: Floats, weight: Floats | None = None) -> Metrics:
    """For a regressor, a sample of predictions. For a classifier, a confusion matrix and a calibration curve.

    The matrix has a row for each actual class. The curve is for the second of two classes, or for the
    likeliest of more.
    """
    predicted = loss.link(raw)
    if not loss.is_classification:
        sample = np.unique(np.linspace(0, len(y) - 1, _RESIDUAL_POINTS).astype(np.int64))
        return {"residuals": {"predicted": predicted[sample].tolist(), "actual": y[sample].tolist()}}
    k, decided = predicted.shape[1], loss.decide(raw)
    confusion = np.bincount(y.astype(np.int64) * k + decided, weight, k * k).reshape(k, k)
    claimed, happened = (predicted[:, 1], y == 1) if k == 2 else (predicted.max(axis=1), decided == y)
    bins = np.minimum(claimed * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(np.int64)
    weights = np.ones(len(y)) if weight is None else weight
    totals = np.bincount(bins, weights)
    used = totals > 0
    calibration = {
        "predicted": (np.bincount(bins, weights * claimed)[used] / totals[used]).tolist(),
        "observed": (np.bincount(bins, weights * happened)[used] / totals[used]).tolist(),
        "count": np.bincount(bins)[used].tolist(),
    }
    return {"confusion_matrix": confusion.tolist(), "calibration": calibration}
