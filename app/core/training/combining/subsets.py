"""Target statistics of subsets of the columns, in which whole numbers count as categories.

They find what belongs to one exact combination of values, such as a product that no column names. Each
subset grows from one column by adding whichever lets a row's error be told best from the rows that match it.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ...dataset import Dataset
from ...dtypes import Floats, Ints
from ...features.derived import Fitted
from ...features.encoding import MOST_COLUMNS, most_codes
from ...features.target_statistics import Encoder
from ...jit.compiler import kernel, span
from .sample import Sample, n_distinct

Hashes = NDArray[np.uint64]

_SEARCHED_ROWS, _COLUMNS, _TRIED, _SUBSETS = 30_000, 16, 6, 6  # The most of each.
_ROWS_FOR_A_VALUE = 8  # A numeric column with fewer is a measurement.
_FEWEST_CELLS = 30  # Trees can tell fewer combinations apart by themselves.
_PRIOR_ROWS, _LEAST_GAIN, _SETBACK, _STEP = 3.0, 25.0, 0.8, 0.7
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def encode_subsets(data: Dataset, rows: Ints, n_train: int, seed: int) -> list[Fitted]:
    """What is averaged is not the target, but what an additive model leaves of it."""
    sample = Sample(data, rows[:n_train], np.random.default_rng(seed))
    # The rows of a group would only predict each other.
    order = sample.random.permutation(n_train)
    groups = data.groups_of(rows[order])
    searched = order if groups is None else order[np.sort(np.unique(groups, return_index=True)[1])]
    subsets = dict.fromkeys(_Search(sample, searched[:_SEARCHED_ROWS]).subsets())
    if not subsets:
        return []
    encoder = Encoder(data, rows, n_train, seed, sample.residuals)
    return [fitted for subset in subsets if (fitted := encoder.encode(subset))]


class _Search:
    def __init__(self, sample: Sample, rows: Ints) -> None:
        self._random, self._residuals = sample.random, sample.residuals[rows]
        self._codes: dict[int, Hashes] = {}
        self._sizes: dict[int, float] = {}
        for column in sample.strongest_first[: 4 * _COLUMNS]:
            values = np.nan_to_num(sample.X[rows, column], nan=-2) + 2
            is_whole = values.min() >= 0 and values.max() < most_codes(1) and (values == values.round()).all()
            if is_whole and len(self._codes) < _COLUMNS:
                most_values = len(rows) if sample.levels[column] else len(rows) / _ROWS_FOR_A_VALUE
                if 1 < n_distinct(values) <= most_values:
                    self._codes[column], self._sizes[column] = values.astype(np.uint64), values.max()
        self._bits = len(rows).bit_length() + 2  # Few cells then share a bucket.
        self._sums = np.zeros((2**self._bits, self._residuals.shape[1] + 1))

    def subsets(self) -> Iterator[tuple[int, ...]]:
        starts = self._random.permutation(list(self._codes)).tolist()
        for start in starts[: max(2, _SUBSETS // self._residuals.shape[1])]:
            if found := self._grow(start):
                subset, explained = found
                self._residuals -= _STEP * explained
                yield tuple(sorted(subset))

    def _grow(self, start: int) -> tuple[list[int], Floats] | None:
        """The best subset on the way from this column, and what it explains of the residuals."""
        subset: list[int] = []
        keys, options, best, best_gain = np.zeros(len(self._residuals), np.uint64), [start], None, 0.0
        while options:
            trials = {column: self._try((keys + self._codes[column]) * _MIXER) for column in options}
            subset.append(max(trials, key=lambda column: trials[column][0]))
            gain, n_cells, explained = trials[subset[-1]]
            if gain > best_gain and n_cells > _FEWEST_CELLS:
                best, best_gain = (subset.copy(), explained), gain
            elif gain < _SETBACK * best_gain:
                break
            keys, options = (keys + self._codes[subset[-1]]) * _MIXER, self._next_to(subset)
        return best if best_gain > _LEAST_GAIN else None

    def _next_to(self, subset: list[int]) -> list[int]:
        """Some of the columns that a key has room for beside these."""
        room = most_codes(len(subset) + 1) if len(subset) < MOST_COLUMNS else 0
        if any(self._sizes[column] >= room for column in subset):
            return []
        others = [column for column, size in self._sizes.items() if size < room and column not in subset]
        return list(self._random.permutation(others)[:_TRIED].tolist())

    def _try(self, keys: Hashes) -> tuple[float, int, Floats]:
        """The gain in rows' worth of error, the number of cells, and the part of the residuals explained."""
        residuals, means = self._residuals, np.empty_like(self._residuals)
        n_cells = _means_of_others(keys >> np.uint64(64 - self._bits), residuals, self._sums, means)
        agreement = max(0.0, np.einsum("ij,ij->", means, residuals))
        slope = agreement / (np.einsum("ij,ij->", means, means) or 1.0)
        variance = np.einsum("ij,ij->", residuals, residuals) / len(residuals)
        return slope * agreement / (variance or 1.0), n_cells, slope * means


@kernel
def _means_of_others(cells: Hashes, residuals: Floats, sums: Floats, means: Floats) -> int:
    """Write to `means` the damped mean of the other residuals in each row's cell. Returns how many cells.

    `sums` (cells, outputs + 1) is scratch, which is all 0 before and after.
    """
    n_cells, (n_rows, n_outputs) = 0, residuals.shape
    for row in span(0, n_rows):
        n_cells += sums[cells[row], n_outputs] == 0
        sums[cells[row], n_outputs] += 1
        for output in span(0, n_outputs):
            sums[cells[row], output] += residuals[row, output]
    for row in span(0, n_rows):
        for output in span(0, n_outputs):
            others = sums[cells[row], output] - residuals[row, output]
            means[row, output] = others / (sums[cells[row], n_outputs] + _PRIOR_ROWS)
    for row in span(0, n_rows):
        for output in span(0, n_outputs + 1):
            sums[cells[row], output] = 0
    return n_cells
