"""Finding columns that mislead: row counters, leaks of the target, and constraints against the data."""

from collections.abc import Collection

import numpy as np

from ...dataset import Dataset
from ...dtypes import Floats, Ints
from .sampling import (
    FEWEST_ROWS,
    centred_targets,
    find_ids,
    linear_design,
    ranks,
    sample,
    some_columns,
    unexplained,
)

_SAMPLE, _LEAK_SAMPLE = 5000, 600
_SIGNIFICANT = 3.0  # Standard errors.
_BENDS = 8  # The periods of a counter, in each of which the target may have another mean.
_SORTED = 0.05  # In a sorted file, the share of the usual steps between classes, or downwards, that is left.
_LEAKED_CLASSES, _LEAKED_RANKS = 0.05, 0.005  # The share of the target's variation that a leak leaves.


def find_counters(data: Dataset, columns: Collection[int]) -> list[int]:
    """Those of these columns that number the rows, in any order: whole, all different, and close together."""
    if len(data) < FEWEST_ROWS:
        return []
    return [column for column in find_ids(data) if column in columns and _counts(data.X[:, column])]


def _counts(values: Floats) -> bool:
    steps = np.diff(np.sort(values))
    return bool(steps.min() >= 1 and (np.median(steps) <= 1 or steps.min() == steps.max()))


def is_real_feature(data: Dataset, counter: int, counters: Collection[int]) -> bool:
    """Whether the target follows a counter, beyond the other columns, and not because it was sorted."""
    from scipy.special import fdtrc  # Slow to import, and a process that only serves has no use for it.

    order = np.argsort(data.X[:, counter])
    if _is_sorted(data.y[order], data.n_classes):
        return False
    part = data.take(order[sample(len(data), _SAMPLE)])
    targets = centred_targets(part.y, part.n_classes)
    others = np.setdiff1d(some_columns(part), list(counters))[: len(part) // 4]
    design, position = linear_design(part, others, targets), np.linspace(0, 1, len(part))
    waves = np.cos(np.pi * np.outer(position, np.arange(1, min(_BENDS, len(part) // 8) + 1)))
    before, after = (np.square(unexplained(d, targets)).sum() for d in (design, np.hstack([design, waves])))
    free = len(part) - design.shape[1] - waves.shape[1]
    ratio = (before - after) / waves.shape[1] / max(after / free, 1e-12)
    return bool(fdtrc(waves.shape[1], free, ratio) < 0.001)


def _is_sorted(y: Floats, n_classes: int) -> bool:
    """A sorted sample rises in uneven steps, where a function of the counter rises smoothly."""
    steps = np.diff(y)
    if n_classes:
        return bool(np.count_nonzero(steps) <= max(n_classes - 1, 4 * _SORTED * len(y) * _unlike(y)))
    is_monotone = min((steps < 0).mean(), (steps > 0).mean()) <= _SORTED / 2
    return bool(is_monotone and np.abs(np.diff(steps)).sum() > np.abs(steps).sum() / 2)


def _unlike(classes: Floats) -> float:
    """The chance that two rows are of different classes."""
    return float(1 - np.square(np.bincount(classes.astype(np.int64)) / len(classes)).sum())


def find_leaks(data: Dataset) -> list[int]:
    """The columns that give the target away alone: rows that are next in their order have the same target."""
    if len(data) < FEWEST_ROWS or data.n_columns == 1:
        return []
    rows = np.random.default_rng(0).permutation(_balanced_sample(data))
    y = data.y[rows] if data.n_classes else ranks(data.y[rows])
    usual = _LEAKED_CLASSES * _unlike(y) if data.n_classes else _LEAKED_RANKS * 2 * y.var()
    cells = data.X[rows].T
    order = np.argsort(cells, axis=1, kind="stable")
    cells, steps = np.take_along_axis(cells, order, axis=1), np.diff(y[order], axis=1)
    is_tie = (cells[:, 1:] == cells[:, :-1]) | np.isnan(cells[:, :-1])
    counted = is_tie | (data.column_levels == 0)[:, None]  # Categories have no order.
    misses = (counted * (steps != 0 if data.n_classes else steps**2)).sum(axis=1)
    borders = (data.column_levels == 0) * max(0, len(np.unique(y)) - 1 if data.n_classes else 0)
    n_pairs = counted.sum(axis=1) - borders
    is_leak = (misses - borders < usual * n_pairs) & (2 * n_pairs > len(rows)) & (~is_tie).any(axis=1)
    return list(np.flatnonzero(is_leak).tolist())


def _balanced_sample(data: Dataset) -> Ints:
    """A rare class must be in it."""
    if not 0 < data.n_classes <= 10:
        return sample(len(data), max(_LEAK_SAMPLE, 10 * data.n_classes))
    members = (np.flatnonzero(data.y == label) for label in range(data.n_classes))
    return np.concatenate([rows[sample(len(rows), _LEAK_SAMPLE // data.n_classes)] for rows in members])


def find_contradicted(data: Dataset) -> list[int]:
    """The columns whose monotone constraint the data clearly oppose, with the other columns held fixed."""
    if data.monotone is None or not data.monotone.any() or data.n_classes > 2:
        return []
    part, constrained = data.take(sample(len(data), _SAMPLE)), np.flatnonzero(data.monotone)
    targets, others = centred_targets(part.y, part.n_classes), some_columns(part)[: len(part) // 4]
    design, found = linear_design(part, others, targets), []
    for column in constrained.tolist():
        known = ~np.isnan(part.X[:, column])
        both = np.column_stack([ranks(part.X[:, column]), targets])[known]
        own, target = unexplained(design[known][:, np.append(True, others != column)], both).T
        against = -data.monotone[column] * (own @ target) * np.sqrt(len(own))
        if against > _SIGNIFICANT * np.sqrt((own @ own) * (target @ target)) + 1e-6:
            found.append(column)
    return found
