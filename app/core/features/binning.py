"""Features as small integers. Trees then search among a few hundred bins instead of all values."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..dtypes import Flags, Floats, Indices, Ints, as_matrix
from ..inputs import AnyMatrix
from ..jit.compiler import kernel, span, step
from ..jit.threads import parallel_map
from .bin_mapper import BLOCK, LEVEL_EDGES, PAGE, BinMapper

_SAMPLE = 2**17  # Rows that place the edges of a column with many values.
_CHUNK_CELLS = 2**18  # Cells that a thread bins in one go.


@dataclass(frozen=True, eq=False)
class Bins:
    """Bin 0 is missing, and bin b holds the values up to `upper_edges[b - 1]`."""

    codes: NDArray[Any]  # (features, rows padded to whole blocks); bytes when the bins fit.
    upper_edges: list[Floats]
    ids: Ints  # The number that the model knows each feature by.
    categorical: Flags

    def take(self, rows: Indices) -> Self:
        return replace(self, codes=self.codes.take(np.pad(rows, (0, -len(rows) % BLOCK)), axis=1))

    def beside(self, other: "Bins") -> "Bins":
        return Bins(
            np.concatenate([self.codes, other.codes]),
            self.upper_edges + other.upper_edges,
            np.concatenate([self.ids, other.ids]),
            np.concatenate([self.categorical, other.categorical]),
        )


def bin_columns(
    X: AnyMatrix, columns: Ints, categorical: Flags, n_seen: int, max_bins: int | None, threads: int
) -> Bins:
    """Bin some columns of X by edges from its first `n_seen` rows. No `max_bins` gives each value a bin."""
    sample = np.sort(
        np.random.default_rng(0).choice(n_seen, _SAMPLE if n_seen > _SAMPLE else 0, replace=False)
    )

    def edges_of(index: int, _: int) -> Floats:
        column = int(columns[index])
        if categorical[index]:
            return np.append(LEVEL_EDGES, np.inf)
        if max_bins is None:
            values = X[:, column]
            return np.append(np.unique(values[~np.isnan(values)]), np.inf)
        if len(sample):
            values, counts = _distinct(X[sample, column])
            # Among fewer values, a rare one that the sample lacks may deserve a bin.
            if len(values) > 4 * max_bins:
                return _quantile_edges(values, counts, max_bins)
        return _quantile_edges(*_distinct(X[:n_seen, column]), max_bins)

    threads = threads if len(X) > 8 * BLOCK else 1
    upper_edges = parallel_map(edges_of, len(columns), threads, 1)
    return Bins(_codes(X, columns, upper_edges, threads), upper_edges, columns, categorical)


def _codes(X: AnyMatrix, columns: Ints, upper_edges: list[Floats], threads: int) -> NDArray[Any]:
    fit_bytes = all(len(run) <= PAGE + 1 for run in upper_edges)
    codes: NDArray[Any] = np.zeros(
        (len(columns), len(X) + -len(X) % BLOCK), np.uint8 if fit_bytes else np.uint32
    )
    if fit_bytes:
        mapper = BinMapper.of(list(columns), [run[:-1] for run in upper_edges])
        chunk = BLOCK * max(2, _CHUNK_CELLS // (BLOCK * X.shape[1]))
        parallel_map(
            lambda a, b: mapper.fill(as_matrix(X[a:b]), b - a, codes[None], a), len(X), threads, chunk
        )
    else:
        for row, column, run in zip(codes, columns, upper_edges, strict=True):
            values = X[:, column]
            row[: len(X)] = np.where(np.isnan(values), 0, np.searchsorted(run, values) + 1)
    return codes


def _distinct(column: Floats) -> tuple[Floats, Ints]:
    values, counts = np.sort(column), np.empty(len(column), np.int64)
    n_values = _count_runs(values, counts)
    return values[:n_values], counts[:n_values]


@kernel
def _count_runs(values: Floats, counts: Ints) -> int:
    """Move the distinct sorted `values` to the front, without NaN, fill `counts`, and return how many."""
    n_values, run = 0, 0
    for i in span(0, len(values)):
        value, at = values[i], np.uint64(n_values)
        if value != value:
            break
        is_last = i + 1 == len(values) or values[np.uint64(i + 1)] != value
        values[at], counts[at] = value, run + 1
        n_values += is_last
        run = 0 if is_last else run + 1
    return n_values


def _quantile_edges(values: Floats, counts: Ints, max_bins: int) -> Floats:
    upper_edges = np.full(max_bins, np.inf)
    return upper_edges[: _place_edges(values, counts, upper_edges) + 1]


@step
def midway(below: float, above: float) -> float:
    """A threshold that parts two values, even at the ends of float64's range or precision."""
    middle = below / 2 + above / 2
    return middle if below <= middle < above else below


@kernel
def _place_edges(values: Floats, counts: Ints, edges: Floats) -> int:
    """Write `edges` for bins of equal count, from distinct `values` and `counts`. Returns how many.

    A *heavy* value, with more rows than such a bin, has a bin to itself. The others share the remaining bins.
    """
    heavy, n_heavy, light_rows = 1, 0, 0  # When the values fit, each counts as heavy.
    if len(values) > len(edges):
        heavy = counts.sum() + 1
        for _ in range(8):
            n_heavy, light_rows = 0, 0
            for i in span(0, len(counts)):
                n_heavy += counts[i] >= heavy
                light_rows += 0 if counts[i] >= heavy else counts[i]
            lower = light_rows // (len(edges) - n_heavy) + 1
            if lower >= heavy or _ == 7:
                break
            heavy = lower
    n_edges = filled = 0
    for i in span(0, len(values) - 1):
        if counts[i] >= heavy:
            n_heavy -= 1
        else:
            filled += counts[i]
        light_bins, after = len(edges) - n_edges - n_heavy, i + np.uint64(1)
        is_full = light_bins > 0 and (filled * light_bins >= light_rows or counts[after] >= heavy)
        if (counts[i] >= heavy or is_full) and n_edges < len(edges) - 1:
            edges[n_edges] = midway(values[i], values[after])
            n_edges, light_rows, filled = n_edges + 1, light_rows - filled, 0
    return n_edges
