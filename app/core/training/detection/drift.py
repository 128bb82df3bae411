"""Finding a date along which the data keep changing."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...dataset import Dataset
from ...dtypes import Floats, Ints
from ...evaluation.comparison import Comparison, compare
from ...evaluation.metrics import Scored
from ...features import CalendarParts
from ...features.calendar import PARTS
from ...losses import Loss
from ..splits import FORWARD_FOLDS, Fold, RandomSplit, TimeSplit
from ..trend import YEAR
from .sampling import (
    FEWEST_ROWS,
    centred_targets,
    chi_squared_tail,
    linear_design,
    pilot,
    pilot_errors,
    pilot_size,
    sample_of,
    some_columns,
    unexplained,
)

_LEAST_DATED = 0.5  # Of the rows.
_PERIODS = (4, 32)  # The screen looks for slow changes and for quick ones.
_SHORT_PERIODS = 72
CLOSER_LOOK = 4  # A date that passes the screen is tried on so many times the rows.
_REPEATS = 2.5  # Years.
_SCREEN_RISK, _PILOTS = 0.001, 2
_GAP_RISK, _LEAST_GAP = 0.025, 0.02
YEARLY = (PARTS.index("month"), PARTS.index("day_of_year"))


class Drift(NamedTuple):
    """A date along which the data change."""

    candidate: int
    goes_on: bool  # Otherwise it may be one change, or a mild slope, and a model has learnt it.


def find_drift(data: Dataset, candidates: Sequence[Floats], loss: Loss, among: Ints | None) -> Drift | None:
    """The clearest drift `among` these rows, or among all."""
    rows = sample_of(data, among, pilot_size(len(data)))
    times = {index: time[rows] for index, time in enumerate(candidates) if _is_dated(time[rows])}
    if not times:
        return None
    part = data.take(rows)
    scores = _scores(part, list(times.values()), loss)
    chances = {index: _chance_of_no_change(scores, time) * len(times) for index, time in times.items()}
    likely = sorted((index for index in chances if chances[index] < _SCREEN_RISK), key=chances.__getitem__)
    more = sample_of(data, among, CLOSER_LOOK * len(rows))
    for index in likely[:_PILOTS]:
        part, time = data.take(more), candidates[index][more]
        if has_shocks(part, time, loss) or _future_is_harder(part, time, loss):
            return Drift(index, True)
    return Drift(likely[0], False) if likely else None


def _is_dated(time: Floats) -> bool:
    return bool(np.count_nonzero(~np.isnan(time)) >= max(2 * FEWEST_ROWS, _LEAST_DATED * len(time)))


def _columns_of(data: Dataset, times: list[Floats]) -> list[int]:
    columns = range(data.n_columns)
    return [k for k in columns if any(np.array_equal(data.X[:, k], time, equal_nan=True) for time in times)]


def _blind_errors(data: Dataset, times: list[Floats], loss: Loss) -> Floats:
    """Those of a pilot that knows no date, but for the cycles that come round often enough to be learnt."""
    dates = _columns_of(data, times)
    short = [
        k for k in dates if np.fmax.reduce(data.X[:, k]) - np.fmin.reduce(data.X[:, k]) < _REPEATS * YEAR
    ]
    return pilot_errors(replace(without_parts(data, short, YEARLY), unused=tuple(dates)), loss)


def _scores(data: Dataset, times: list[Floats], loss: Loss) -> Floats:
    """For each row: a pilot's error, the target, and what it asks of each slope of a linear model."""
    errors, targets = _blind_errors(data, times, loss), centred_targets(data.y, data.n_classes)
    design = linear_design(data, np.setdiff1d(some_columns(data), _columns_of(data, times)), targets)
    slopes = np.clip(design[:, 1:], -2, 2) * unexplained(design, targets)[:, :1]
    return np.hstack([errors, targets, slopes])


def _period_means(scores: Floats, time: Floats, n_periods: int) -> tuple[Floats, Ints]:
    """The standardised scores' means (periods, scores) in periods of about equal size, and those sizes."""
    order = np.argsort(time, kind="stable")[: np.count_nonzero(~np.isnan(time))]
    scores = scores[order] - scores[order].mean(axis=0)
    period = np.searchsorted(time[order], time[order]) * n_periods // len(order)
    _, starts, sizes = np.unique(period, return_index=True, return_counts=True)
    return np.add.reduceat(scores, starts) / sizes[:, None] / np.maximum(scores.std(axis=0), 1e-9), sizes


def _chance_of_no_change(scores: Floats, time: Floats) -> float:
    """If nothing changes, each score has the same mean in every period. This is that test's p-value."""
    periods = [_period_means(scores, time, n_periods) for n_periods in _PERIODS]
    chances = [chi_squared_tail((sizes @ means**2).max(), len(sizes) - 1) for means, sizes in periods]
    return min(chances) * len(_PERIODS) * len(scores.T)


def has_shocks(data: Dataset, time: Floats, loss: Loss) -> bool:
    """Whether short periods stand out from those on either side, again and again, as stormy weeks do.

    Rows of one time then share their luck. A slope does not count, and the largest jump is left aside.
    """
    errors = _blind_errors(data, [time], loss)[:, :1]
    means, sizes = _period_means(errors, time, min(_SHORT_PERIODS, len(time) // 10))
    triples, bend = len(sizes) // 3, np.array([1, -2, 1])
    means, sizes = means[: 3 * triples].reshape(-1, 3), sizes[: 3 * triples].reshape(-1, 3)
    jumps = np.sort((means @ bend) ** 2 / (1 / sizes @ bend**2))
    return chi_squared_tail(jumps[:-1].sum(), triples - 1) < _SCREEN_RISK


def _future_is_harder(data: Dataset, time: Floats, loss: Loss) -> bool:
    """Whether late rows clearly lose by a pilot that knows only the past, and not their own time too.

    The worst period is left aside, since a single change, once learnt, misleads no more.
    """
    folds = TimeSplit(time).folds(data, FORWARD_FOLDS, 0)
    if not folds:
        return False
    held = np.concatenate([fold.held for fold in folds])
    shuffled = np.random.default_rng(0).permutation(held)
    halves = [Fold(np.isin(np.arange(len(data)), shuffled[first::2])) for first in (0, 1)]
    mixed, forward = np.empty((2, len(data), data.n_outputs))
    mixed[np.concatenate([half.held for half in halves])] = pilot(data, halves, loss)
    forward[held] = pilot(data, folds, loss)

    def gap_on(rows: Ints) -> Comparison:
        scored = Scored(loss, data.y[rows], mixed[rows], data.weight_of(rows))
        return compare(scored, forward[rows], RandomSplit().blocks(data, rows))

    gaps = [gap_on(fold.held) for fold in folds]
    worst = int(np.argmax([gap.rival_loss - gap.loss for gap in gaps]))
    rest = np.setdiff1d(held, folds[worst].held) if len(folds) > 1 else held
    return gap_on(rest).is_clear(_GAP_RISK, _LEAST_GAP)


def parts_of(data: Dataset, dates: list[int], wanted: tuple[int, ...]) -> list[CalendarParts]:
    """Those of these calendar parts that the dates have."""
    calendars = [
        each for each in data.derived if isinstance(each, CalendarParts) and each.columns[0] in dates
    ]
    found = [replace(each, parts=np.intersect1d(each.parts, wanted)) for each in calendars]
    return [each for each in found if each.width]


def without_parts(data: Dataset, dates: list[int], unwanted: tuple[int, ...]) -> Dataset:
    others = [
        each for each in data.derived if not (isinstance(each, CalendarParts) and each.columns[0] in dates)
    ]
    wanted = tuple(part for part in range(len(PARTS)) if part not in unwanted)
    return replace(data, derived=(*others, *parts_of(data, dates, wanted)))
