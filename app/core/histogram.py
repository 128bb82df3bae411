"""Running sums of a branch's pairs over each feature's bins: all that is needed to judge its splits.

Only the smaller child's rows are read. The larger child's sums are its parent's less its sibling's.
"""

import numpy as np
from numpy.typing import NDArray

from app.core.dtypes import Ints, Record, Records, Rows
from app.core.intrinsics import add_pair, prefetch
from app.core.jit import span, step
from app.core.layout import STRIDE, Layout

_AHEAD = 24  # Rows between asking for a row's memory and using it.


@step
def build(layout: Layout, block: int, branch: Record, rows: Rows, pairs: Ints, histogram: Ints) -> None:
    """Fill in one block's share of a branch's histogram."""
    first = layout.block_starts[block]
    features, cells = layout.features[first : layout.block_starts[block + 1]], histogram[first * STRIDE :]
    for place in range(len(features)):
        for cell in span(place * STRIDE, place * STRIDE + features[place]["n_bins"]):
            cells[cell, 0] = cells[cell, 1] = 0
    if block < len(layout.dense):
        _add_dense(layout.dense[block], len(features), rows, pairs, cells)
    else:
        _add_sparse(layout.sparse_starts[block - len(layout.dense)], layout.sparse_cells, rows, pairs, cells)
    _accumulate(features, branch, cells)


@step
def _add_dense(words: Ints, width: int, rows: Rows, pairs: Ints, cells: Ints) -> None:
    for i in span(0, len(rows)):
        later = np.int64(rows[min(i + np.uint64(_AHEAD), np.uint64(len(rows) - 1))])
        prefetch(words, later * words.shape[1])
        prefetch(pairs, later * 2)
        row = rows[i]
        gradient, hessian = pairs[row, 0], pairs[row, 1]
        for word in range(4):  # Fixed counts unroll, and the tests on `width` are always predicted.
            if 8 * word < width:
                bins = words[row, word]
                for byte in range(8):
                    if 8 * word + byte < width:
                        add_pair(
                            cells, (8 * word + byte) * STRIDE + (bins >> 8 * byte & 255), gradient, hessian
                        )


@step
def _add_sparse(starts: Ints, listed: NDArray[np.uint16], rows: Rows, pairs: Ints, cells: Ints) -> None:
    last = np.uint64(len(rows) - 1)
    for i in span(0, len(rows)):
        later, sooner = rows[min(i + np.uint64(_AHEAD), last)], rows[min(i + np.uint64(_AHEAD // 2), last)]
        prefetch(starts, later)
        prefetch(pairs, np.int64(later) * 2)
        prefetch(listed, starts[sooner])
        row = rows[i]
        gradient, hessian = pairs[row, 0], pairs[row, 1]
        for entry in span(starts[row], starts[row + np.uint32(1)]):
            add_pair(cells, listed[entry], gradient, hessian)


@step
def _accumulate(features: Records, branch: Record, cells: Ints) -> None:
    for place in range(len(features)):
        first, stop = place * STRIDE, place * STRIDE + features[place]["n_bins"]
        gradient = hessian = 0
        for cell in span(first, stop):
            gradient, hessian = gradient + cells[cell, 0], hessian + cells[cell, 1]
            cells[cell, 0], cells[cell, 1] = gradient, hessian
        if hessian != branch["hessian"]:  # The rows that a sparse block does not list are in the common bin.
            gradient, hessian = branch["gradient"] - gradient, branch["hessian"] - hessian
            for cell in span(first + features[place]["common"], stop):
                cells[cell, 0] += gradient
                cells[cell, 1] += hessian


@step
def subtract(layout: Layout, block: int, sibling: Ints, parent: Ints) -> None:
    """Turn one block's share of a parent's histogram into that of its other child."""
    for place in range(layout.block_starts[block], layout.block_starts[block + 1]):
        for cell in span(place * STRIDE, place * STRIDE + layout.features[place]["n_bins"]):
            parent[cell, 0] -= sibling[cell, 0]
            parent[cell, 1] -= sibling[cell, 1]


@step
def accumulate_sorted(entries: Ints, pairs: Ints, sums: Ints, bins: Ints) -> int:
    """The same running sums from presorted rows, for bin 0 and the bins that have rows. Returns their number."""
    gradient = hessian = count = before = 0
    sums[0, 0] = sums[0, 1] = bins[0] = 0
    for entry in entries:
        row, bin_ = np.uint32(entry & 0xFFFFFFFF), entry >> 32
        gradient, hessian = gradient + pairs[row, 0], hessian + pairs[row, 1]
        count, before = count + (bin_ != before), bin_
        at = np.uint64(count)
        sums[at, 0], sums[at, 1], bins[at] = gradient, hessian, bin_
    return count + 1
