"""Target statistics: a category with many levels becomes the mean target of each level.

A row's own target must not reach its encoding, or trees would read the answer from it. So, as in
CatBoost, the training rows are put in a random order and each is encoded from the rows before it.
Other rows, and the model, use the statistics of all training rows.
"""

from typing import NamedTuple

import numpy as np

from app.core.dtypes import Floats, Ints
from app.core.ensemble import Encoding
from app.core.jit import kernel

_SIGNIFICANT = 3.0  # Standard deviations above what random levels would show.
_WELL_KNOWN = 50  # Rows for each level, from which even a useless column does no harm.


class Encoded(NamedTuple):
    encoding: Encoding
    features: Floats  # (rows, outputs)


class Spread(NamedTuple):
    """How far the levels' means differ."""

    significance: float
    prior_weight: float  # How many rows the overall mean is worth in a level's: noise over signal.


def targets_of(y: Floats, n_classes: int) -> Floats:
    """What is averaged, as (rows, outputs): the target, or an indicator for each of more than two classes."""
    return (y[:, None] == np.arange(n_classes)).astype(np.float64) if n_classes > 2 else y[:, None].copy()


def level_sums(levels: Ints, n_levels: int, targets: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """Each level's weighted sums of targets, and its weight."""
    sums, weights = np.zeros((n_levels, targets.shape[1])), np.zeros(n_levels)
    _run_through(np.arange(len(levels)), levels, targets, weight, 1.0, sums, weights, np.zeros((0, 0)))
    return sums, weights


def spread_of(levels: Ints, n_levels: int, centred: Floats, weight: Floats) -> Spread:
    """A one-way analysis of variance, pooled over the outputs."""
    sums, weights = level_sums(levels, n_levels, centred, weight)
    squares = (weight * weight)[:, None] * centred * centred
    own, _ = level_sums(levels, n_levels, squares, np.ones(len(levels)))
    # Products of two different rows of one level: without an effect of the level, their mean is 0.
    cross = (sums * sums - own).sum(axis=1)
    pairs = weights * weights - np.bincount(levels, weight * weight, n_levels)
    fourth = np.bincount(levels, (squares * squares).sum(axis=1), n_levels)
    damp = 1 / np.maximum(weights, 1e-100)
    noise = np.sqrt(2 * (damp * damp * np.maximum((own * own).sum(axis=1) - fourth, 0)).sum())
    signal = float((damp * cross).sum())
    if signal <= 0 or noise <= 0:
        return Spread(0.0, 100.0)
    between = signal / (damp * pairs).sum()
    total = float(np.average((centred * centred).sum(axis=1), weights=weight))
    return Spread(signal / noise, float(np.clip(total / between - 1, 1.0, 100.0)))


def encode(
    columns: tuple[int, ...], keys: Ints, targets: Floats, weight: Floats, order: Ints
) -> Encoded | None:
    """Encode every row's key, from the training rows, which come first. None if the levels are only noise."""
    n_train = len(targets)
    known, levels = np.unique(keys[:n_train], return_inverse=True)
    prior = np.average(targets, axis=0, weights=weight)
    unit = np.abs(targets - prior).max() or 1.0
    centred = (targets - prior) / unit
    spread = spread_of(levels, len(known), centred, weight)
    if len(known) < 2 or (
        spread.significance < _SIGNIFICANT and n_train < _WELL_KNOWN * len(known) and len(known) > 32
    ):
        return None

    sums, weights = np.zeros((len(known) + 1, targets.shape[1])), np.zeros(len(known) + 1)
    features = np.empty((len(keys), targets.shape[1]))
    _run_through(order, levels, centred, weight, spread.prior_weight, sums, weights, features)
    values = sums / (weights + spread.prior_weight)[:, None]
    at = np.minimum(np.searchsorted(known, keys[n_train:]), len(known) - 1)
    features[n_train:] = values[np.where(known[at] == keys[n_train:], at, len(known))]
    return Encoded(Encoding(columns, known, values), features)


@kernel
def _run_through(
    order: Ints,
    levels: Ints,
    targets: Floats,
    weight: Floats,
    prior_weight: float,
    sums: Floats,
    weights: Floats,
    before: Floats,
) -> None:
    """Add up the rows in `order`. Unless it is empty, `before` gets each row's level's mean so far."""
    for row in order:
        level = levels[row]
        for output in range(targets.shape[1]):
            if len(before):
                before[row, output] = sums[level, output] / (weights[level] + prior_weight)
            sums[level, output] += weight[row] * targets[row, output]
        weights[level] += weight[row]
