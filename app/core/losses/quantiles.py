"""Weighted quantiles in linear time, of all rows or of each leaf's."""

import numpy as np
from numpy.typing import NDArray

from ..dtypes import Floats, Ints
from ..jit.compiler import kernel, span, step


def quantile(values: Floats, weight: Floats, level: float) -> float:
    """The smallest value with at least `level` of the weight at or below it. No weights means equal ones."""
    return _select(values.copy(), weight.copy(), level)


def leaf_quantiles(
    values: Floats, weight: Floats, leaf: NDArray[np.int32], n_leaves: int, level: float
) -> Floats:
    """`quantile` within each leaf."""
    result = np.empty(n_leaves)
    grouped = np.empty_like(values), np.empty_like(weight)
    _select_by_leaf(values, weight, leaf, level, *grouped, np.zeros(n_leaves + 1, np.int64), result)
    return result


@step
def _move_to_front(
    values: Floats, weight: Floats, start: int, stop: int, pivot: float, ties: bool
) -> tuple[int, float]:
    """Move the values under `pivot` (or equal to it, with `ties`) first; return their end and weight."""
    end, moved = start, 0.0
    for i in span(start, stop):
        value, at = values[i], np.uint64(end)
        below = (value < pivot) | (ties & (value == pivot))
        # Swapping whether or not it is below avoids a branch that could not be predicted.
        values[i], values[at] = values[at], value
        if len(weight):
            moved += weight[i] * below
            weight[i], weight[at] = weight[at], weight[i]
        end += below
    return end, moved if len(weight) else float(end - start)


@kernel
def _select(values: Floats, weight: Floats, level: float) -> float:
    """The weighted quantile by quickselect, which reorders `values` and `weight` (rows,)."""
    total = 0.0 if len(weight) else float(len(values))
    for w in weight:
        total += w
    wanted = level * total * (1 - 1e-12)  # Rounding must not carry an exact tie over to the next value.
    start, stop, seed = 0, len(values), 1
    while stop - start > 1:
        seed = seed * 48271 % 2147483647
        a, b, c = values[start + seed % (stop - start)], values[(start + stop) // 2], values[stop - 1]
        pivot: float = max(min(a, b), min(max(a, b), c))
        end, moved = _move_to_front(values, weight, start, stop, pivot, False)
        if end == start:
            end, moved = _move_to_front(values, weight, start, stop, pivot, True)
            if moved >= wanted or end in (start, stop):
                return pivot
        if moved >= wanted:
            stop = end
        else:
            start, wanted = end, wanted - moved
    return float(values[start]) if len(values) else 0.0


@kernel
def _select_by_leaf(
    values: Floats,
    weight: Floats,
    leaf: NDArray[np.int32],
    level: float,
    grouped: Floats,
    grouped_weight: Floats,
    ends: Ints,
    result: Floats,
) -> None:
    """Write each leaf's quantile to `result` (leaves,), after a counting sort of the rows by `leaf`.

    `grouped` and `grouped_weight` (rows,) are scratch, and so is `ends` (leaves + 1,), which must be zeros.
    """
    for i in span(0, len(values)):
        ends[np.uint32(leaf[i] + 1)] += 1
    for index in range(len(result)):
        ends[index + 1] += ends[index]
    for i in span(0, len(values)):
        at = np.uint64(ends[np.uint32(leaf[i])])
        ends[np.uint32(leaf[i])] += 1
        grouped[at] = values[i]
        if len(weight):
            grouped_weight[at] = weight[i]
    start = 0
    for index in range(len(result)):
        result[index] = _select(grouped[start : ends[index]], grouped_weight[start : ends[index]], level)
        start = ends[index]
