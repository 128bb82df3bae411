"""How good raw scores are: metrics, and the material for diagnostic plots."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..dtypes import Flags, Floats, Ints
from ..losses import LambdaRank, Loss

Metrics = dict[str, Any]

_CALIBRATION_BINS = 10
_RESIDUAL_POINTS = 500


@dataclass(frozen=True, eq=False)
class Scored:
    """Rows whose targets are known, with a model's raw scores for them."""

    loss: Loss
    y: Floats
    raw: Floats  # (rows, outputs)
    weight: Floats | None = None
    groups: Ints | None = None  # A ranking's queries.

    @cached_property
    def predicted(self) -> Floats:
        return self.loss.link(self.raw)

    def mean(self, values: Floats | Flags) -> float:
        return float(np.average(values, weights=self.weight))


def likeliest(raw: Floats) -> Ints:
    """Class indices. A margin of 0 gives the larger of two classes; a tie among more, the smallest."""
    return (raw[:, 0] >= 0).astype(np.int64) if raw.shape[1] == 1 else raw.argmax(axis=1)


@np.errstate(over="ignore", invalid="ignore")
def of_numbers(rows: Scored) -> Metrics:
    y, error = rows.y, rows.predicted - rows.y
    squared, variance = rows.mean(error**2), rows.mean((y - rows.mean(y)) ** 2)
    r2 = 1 - squared / variance if np.ptp(y) and variance else None
    expected = rows.mean(rows.predicted)
    found = _with_loss(
        rows,
        rmse=math.sqrt(squared),
        mae=rows.mean(np.abs(error)),
        r2=r2,
        actual_over_expected=rows.mean(y) / expected if expected else None,
    )
    return found | ({"deviance": found["loss"] and 2 * found["loss"]} if rows.loss.predicts_totals else {})


def of_rankings(rows: Scored) -> Metrics:
    """NDCG over the queries that have a relevant row, and so a better and a worse order."""
    cutoffs = {"ndcg": rows.loss.level, "ndcg_at_1": 1, "ndcg_at_5": 5}
    if not rows.y.any():
        return dict.fromkeys(("loss", *cutoffs))
    losses = {
        name: LambdaRank(1, cutoff).mean(rows.y, rows.raw, rows.weight, rows.groups)
        for name, cutoff in cutoffs.items()
    }
    return {"loss": losses["ndcg"]} | {name: 1 - loss for name, loss in losses.items()}


@np.errstate(over="ignore", invalid="ignore")
def of_classes(rows: Scored) -> Metrics:
    predicted = rows.predicted
    actual, is_binary = rows.y[:, None] == np.arange(predicted.shape[1]), predicted.shape[1] == 2
    scores = rows.raw if is_binary else predicted  # Margins still rank where probabilities round to 1.
    ranked = [
        curve_areas(actual[:, k + is_binary], scores[:, k], rows.weight) for k in range(scores.shape[1])
    ]
    areas = np.array([each for each in ranked if each])
    return _with_loss(
        rows,
        log_loss=rows.mean(-np.log(np.maximum(predicted[actual], 1e-300))),
        accuracy=rows.mean(likeliest(rows.raw) == rows.y),
        auc=float(areas[:, 0].mean()) if len(areas) else None,
        average_precision=float(areas[:, 1].mean()) if len(areas) else None,
        brier=rows.mean(((predicted - actual) ** 2).sum(axis=1)) / (1 + is_binary),
    )


def _with_loss(rows: Scored, **metrics: float | None) -> Metrics:
    """A metric that these rows leave undefined is None."""
    every = {"loss": rows.loss.mean(rows.y, rows.raw, rows.weight)} | metrics
    return {
        name: value if value is not None and math.isfinite(value) else None for name, value in every.items()
    }


def curve_areas(is_positive: Flags, scores: Floats, weight: Floats | None) -> tuple[float, float] | None:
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


def residuals(rows: Scored) -> Metrics:
    """A sample of predictions beside their targets."""
    sample = np.unique(np.linspace(0, len(rows.y) - 1, _RESIDUAL_POINTS).astype(np.int64))
    return {"predicted": rows.predicted[sample].tolist(), "actual": rows.y[sample].tolist()}


def confusion_matrix(rows: Scored, decided: Ints) -> list[Any]:
    """A row for each actual class, and a column for each predicted one."""
    k = rows.predicted.shape[1]
    cells = np.bincount(rows.y.astype(np.int64) * k + decided, rows.weight, k * k)
    return list(cells.reshape(k, k).tolist())


def calibration(rows: Scored) -> Metrics:
    """How often the second of two classes, or the likeliest of more, came true, by confidence."""
    y, predicted = rows.y, rows.predicted
    if predicted.shape[1] == 2:
        claimed, happened = predicted[:, 1], y == 1
    else:
        claimed, happened = predicted.max(axis=1), likeliest(rows.raw) == y
    bins = np.minimum(claimed * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(np.int64)
    weights = np.ones(len(y)) if rows.weight is None else rows.weight
    totals = np.bincount(bins, weights)
    used = totals > 0
    return {
        "predicted": (np.bincount(bins, weights * claimed)[used] / totals[used]).tolist(),
        "observed": (np.bincount(bins, weights * happened)[used] / totals[used]).tolist(),
        "count": np.bincount(bins)[used].tolist(),
    }
