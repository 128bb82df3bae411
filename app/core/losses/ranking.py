"""LambdaMART: of two rows of a query, the more relevant is pushed up by what their order means to NDCG.

The gradients are those of a logistic loss on each such pair. The loss that is reported is 1 - NDCG.
"""

from typing import NamedTuple

import numpy as np

from ..dtypes import Floats, Ints, starts_of
from ..jit.compiler import kernel, span, step
from ..jit.intrinsics import reorderable_add
from ..jit.vector_math import exp, log
from .base import Batch, Loss, Targets

CUTOFF = 10  # The places that NDCG counts.
_TOP = 30  # A pair needs one row in these places, so a query's cost grows only in step with its rows.
_DISCOUNTS = 1 / np.log2(2 + np.arange(_TOP))


class Queries(NamedTuple):
    """The rows of a batch, query by query. Queries are in the order of their first rows."""

    rows: Ints  # (rows,). Within a query, each pass moves the highest scores to the front.
    starts: Ints  # (queries + 1,) into `rows`.
    gains: Floats  # (rows,), in the batch's order, as shares of the query's best possible DCG.
    weights: Floats  # (queries,): the mean of its rows', and 0 for one without a relevant row.
    scratch: Floats  # (4, rows)

    @classmethod
    def of(cls, y: Floats, weight: Floats, groups: Ints, cutoff: int) -> "Queries":
        _, first, query = np.unique(groups, return_index=True, return_inverse=True)
        query = np.argsort(np.argsort(first))[query]
        rows, sizes, gains = np.lexsort((-y, query)), np.bincount(query), np.exp2(y) - 1
        starts = starts_of(sizes)
        place = np.arange(len(y)) - np.repeat(starts[:-1], sizes)
        best = np.bincount(query[rows], gains[rows] * (place < cutoff) / np.log2(2 + place))
        weights = np.where(best > 0, np.bincount(query, weight) / sizes if len(weight) else 1.0, 0.0)
        return cls(rows, starts, gains / np.maximum(best, 1e-300)[query], weights, np.empty((4, len(y))))


class LambdaRank(Loss):
    """Its `level` is the cutoff. A range of rows stands for the queries that start in it."""

    name, task, metric, targets = "lambdarank", "ranking", "ndcg", Targets(low=0, high=31)
    default_level, levels, compares_rows = CUTOFF, (0, _TOP), True
    longest_step = 2.0  # A pair that is far out of order has a gradient but next to no hessian.
    _queries: Queries

    def among(self, y: Floats, weight: Floats, groups: Ints | None) -> Loss:
        assert groups is not None, "a ranking needs its queries"
        bound = LambdaRank(1, self.level)
        bound._queries = Queries.of(y, weight, groups, int(self.level))
        return bound

    def start(self, y: Floats, weight: Floats) -> list[float]:
        return [0.0]

    def weight_of(self, batch: Batch, start: int, stop: int) -> float:
        return float(self._queries.weights[slice(*self._between(start, stop))].sum())

    def derive(self, batch: Batch, start: int, stop: int, parameter: float) -> float:  # type: ignore[override]
        return _derive(batch, self._queries, *self._between(start, stop), int(parameter))

    def _between(self, start: int, stop: int) -> tuple[int, int]:
        first, last = self._queries.starts.searchsorted([start, stop]).tolist()
        return first, last


@kernel
def _derive(batch: Batch, queries: Queries, first: int, last: int, cutoff: int) -> float:
    """Fill in the derivatives of the rows of queries first to last, and return the sum of their losses."""
    total, scratch = 0.0, queries.scratch
    for query in range(first, last):
        a, b, weight = queries.starts[query], queries.starts[query + 1], queries.weights[query]
        rows, scores, gains = queries.rows[a:b], scratch[0, a:b], scratch[1, a:b]
        gradient, hessian, scale = scratch[2, a:b], scratch[3, a:b], 0.0
        for i in span(0, len(rows)):
            row = np.uint64(rows[i])
            scores[i], gains[i], gradient[i], hessian[i] = batch.raw[0, row], queries.gains[row], 0.0, 0.0
        if weight:
            _sort_top(rows, scores, gains)
            total += weight * (1.0 - _ndcg(scores, gains, cutoff))
            pull = _add_pairs(scores, gains, gradient, hessian)
            # As in LightGBM, so that a query of many pairs does not drown the others.
            scale = weight * (log(1.0 + pull) / pull if pull > 1e-9 else 1.0) / log(2.0)
        for i in span(0, len(rows)):
            row = np.uint64(rows[i])
            batch.gradient[0, row], batch.hessian[0, row] = scale * gradient[i], scale * hessian[i]
    return total


@step
def _sort_top(rows: Ints, scores: Floats, gains: Floats) -> None:
    """Move the `_TOP` highest scores to the front, in order. It is quick, as they were sorted a round ago.

    Among equal scores the less relevant row comes first, so that the order of a file decides nothing.
    """
    for i in range(1, len(rows)):
        row, score, gain, hole = rows[i], scores[i], gains[i], i
        for j in range(min(i, _TOP) - 1, -1, -1):
            if scores[j] > score or (scores[j] == score and gains[j] <= gain):
                break
            rows[hole], scores[hole], gains[hole], hole = rows[j], scores[j], gains[j], j
        rows[hole], scores[hole], gains[hole] = row, score, gain


@step
def _ndcg(scores: Floats, gains: Floats, cutoff: int) -> float:
    """Of rows whose top is sorted. Rows of equal score share their gains, as in a random order."""
    total = gain = 0.0
    for place in range(min(cutoff, len(scores))):
        if place == 0 or scores[place] != scores[place - 1]:
            gain, count = gains[place], 1.0
            if place + 1 < len(scores) and scores[place + 1] == scores[place]:
                for j in span(place + 1, len(scores)):
                    is_tied = 1.0 if scores[j] == scores[place] else 0.0
                    gain, count = reorderable_add(gain, is_tied * gains[j]), reorderable_add(count, is_tied)
            gain /= count
        total += gain * _DISCOUNTS[place]
    return total


@step
def _add_pairs(scores: Floats, gains: Floats, gradient: Floats, hessian: Floats) -> float:
    """Add up each pair's derivatives, and return the sum of the gradients' sizes. It overwrites `scores`."""
    odds, highest, pull, n_top = scores, scores[0], 0.0, min(_TOP, len(scores))
    for i in span(0, len(odds)):  # One exponential for each row, and none for a pair.
        odds[i] = exp(max(scores[i] - highest, -300.0))
    for i in range(n_top):
        own_odds, own_gain, own_discount, slopes, curvatures = odds[i], gains[i], _DISCOUNTS[i], 0.0, 0.0
        for j in span(i + 1, len(odds)):
            discount = _DISCOUNTS[j] if j < _TOP else 0.0
            change = (own_gain - gains[j]) * (own_discount - discount)  # In NDCG, if the two swapped.
            share = 1.0 / (own_odds + odds[j])
            slope = change * share * (odds[j] if change > 0 else own_odds)
            curvature = abs(change) * (own_odds * share) * (odds[j] * share)
            gradient[j] += slope
            hessian[j] += curvature
            slopes, curvatures = reorderable_add(slopes, slope), reorderable_add(curvatures, curvature)
            pull = reorderable_add(pull, abs(slope))
        gradient[i] -= slopes
        hessian[i] += curvatures
    return 2.0 * pull
