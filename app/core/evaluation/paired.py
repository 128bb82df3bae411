"""An interval for the difference of two models' losses on the same rows, when rows are not independent."""

from collections.abc import Sequence

import numpy as np

from ..dtypes import Floats, Ints
from ..inputs import Inputs

_MOST_BLOCKS = 2000  # Enough to know the spread to 2%.
_RARE = 0.1  # Equal rows are copies if so few of them would be equal by chance.


def independent_units(tables: Sequence[Inputs], y: Floats, groups: Floats | None) -> Ints:
    """For each row, a number from 0 that it shares with its copies and its group. NaN is in no group."""
    from scipy.sparse import coo_array, csgraph  # Slow to import.

    columns = [y, *(column for each in tables for column in each.X.T)]
    columns += [texts.rows.astype(np.float64) for each in tables for texts in each.texts.values()]
    n, links = len(y), [_first_copies(columns, len(tables))]
    if groups is not None:
        links.append(np.where(np.isnan(groups), np.arange(n), _first_equal(groups)))
    ends = np.tile(np.arange(n), len(links)), np.concatenate(links)
    graph = coo_array((np.ones(len(ends[0]), np.bool_), ends), shape=(n, n))
    return np.asarray(csgraph.connected_components(graph, directed=False)[1], np.int64)


def _first_equal(values: Floats | Ints) -> Ints:
    _, first, index = np.unique(values, return_index=True, return_inverse=True)
    return first[index]


def _first_copies(columns: Sequence[Floats], repeats: int) -> Ints:
    """Rows of a few common values are equal without being copies."""
    n = len(columns[0])
    keys, log_chance = np.zeros(n, np.int64), np.zeros(n)
    for column in columns:
        _, index, counts = np.unique(column, return_inverse=True, return_counts=True)
        keys = keys * 0x1E3779B97F4A7C15 + index
        log_chance += np.log(counts[index] / n) / repeats
    return np.where(n * np.exp(log_chance) < _RARE, _first_equal(keys), np.arange(n))


def blocks_of(units: Ints) -> Ints:
    """Sums over whole units are as independent as the units are, and there are fewer of them."""
    return np.asarray(np.random.default_rng(0).permutation(units.max() + 1)[units] % _MOST_BLOCKS)


def interval_of(differences: Floats, weights: Floats) -> tuple[float, float]:
    """Student's 95% interval for the mean difference, from each block's sums of differences and weights."""
    from scipy.special import stdtrit

    mean, shares = differences.sum() / weights.sum(), weights / weights.sum()
    # The jackknife, with fewer degrees of freedom where a few large blocks hold most of the weight.
    moves = (differences - mean * weights) / weights.sum() / np.maximum(1 - shares, 1e-9)
    error = np.sqrt((moves**2).sum() * (1 - 1 / len(moves)))
    half = stdtrit(max(1.0, 1 / (shares**2).sum() - 1), 0.975) * error
    return float(mean - half), float(mean + half)
