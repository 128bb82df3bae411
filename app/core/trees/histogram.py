"""Running sums of a branch's pairs over each feature's bins: all that is needed to judge its splits.

Only the smaller child's rows are read. The larger child's sums are its parent's less its sibling's.
"""

import numpy as np
from numpy.typing import NDArray

from app.core.dtypes import Ints, Pairs, Record, Rows
from app.core.machine.intrinsics import accumulate_pairs, add_pair, prefetch
from app.core.machine.jit import routine, span, step
from app.core.trees.layout import SPARSE_RUN, STRIDE, Layout

_AHEAD = 80  # Rows between asking for a row's memory and using it.


@routine
def build(layout: Layout, block: int, rows: Rows, pairs: Pairs, histogram: Pairs) -> None:
    """Sum some rows by bin, in one block's share of a histogram."""
    first, stop = layout.block_starts[block], layout.block_starts[block + 1]
    flat, cells = histogram.view(np.int64), histogram[first * STRIDE :]
    for feature in range(first, stop):
        for i in span(2 * feature * STRIDE, 2 * (feature * STRIDE + layout.features[feature]["n_bins"])):
            flat[i] = 0
    if block < len(layout.dense):
        _add_dense(layout.dense[block], stop - first, rows, pairs, cells)
    else:
        _add_sparse(layout.sparse_starts[block - len(layout.dense)], layout.sparse_cells, rows, pairs, cells)


@step
def _add_dense(words: Ints, width: int, rows: Rows, pairs: Pairs, cells: Pairs) -> None:
    for i in span(0, len(rows)):
        later = rows[min(i + np.uint64(_AHEAD), np.uint64(len(rows) - 1))]
        prefetch(words, later * words.shape[1])
        prefetch(pairs, later)
        row = rows[i]
        gradient, hessian = pairs[row]["gradient"], pairs[row]["hessian"]
        for word in range(4):  # Fixed counts unroll, and the tests on `width` are always predicted.
            if 8 * word + 8 <= width:
                _add_word(cells, word, words[row, word], 8, gradient, hessian)
            elif 8 * word < width:
                _add_word(cells, word, words[row, word], width - 8 * word, gradient, hessian)
                break
            else:
                break


@step
def _add_word(cells: Pairs, word: int, bins: int, count: int, gradient: int, hessian: int) -> None:
    for byte in range(8):
        if byte < count:
            add_pair(cells, (8 * word + byte) * STRIDE + (bins >> 8 * byte & 255), gradient, hessian)


@step
def _add_sparse(starts: Ints, listed: NDArray[np.uint16], rows: Rows, pairs: Pairs, cells: Pairs) -> None:
    last = np.uint64(len(rows) - 1)
    for i in span(0, len(rows)):
        later, sooner = rows[min(i + np.uint64(_AHEAD), last)], rows[min(i + np.uint64(_AHEAD // 2), last)]
        prefetch(starts, later)
        prefetch(pairs, later)
        prefetch(listed, starts[sooner])
        row = rows[i]
        gradient, hessian = pairs[row]["gradient"], pairs[row]["hessian"]
        for run in range(starts[row], starts[row + np.uint32(1)], SPARSE_RUN):
            for entry in range(SPARSE_RUN):
                add_pair(cells, listed[np.uint64(run + entry)], gradient, hessian)


@step
def accumulate(layout: Layout, feature: int, branch: Record, histogram: Pairs) -> None:
    """Turn one feature's sums by bin into running sums."""
    first, stop = feature * STRIDE, feature * STRIDE + layout.features[feature]["n_bins"]
    accumulate_pairs(histogram, first, stop)
    last = histogram[stop - 1]
    gradient, hessian = branch["gradient"] - last["gradient"], branch["hessian"] - last["hessian"]
    if hessian:  # The rows that a sparse block does not list are in the common bin.
        for cell in span(first + layout.features[feature]["common"], stop):
            add_pair(histogram, cell, gradient, hessian)


@step
def combine(layout: Layout, feature: int, histogram: Pairs, other: Pairs, subtract: bool) -> None:
    """Add one feature's share of another histogram, or take it away."""
    cells, others = histogram.view(np.int64), other.view(np.int64)
    for i in span(2 * feature * STRIDE, 2 * (feature * STRIDE + layout.features[feature]["n_bins"])):
        cells[i] += -others[i] if subtract else others[i]


@step
def accumulate_sorted(entries: Ints, pairs: Pairs, sums: Pairs, bins: Ints) -> int:
    """The same running sums from presorted rows, for bin 0 and each bin with rows. Returns how many."""
    gradient = hessian = count = before = 0
    sums[0]["gradient"] = sums[0]["hessian"] = bins[0] = 0
    for entry in entries:
        row, bin_ = np.uint32(entry & 0xFFFFFFFF), entry >> 32
        gradient, hessian = gradient + pairs[row]["gradient"], hessian + pairs[row]["hessian"]
        count, before = count + (bin_ != before), bin_
        at = np.uint64(count)
        sums[at]["gradient"], sums[at]["hessian"], bins[at] = gradient, hessian, bin_
    return count + 1
