"""Target statistics: a category with many levels becomes the mean target of each level, and its count.

A row's own target must not reach its encoding, or trees would read the answer from it. So, as in
CatBoost, the training rows are put in a random order and each is encoded from the rows before it.
Other rows, and the model, use the statistics of all training rows. The rows that one of `Dataset.groups`
has in a level count as a single row, so none of them is encoded from another.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from ..dataset import Dataset
from ..dtypes import Floats, Indices, Ints, rounded
from ..jit.compiler import kernel
from .derived import Fitted
from .encoding import Encoding, level_keys

_SIGNIFICANT = 3.0  # Standard deviations above what random levels would show.
_FEW_LEVELS, _MANY_ROWS = 32, 50  # With so few levels, or so many rows for each, even noise does no harm.
_PAIRED_COLUMNS, _PAIRS, _PAIR_ROWS = 10, 24, 100_000
_PAIR_LEVELS = 300  # Trees can tell fewer combinations apart by themselves.
_RARE = 8
_MEAN_BITS = 12


class Effect(NamedTuple):
    """How far the levels' means differ."""

    significance: float
    prior_weight: float  # How many rows the overall mean is worth in a level's: noise over signal.


def targets_of(y: Floats, n_classes: int) -> Floats:
    """What is averaged, as (rows, outputs): the target, or an indicator for each of more than two classes."""
    return (y[:, None] == np.arange(n_classes)).astype(np.float64) if n_classes > 2 else y[:, None].copy()


class _Cells(NamedTuple):
    """Training rows, with those of one group and one level merged."""

    levels: Ints
    targets: Floats
    weight: Floats
    order: Ints  # In which they are encoded.
    of_row: Ints | slice


class Encoder:
    """Encodes the `rows` of a data set, from the targets of the first `n_train` of them."""

    def __init__(
        self, data: Dataset, rows: Indices, n_train: int, seed: int, targets: Floats | None = None
    ) -> None:
        """`targets` (n_train, outputs) take the place of the data's own."""
        self._data, self._rows, train = data, rows, rows[:n_train]
        self._weight = data.dense_weight(train)
        self._order = np.random.default_rng(seed).permutation(n_train)
        self._targets = targets_of(data.y[train], data.n_classes) if targets is None else targets.copy()
        self._targets -= np.average(self._targets, axis=0, weights=self._weight)
        self._targets /= np.abs(self._targets).max() or 1.0  # Fourth powers must not overflow.
        self._groups = None if data.groups is None else data.groups[train]

    def encode(self, columns: tuple[int, ...]) -> Fitted | None:
        """The mean targets and counts of one or more columns; None if the levels are noise, as ids are."""
        n_train, codes = len(self._order), self._data.X[:, columns][self._rows]
        sources = tuple(range(len(columns)))
        known, levels = np.unique(level_keys(codes[:n_train], sources), return_inverse=True)
        cells = self._cells(levels, slice(None), self._targets, self._order)
        effect = effect_of(cells.levels, cells.targets, cells.weight)
        if effect.significance < _SIGNIFICANT and len(known) > max(
            _FEW_LEVELS, len(cells.levels) / _MANY_ROWS
        ):
            return None
        seen, values = _ordered_means(cells, effect.prior_weight)
        # A new row counts the training rows of its level, so a training row counts the others. Among
        # common levels that matters less than being told apart by a count that stays the same.
        counts = np.bincount(cells.levels, minlength=len(values))
        seen, values = (
            np.column_stack([rounded(seen, _MEAN_BITS), (counts - (counts < _RARE))[cells.levels]])[
                cells.of_row
            ],
            np.column_stack([rounded(values, _MEAN_BITS), counts]),
        )
        others = Encoding(sources, known, values).compute(codes[n_train:])
        return Fitted(Encoding(columns, known, values), np.vstack([seen, others]))

    def informative_pairs(self) -> list[tuple[int, int]]:
        """The pairs of columns whose combinations say most about what the columns alone leave unexplained."""
        sizes = self._data.column_levels
        sample = self._order[:_PAIR_ROWS]
        residuals, in_turn, levels = self._targets[sample], np.arange(len(sample)), {}
        for column in np.argsort(sizes, kind="stable")[-_PAIRED_COLUMNS:].tolist():
            if sizes[column]:
                levels[column] = own = level_keys(self._data.X, (column,))[self._rows[sample]]
                cells = self._cells(own, sample, residuals, in_turn)
                prior_weight = effect_of(cells.levels, cells.targets, cells.weight).prior_weight
                residuals -= _ordered_means(cells, prior_weight)[0][cells.of_row]
        found = []
        for a, b in combinations(sorted(levels), 2):
            if sizes[a] * sizes[b] > _PAIR_LEVELS:
                _, both = np.unique(levels[a] << 32 | levels[b], return_inverse=True)
                cells = self._cells(both, sample, residuals, in_turn)
                found.append((effect_of(cells.levels, cells.targets, cells.weight).significance, a, b))
        most = max(4, _PAIRS // residuals.shape[1])
        return [
            (a, b) for significance, a, b in sorted(found, reverse=True)[:most] if significance > _SIGNIFICANT
        ]

    def _cells(self, levels: Ints, rows: Ints | slice, targets: Floats, order: Ints) -> _Cells:
        """`levels` and `targets` are those of these training rows."""
        weight = self._weight[rows]
        if self._groups is None:
            return _Cells(levels, targets, weight, order, slice(None))
        keys, of_row = np.unique(levels << 32 | self._groups[rows], return_inverse=True)
        weights = np.bincount(of_row, weight)
        means = np.column_stack([np.bincount(of_row, weight * each) / weights for each in targets.T])
        return _Cells(
            keys >> 32, means, weights / np.bincount(of_row), self._order[self._order < len(keys)], of_row
        )


def effect_of(levels: Ints, centred: Floats, weight: Floats) -> Effect:
    """A one-way analysis of variance, from the products of two different rows of one level.

    If the level has no effect, such a product has a mean of 0; otherwise its mean is the effect's variance.
    """
    weights = np.bincount(levels, weight)
    damp = 1 / np.maximum(weights, 1.0)  # So that the largest levels do not drown the rest.

    def products(values: Floats, scale: Floats) -> float:
        return float((scale * (np.bincount(levels, values) ** 2 - np.bincount(levels, values**2))).sum())

    terms = (centred * weight[:, None]).T
    signal, noise = (
        sum(products(term, damp) for term in terms),
        sum(2 * products(term**2, damp**2) for term in terms),
    )
    n_products = products(weight, damp)
    if min(signal, noise, n_products) <= 1e-12:
        return Effect(0.0, 100.0)
    variance = np.average((centred**2).sum(axis=1), weights=weight)
    return Effect(signal / noise**0.5, float(np.clip(variance * n_products / signal - 1, 1.0, 100.0)))


def _ordered_means(cells: _Cells, prior_weight: float) -> tuple[Floats, Floats]:
    """Each row's level's mean over the rows before it; and each level's over all rows, then the prior."""
    levels, targets, weight, order, _ = cells
    before, sums = np.zeros_like(targets), np.zeros((levels.max() + 2, targets.shape[1]))
    weights = np.full(len(sums), prior_weight)
    _accumulate(order, levels, targets, weight, sums, weights, before)
    return before, sums / weights[:, None]


@kernel
def _accumulate(
    order: Ints, levels: Ints, targets: Floats, weight: Floats, sums: Floats, weights: Floats, before: Floats
) -> None:
    """Add each row in turn to its level's `sums` and `weights`, and first write their ratio to `before`."""
    for row in order:
        level = levels[row]
        for output in range(targets.shape[1]):
            before[row, output] = sums[level, output] / weights[level]
            sums[level, output] += weight[row] * targets[row, output]
        weights[level] += weight[row]
