"""A sample of training rows, and what an additive model of their columns leaves unexplained."""

from typing import Self

import numpy as np

from ...dataset import Dataset
from ...dtypes import Bytes, Floats, Ints
from ...features.target_statistics import targets_of
from ...jit.compiler import kernel, span

_ROWS, _CELLS, _OUTPUTS = 6000, 2_000_000, 8  # The most that are looked at.
_BINS, _EDGE_ROWS, _CODES = 16, 512, 256
_PRIOR_ROWS = 10.0  # Each bin's mean is drawn towards 0 as if by so many rows.
_PASSES, _STEP = 3, 0.5  # Of the additive model, which takes each column in turn.


class Sample:
    def __init__(self, data: Dataset, rows: Ints, random: np.random.Generator) -> None:
        self.random = random
        self.X, self.levels = np.ascontiguousarray(data.X[rows]), data.column_levels
        self.weight = data.dense_weight(rows) / data.dense_weight(rows).mean()

        targets = targets_of(data.y[rows], data.n_classes)
        targets -= np.average(targets, axis=0, weights=self.weight)
        targets /= np.abs(targets).max() or 1.0  # Squares must not overflow.
        self.targets = np.ascontiguousarray(targets[:, np.argsort(-targets.var(axis=0))[:_OUTPUTS]])

        is_level = self.levels > 0
        self.codes = coarse_codes(self.X)
        self.codes[is_level] = np.nan_to_num(self.X[:, is_level].T + 2).clip(0, _CODES - 1)
        self.residuals = self.targets.copy()
        self.strength = self.explain(np.arange(data.n_columns), self.residuals)
        order = np.argsort(-self.strength, kind="stable")
        self.strongest_first: list[int] = order[data.combinable[order]].tolist()

    @classmethod
    def of_some(cls, data: Dataset, rows: Ints, seed: int) -> Self:
        random = np.random.default_rng(seed)
        n_rows = max(_EDGE_ROWS, min(_ROWS, _CELLS // data.n_columns))
        return cls(data, random.permutation(rows)[:n_rows], random)

    def numeric(self, least_values: int, most: int) -> list[int]:
        """The strongest numeric columns that may be combined, of those with enough values."""
        numbers = (column for column in self.strongest_first if not self.levels[column])
        found = (k for k in numbers if n_distinct(self.X[:_EDGE_ROWS, k]) >= least_values)
        return [column for column, _ in zip(found, range(most), strict=False)]

    def categorical(self, most: int) -> list[int]:
        return [column for column in self.strongest_first if self.levels[column] > 2][:most]

    def explain(self, columns: Ints, residuals: Floats) -> Floats:
        """Take an additive model of these columns out of `residuals`. Returns what each accounted for."""
        codes = self.codes[columns]
        return np.asarray(np.sum([self.take_out(codes, residuals) for _ in range(_PASSES)], axis=0))

    def take_out(self, codes: Bytes, residuals: Floats, step: float = _STEP) -> Floats:
        """For each row of `codes` in turn, take a `step` of its bins' means out of `residuals`.

        Returns how much of the squared residuals each one's means explained, less what chance would.
        """
        gains, sums = np.empty(len(codes)), np.empty((_CODES, residuals.shape[1] + 1))
        chance = float(self.weight @ (residuals**2).sum(axis=1)) / len(residuals)
        _take_out(codes, residuals, self.weight, step, chance, sums, gains)
        return gains / (chance or 1.0)

    def gains(self, codes: Bytes, residuals: Floats) -> Floats:
        return self.take_out(codes, residuals, 0.0)


def n_distinct(values: Floats) -> int:
    ordered = np.sort(values)
    return 1 + int((ordered[1:] > ordered[:-1]).sum())


def coarse_codes(values: Floats) -> Bytes:
    """(columns, rows): 16 bins of about equal size for each column of `values`, and 0 where it is missing."""
    ordered = np.sort(values[:: -(-len(values) // _EDGE_ROWS)].T)
    places = (~np.isnan(ordered)).sum(axis=1)[:, None] * np.arange(_BINS) // _BINS
    codes = np.empty(values.shape[::-1], np.uint8)
    edges = np.take_along_axis(ordered, places, axis=1)
    _count_edges(np.ascontiguousarray(values), np.ascontiguousarray(edges), codes)
    return codes


@kernel
def _count_edges(values: Floats, edges: Floats, codes: Bytes) -> None:
    for row in span(0, len(values)):
        for column in span(0, len(codes)):
            value = values[row, column]
            code = int(value == value)
            for edge in range(_BINS):
                code += edges[column, edge] < value
            codes[column, row] = code


@kernel
def _take_out(
    codes: Bytes, residuals: Floats, weight: Floats, step: float, chance: float, sums: Floats, gains: Floats
) -> None:
    """The loop of `Sample.take_out`. `sums` is scratch for each bin's weighted residuals, and its weight."""
    n_rows, n_outputs = residuals.shape
    for column in span(0, len(codes)):
        sums[:] = 0.0
        for row in span(0, n_rows):
            code = codes[column, row]
            sums[code, n_outputs] += weight[row]
            for output in span(0, n_outputs):
                sums[code, output] += weight[row] * residuals[row, output]
        gain = 0.0
        for code in range(_CODES):
            damped = sums[code, n_outputs] + _PRIOR_ROWS
            gain -= chance * sums[code, n_outputs] / damped
            for output in span(0, n_outputs):
                gain += sums[code, output] ** 2 / damped
                sums[code, output] *= step / damped
        gains[column] = max(gain, 0.0)
        for row in span(0, n_rows if step else 0):
            for output in span(0, n_outputs):
                residuals[row, output] -= sums[codes[column, row], output]
