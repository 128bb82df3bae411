"""Prediction intervals, learnt from the errors that a fit made on held-out rows.

A small second model predicts how large a row's error will be. Each held-out error is divided by that size.
The quantiles of these ratios, which are kept for every level at once, turn a size back into a range. This is
normalised conformal prediction. The quantiles are kept apart for low, middling and high predictions, because
errors often lean one way at one end and the other way at the other.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ...errors import InvalidModel
from ..dataset import Dataset
from ..dtypes import Floats, Ints
from ..ensemble import Ensemble
from ..prediction.predictor import Predictor
from ..training.bagging import Bag
from ..training.members import make_members, run
from ..training.presets import BoosterConfig
from ..training.splits import RandomSplit

FEWEST_ROWS = 20
_MOST_ROWS, _MOST_COLUMNS = 30_000, 32
_ROWS_IN_BAND, _MOST_BANDS = 400, 6
_LOGITS = np.linspace(-9, 9, 145)  # Of the probabilities at which quantiles are kept.
_N_FOLDS = 3
_SIZE_MODEL = BoosterConfig(
    loss="poisson",  # A log link keeps sizes positive, and this loss is not swayed by a few huge errors.
    newton_gain=True,
    max_depth=None,
    max_leaves=12,
    min_samples_leaf=20,
    max_features=0.5,
    max_bins=64,
    reg_lambda=5.0,
    n_estimators=150,
    n_iter_no_change=10,
    tol=1e-3,
    n_boosters=_N_FOLDS,
    meets_total=False,
)
_LEAST_SIZE = 0.03  # Of the mean error. It keeps a ratio finite where the model is sure of itself.


@dataclass(frozen=True, eq=False)
class Intervals:
    columns: Ints  # Those of the fit's that the next one reads. The prediction follows them.
    size_model: Ensemble
    edges: Floats  # (bands - 1,): the predictions at which one band ends and the next begins.
    quantiles: Floats  # (bands, len(_LOGITS)): of errors over their predicted sizes.
    bounds: Floats  # The least and the greatest target that there can be.
    counts: Floats  # (bands,): the held-out rows that each rests on.

    @classmethod
    def fit(
        cls, held: Dataset, predicted: Floats, importances: Floats, bounds: Floats, seed: int, threads: int
    ) -> Self:
        """`held` are held-out rows, and `predicted` what they got from models that never saw them."""
        # The parts of dates have no importance of their own.
        ranks = np.pad(
            importances, (0, held.n_columns - len(importances)), constant_values=importances.mean()
        )
        columns = np.sort(np.argsort(-ranks, kind="stable")[:_MOST_COLUMNS])
        if len(held) > _MOST_ROWS:
            rows = np.sort(np.random.default_rng(seed).choice(len(held), _MOST_ROWS, replace=False))
            held, predicted = held.take(rows), predicted[rows]
        errors, weight = held.y - predicted, held.dense_weight(np.arange(len(held)))
        size_model, sizes = _fit_sizes(held, columns, predicted, np.abs(errors), seed, threads)

        edges = _band_edges(predicted)
        bands = np.searchsorted(edges, predicted) == np.arange(len(edges) + 1)[:, None]
        quantiles = np.array([_quantiles((errors / sizes)[band], weight[band]) for band in bands])
        return cls(columns, size_model, edges, quantiles, bounds, bands.sum(axis=1, dtype=np.float64))

    def around(
        self, features: Floats, predicted: Floats, level: float, threads: int
    ) -> tuple[Floats, Floats]:
        """Lower and upper ends. `features` begin with the columns that the fit had."""
        X = np.column_stack([features[:, self.columns], predicted])
        sizes, bands = _sizes(self._predictor.raw(X, threads)), np.searchsorted(self.edges, predicted)
        logit = np.log((1 + level) / (1 - level))
        below, above = (_at(self.quantiles, side * logit)[bands] * sizes for side in (-1, 1))
        lower = np.minimum(np.maximum(predicted + below, self.bounds[0]), predicted)
        return lower, np.maximum(np.minimum(predicted + above, self.bounds[1]), predicted)

    @property
    def surest_level(self) -> float:
        """Beyond this level, the ends lie past the most extreme held-out errors."""
        return float(1 - 2 / (self.counts.min() + 1))

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self.size_model)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return self.size_model.to_arrays() | {name: getattr(self, name) for name in ("columns", *_ARRAYS)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        size_model, columns = Ensemble.from_arrays(arrays), arrays.get("columns", np.zeros(0))
        edges, quantiles, bounds, counts = parts = [arrays.get(name, np.zeros(())) for name in _ARRAYS]
        n_bands = edges.size + 1
        if not (
            [part.shape for part in parts] == [(n_bands - 1,), (n_bands, len(_LOGITS)), (2,), (n_bands,)]
            and all(part.dtype == np.float64 and not np.isnan(part).any() for part in parts)
            and np.isfinite(quantiles).all()
            and counts.min() > 0
            and (columns.dtype.str, columns.shape) == ("<i8", (size_model.n_columns - 1,))
            and columns.min(initial=0) >= 0
            and size_model.n_outputs == 1
            and not any(each.reads_text for each in size_model.derived)
        ):
            raise InvalidModel("The model is damaged: its intervals are not valid.")
        return cls(columns, size_model, edges, quantiles, bounds, counts)


_ARRAYS = ("edges", "quantiles", "bounds", "counts")


def bounds_of(y: Floats) -> Floats:
    """The range that targets keep to: a least or greatest value that many rows sit at, or else their sign."""
    bounds = np.array([0 if y.min() >= 0 else -np.inf, 0 if y.max() <= 0 else np.inf], np.float64)
    for side, end in enumerate((y.min(), y.max())):
        if (y == end).sum() >= max(10, len(y) / 100):
            bounds[side] = end
    return bounds


def _fit_sizes(
    held: Dataset, columns: Ints, predicted: Floats, errors: Floats, seed: int, threads: int
) -> tuple[Ensemble, Floats]:
    """The model of the errors' sizes, and each row's size from the folds that left it out."""
    X, levels = np.column_stack([held.X[:, columns], predicted]), np.append(held.column_levels[columns], 0)
    data = Dataset(X, errors / (errors.mean() or 1.0), 0, held.weight, levels, groups=held.groups)
    folds = RandomSplit().folds(data, _N_FOLDS, seed)
    if not all(len(fold.train) and len(fold.held) for fold in folds):  # Too few groups to keep them whole.
        folds = RandomSplit().folds(data := replace(data, groups=None), _N_FOLDS, seed)
    members = make_members([replace(_SIZE_MODEL, random_state=seed)], data, len(data), folds, threads)
    run(members, np.inf, threads, None)
    bag, sizes = Bag(members, data, folds, threads), np.empty(len(data))
    sizes[np.concatenate([fold.held for fold in folds])] = _sizes(bag.raw())
    return bag.ensemble(slice(None)), sizes


def _band_edges(predicted: Floats) -> Floats:
    """Bands of about equal size. One that ties have left thin joins its neighbour."""
    n_bands = max(1, min(_MOST_BANDS, len(predicted) // _ROWS_IN_BAND))
    edges = np.unique(np.quantile(predicted, np.arange(1, n_bands) / n_bands))
    while len(edges):
        counts = np.bincount(np.searchsorted(edges, predicted), minlength=len(edges) + 1)
        if counts.min() >= _ROWS_IN_BAND / 2:
            break
        edges = np.delete(edges, min(int(counts.argmin()), len(edges) - 1))
    return edges


def _sizes(raw: Floats) -> Floats:
    return np.exp(np.minimum(raw[:, 0], 50.0)) + _LEAST_SIZE


def _quantiles(ratios: Floats, weight: Floats) -> Floats:
    """At `_LOGITS`. The k-th of n stands at k / (n + 1), and past the ends the tails fall exponentially."""
    order = np.argsort(ratios)
    ratios, weight = ratios[order], weight[order] / weight.mean()
    shares = (np.cumsum(weight) - weight / 2 + 0.5) / (len(ratios) + 1)
    logits, tail = np.log(shares / (1 - shares)), max(3, len(ratios) // 30)
    below, above = ratios[tail] - ratios[:tail].mean(), ratios[-tail:].mean() - ratios[-tail - 1]
    beyond = below * np.minimum(_LOGITS - logits[0], 0) + above * np.maximum(_LOGITS - logits[-1], 0)
    return np.asarray(np.interp(_LOGITS, logits, ratios) + beyond)


def _at(quantiles: Floats, logit: float) -> Floats:
    """Each band's quantile, on the straight line through the two nearest that are kept."""
    place = (logit - _LOGITS[0]) / (_LOGITS[1] - _LOGITS[0])
    left = int(np.clip(place, 0, len(_LOGITS) - 2))
    return np.asarray(quantiles[:, left] + (place - left) * (quantiles[:, left + 1] - quantiles[:, left]))
