"""Finding a column of repeated subjects, such as patients, whose rows a model could tell by heart.

Three things must hold. Rows of one value have like targets. The values are subjects, not categories or
amounts: they are many and small, or the other columns recognise them. And a model that has never seen a
subject errs in the same way on all its rows, so that having seen it would flatter the figure.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...dataset import Dataset
from ...dtypes import Floats, Ints
from ...features.target_statistics import effect_of
from ...losses import Loss
from ..splits import SubjectSplit
from .sampling import centred_targets, others_mean, pilot_errors, pilot_size, ranks, sample, some_columns

_FEWEST_SUBJECTS = 8
_MANY = 4  # Subjects are many if they outnumber a subject's rows by so much.
_SIGNIFICANT = 3.5  # Standard errors.
_RECOGNISED = 0.9  # How often a row is nearer to one of its own subject than to one of another.
_LEAST_FLATTERY = 0.02  # The share of the squared error that knowing the subject must explain.
_LATE, _RETURNING = 0.15, 0.8  # Shares: of all rows, and of those late ones.
_PAIRS, _PILOTS = 1000, 3


class Labels(NamedTuple):
    """A column that may name subjects."""

    values: Floats
    is_ordered: bool  # Whole numbers, which may be amounts instead.
    feature: int | None  # Its place in X, if it has one.


def groups_of(values: Floats) -> Ints:
    """A number for each value, in their order. A row without one is a group of its own."""
    return np.unique(values, return_inverse=True, equal_nan=False)[1]


def find_subjects(
    data: Dataset, candidates: Mapping[int, Labels], loss: Loss, among: Ints | None
) -> int | None:
    """The key of the candidate that would flatter the figure most, if any would, `among` these rows."""
    if not candidates:
        return None
    if among is not None:
        data = data.take(among)
        candidates = {key: each._replace(values=each.values[among]) for key, each in candidates.items()}
    rows = sample(len(data), max(3000, int(30 * len(data) ** 0.5)))  # Enough to meet pairs of one subject.
    screen = _Screen(data, rows)
    likeness = {key: screen.likeness(labels) for key, labels in candidates.items()}
    likely = sorted(filter(likeness.__getitem__, likeness), key=likeness.__getitem__, reverse=True)
    flattery = {key: _flattery(data, candidates[key], loss) for key in likely[:_PILOTS]}
    return max(
        (key for key in flattery if flattery[key] > _LEAST_FLATTERY), key=flattery.__getitem__, default=None
    )


class _Screen:
    """The tests that need no model, on a sample of the rows."""

    def __init__(self, data: Dataset, rows: Ints) -> None:
        self._data, self._rows, self._columns = data, rows, some_columns(data)
        self._targets = centred_targets(data.y[rows], data.n_classes)
        self._is_level = np.append(data.column_levels[self._columns] > 0, bool(data.n_classes))
        self._ranks: Floats | None = None

    def likeness(self, labels: Labels) -> float:
        """The share of the target's variance that lies between its values; 0 if those are no subjects."""
        groups = groups_of(labels.values[self._rows])
        sizes, n_rows = np.bincount(groups), len(self._data)
        # Both as a random row finds them, so that a few large categories among many rare ones count as few.
        size = 1 + (sizes @ (sizes - 1)) / len(groups) * (n_rows - 1) / (len(groups) - 1)
        n_subjects = n_rows / size
        if n_subjects < _FEWEST_SUBJECTS or size == 1:
            return 0.0
        effect = effect_of(groups, self._targets, np.ones(len(groups)))
        if effect.significance < _SIGNIFICANT:
            return 0.0
        are_many = n_subjects >= _MANY * size
        is_telling, recognised = self._traits(groups, labels)
        if labels.is_ordered and not is_telling.any():
            return 0.0
        is_dropped = labels.feature is None
        is_subject = are_many or recognised >= _RECOGNISED or (is_dropped and is_telling[:-1].any())
        return is_subject / (1 + effect.prior_weight)

    def _traits(self, groups: Ints, labels: Labels) -> tuple[Floats, float]:
        """How much each column, and last the target, is a trait of the subject; and how well they tell one.

        A row is set beside one of its own value and one of the next. For an amount those are equally near.
        """
        random = np.random.default_rng(0)
        if not labels.is_ordered:
            groups = random.permutation(groups.max() + 1)[groups]
        sizes, order = np.bincount(groups), np.lexsort((random.random(len(groups)), groups))
        pairs = np.flatnonzero(np.diff(groups[order]) == 0)
        pairs = pairs[sample(len(pairs), _PAIRS)]
        row, own = order[pairs], order[pairs + 1]
        beside = np.where(groups[row] + 1 < len(sizes), groups[row] + 1, groups[row] - 1)
        other = order[(np.cumsum(sizes) - sizes)[beside] + random.integers(sizes[beside])]
        anyone = random.integers(len(groups), size=len(row))

        usual = np.maximum(self._distances(row, anyone).mean(axis=0), 1e-9)
        gaps = (self._distances(row, other) - self._distances(row, own)) / usual
        gaps[:, np.flatnonzero(self._columns == labels.feature)] = 0
        by_subject = np.add.reduceat(gaps, np.flatnonzero(np.diff(groups[row], prepend=-1)))
        # Against the spread about the mean, or with few subjects no trait could ever reach the bar.
        error = by_subject.std(axis=0) * len(by_subject) ** 0.5
        is_telling = (by_subject.sum(axis=0) > _SIGNIFICANT * error) & (len(by_subject) >= _FEWEST_SUBJECTS)
        traits = np.where(is_telling & (gaps.mean(axis=0) > 0.05), gaps.mean(axis=0), 0.0)
        return traits, float((gaps[:, :-1] @ traits[:-1] ** 2 > 0).mean())

    def _distances(self, a: Ints, b: Ints) -> Floats:
        if self._ranks is None:
            cells = self._data.X[np.ix_(self._rows, self._columns)]
            self._ranks = np.column_stack([ranks(values) for values in (*cells.T, self._data.y[self._rows])])
        apart = np.abs(self._ranks[a] - self._ranks[b])
        return np.where(self._is_level, apart > 0, apart)


def _flattery(data: Dataset, labels: Labels, loss: Loss) -> float:
    """How much of a pilot's error on new subjects their other rows would have explained."""
    groups = groups_of(labels.values)
    order = np.random.default_rng(0).permutation(groups.max() + 1)
    enough = np.searchsorted(np.cumsum(np.bincount(groups)[order]), pilot_size(len(data)))
    rows = np.flatnonzero(np.isin(groups, order[: max(int(enough), 4 * _FEWEST_SUBJECTS) + 1]))
    rows = rows[sample(len(rows), 2 * pilot_size(len(data)))]
    part = replace(data.take(rows), unused=() if labels.feature is None else (labels.feature,))
    subjects = np.unique(groups[rows], return_inverse=True)[1]
    errors = pilot_errors(part, loss, SubjectSplit(subjects).folds(part, 2, 0))
    effect = effect_of(subjects, errors, np.ones(len(rows)))
    if effect.significance < _SIGNIFICANT:
        return 0.0
    left = [each - others_mean(subjects, each, effect.prior_weight) for each in errors.T]
    return float(1 - np.square(left).sum() / np.square(errors).sum())


def do_return(subjects: Ints, time: Floats) -> bool:
    """Whether the latest rows are nearly all of subjects that had been seen before."""
    is_late = time >= np.nanquantile(time, 1 - _LATE)
    return bool(np.isin(subjects[is_late], subjects[~is_late]).mean() >= _RETURNING)
