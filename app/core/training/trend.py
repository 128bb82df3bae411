"""A steady rise or fall over the years, which boosting starts from so that seasons need not stand in for it.

It is served as one ordinary tree: a staircase over the fitted dates, level after the last.
"""

from typing import NamedTuple

import numpy as np

from ..dataset import Dataset
from ..dtypes import Floats, Ints
from ..ensemble import LEAF, NODE, NUMERIC
from ..features.calendar import DAY
from ..losses import Loss

YEAR = 365.2425 * DAY
_DEPTH, _MONTHS = 8, 12
_STEPS = 2**_DEPTH


class Trend(NamedTuple):
    tree: bytes
    raw: Floats  # What the tree gives each row.


def fit_trend(data: Dataset, column: int, rows: Ints, n_train: int, loss: Loss) -> Trend | None:
    """For these rows, from the first `n_train` of them. None unless those meet some month twice."""
    time, weight = data.X[rows, column], data.dense_weight(rows[:n_train])
    known = np.flatnonzero(np.isfinite(time[:n_train]))
    slope = _slope(time[known], data.y[rows[known]], weight[known], loss) if len(known) else 0.0
    if not slope:
        return None
    edges = np.linspace(time[known].min(), time[known].max(), _STEPS + 1)[1:-1]
    step = np.where(np.isnan(time), _STEPS // 2 - 1, np.searchsorted(edges, time))
    covers, values = (
        np.bincount(step[:n_train], weight, _STEPS),
        slope * (edges[1] - edges[0]) * np.arange(_STEPS),
    )
    values -= np.average(values, weights=covers)
    return Trend(_staircase(column, edges, values, covers.astype(np.float64)), values[step])


def _slope(time: Floats, y: Floats, weight: Floats, loss: Loss) -> float:
    """Raw score a second. Only the same month of different years is compared, so seasons cancel."""
    months, month_of = np.unique((time - time.min()) // (YEAR / _MONTHS), return_inverse=True)
    weights, season = np.bincount(month_of, weight), (months % _MONTHS).astype(np.int64)
    if np.bincount(season).max() < 2:
        return 0.0
    runs = np.split(np.argsort(month_of), np.cumsum(np.bincount(month_of))[:-1])
    levels = np.array([loss.start(y[run], weight[run])[0] for run in runs])
    when = np.bincount(month_of, weight * time) / weights
    when -= np.bincount(season, weights * when)[season] / np.bincount(season, weights)[season]
    return float((weights * when) @ levels / ((weights * when) @ when))


def _staircase(column: int, edges: Floats, values: Floats, covers: Floats) -> bytes:
    """A full tree, level by level. A missing date goes left once and then right, to the middle step."""
    nodes = np.zeros(2 * _STEPS - 1, NODE)
    nodes["subset"], nodes["missing_left"][0] = NUMERIC, 1
    leaves, sums = nodes[_STEPS - 1 :], values * covers
    leaves["feature"], leaves["value"], leaves["cover"] = LEAF, values, covers
    for depth in reversed(range(_DEPTH)):
        places, width = np.arange(2**depth - 1, 2 ** (depth + 1) - 1), _STEPS >> depth
        below = sums**2 / np.maximum(covers, 1e-300)
        sums, covers = sums[::2] + sums[1::2], covers[::2] + covers[1::2]
        gains = below[::2] + below[1::2] - sums**2 / np.maximum(covers, 1e-300)
        nodes["feature"][places], nodes["left"][places] = column, 2 * places + 1
        nodes["value"][places], nodes["cover"][places] = edges[width // 2 - 1 :: width], covers
        nodes["gain"][places] = np.clip(gains, 0, np.finfo(np.float32).max)
    return nodes.tobytes()
