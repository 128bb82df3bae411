"""Histograms: a node's sums of gradients and hessians in each bin of each feature.

Feature f has the cells from f × STRIDE on. `build` sums rows by bin, and `accumulate` makes the sums
cumulative, so that a cell holds the left side of a split at its bin. Only the smaller child's rows are read:
the larger child's histogram is its parent's less its sibling's.
"""

import numpy as np

from ..dtypes import Histogram, Ints, Record, Records, Rows
from ..jit.compiler import routine, span, step
from ..jit.intrinsics import accumulate_pairs, add_pair, prefetch
from ..jit.simd import interleave, load, store
from .fixed_point import (
    RUN_BITS,
    Quantizer,
    count_of,
    from_words,
    prefetch_row,
    quantize,
    quantizer_of,
    to_word,
)
from .layout import SPARSE_RUN, STRIDE, BinLayout
from .workspace import Workspace

_AHEAD = 80  # How many rows ahead memory is prefetched.
_LINE = 8  # Words in a cache line. Whole lines need no remainder loop, which is slow for few bins.
# A word counts under 2 ** RUN_BITS rows. So after a run, a feature with a bin of _CROWDED rows is flushed.
_CROWDED = 256
_RUN = 2**RUN_BITS - _CROWDED
_FEW_ROWS = 500  # With fewer rows, flushing the low-precision sums costs more than they save.


@routine
def build(ws: Workspace, group: int, rows: Rows, histogram: Histogram, thread_id: int) -> None:
    """Overwrite one feature group's cells of `histogram` with the sums of `rows` by bin."""
    layout, state = ws.layout, ws.state[0]
    features = layout.features[layout.group_starts[group] : layout.group_starts[group + 1]]
    cells, packed_sums = (
        histogram[layout.group_starts[group] * STRIDE :].view(np.int64),
        ws.pool.packed_sums[thread_id],
    )
    for index in range(len(features)):
        for at in range(2 * index * STRIDE, 2 * (index * STRIDE + features[index]["n_bins"]), _LINE):
            store(cells, at, load(cells, at, _LINE) & 0)
    if group >= len(layout.dense):
        _add_sparse(ws, group, rows, cells)
    elif not state["low_precision"] or len(rows) < _FEW_ROWS:
        _add_dense(ws, group, rows, (0, len(rows)), cells, False)
    else:
        n_runs = -(-len(rows) // _RUN)
        for number in range(n_runs):
            run = len(rows) * number // n_runs, len(rows) * (number + 1) // n_runs
            _add_dense(ws, group, rows, run, packed_sums, True)
            _flush_packed(features, packed_sums, state["count_bits"], cells, number == n_runs - 1)


@step
def _add_dense(
    ws: Workspace, group: int, rows: Rows, run: tuple[int, int], cells: Ints, low_precision: bool
) -> None:
    """Add the `run` of `rows` to a dense group's `cells`: two int64 a bin, or one in low precision."""
    words, width = ws.layout.dense[group], ws.layout.group_starts[group + 1] - ws.layout.group_starts[group]
    quantizer, packed = quantizer_of(ws), ws.gradients.packed
    for i in span(run[0], run[1]):
        later = rows[min(i + np.uint64(_AHEAD), np.uint64(len(rows) - 1))]
        prefetch(words, later * words.shape[1])
        if low_precision:
            prefetch(packed, later)
        else:
            prefetch_row(quantizer, later)
        row = rows[i]
        pair = (to_word(int(packed[row])), 0) if low_precision else quantize(quantizer, row)
        for word in range(4):  # Fixed counts unroll, and the tests on `width` are always predicted.
            if 8 * word + 8 <= width:
                _add_word(cells, low_precision, word, words[row, word], 8, pair)
            elif 8 * word < width:
                _add_word(cells, low_precision, word, words[row, word], width - 8 * word, pair)
                break
            else:
                break


@step
def _add_word(
    cells: Ints, low_precision: bool, word: int, bins: int, count: int, pair: tuple[int, int]
) -> None:
    """Add one row's `pair` of gradient and hessian to `count` features, whose bins are bytes of `bins`."""
    for byte in range(8):
        if byte < count:
            cell = (8 * word + byte) * STRIDE + (bins >> 8 * byte & 255)
            if low_precision:
                cells[np.uint64(cell)] += pair[0]
            else:
                add_pair(cells, cell, pair[0], pair[1])


@step
def _flush_packed(features: Records, packed_sums: Ints, count_bits: int, cells: Ints, is_last: bool) -> None:
    """Move each feature's `packed_sums` into `cells` and zero them, unless they can take another run."""
    for index in range(len(features)):
        start, stop = index * STRIDE, index * STRIDE + features[index]["n_bins"]
        if not (is_last or _could_overflow(packed_sums[start:stop])):
            continue
        for at in range(start, stop, 4):
            words = load(packed_sums, at, 4)
            gradients, hessians = from_words(words, count_bits)
            store(cells, 2 * at, load(cells, 2 * at, 8) + interleave(gradients, hessians))
            store(packed_sums, at, words & 0)


@step
def _could_overflow(words: Ints) -> bool:
    """_CROWDED is a power of two, so the counts' bits together reach it only if one count does."""
    bits = 0
    for i in span(0, len(words)):
        bits |= words[i]
    return count_of(bits, RUN_BITS) >= _CROWDED


@step
def _add_sparse(ws: Workspace, group: int, rows: Rows, cells: Ints) -> None:
    """Add `rows` to a sparse group's `cells`, leaving out each feature's most frequent bin."""
    starts, listed = ws.layout.sparse_starts[group - len(ws.layout.dense)], ws.layout.sparse_cells
    quantizer, last = quantizer_of(ws), np.uint64(len(rows) - 1)
    for i in span(0, len(rows)):
        later, sooner = rows[min(i + np.uint64(_AHEAD), last)], rows[min(i + np.uint64(_AHEAD // 2), last)]
        prefetch(starts, later)
        prefetch_row(quantizer, later)
        prefetch(listed, starts[sooner])
        row = rows[i]
        gradient, hessian = quantize(quantizer, row)
        for run in range(starts[row], starts[row + np.uint32(1)], SPARSE_RUN):
            for entry in range(SPARSE_RUN):
                add_pair(cells, listed[np.uint64(run + entry)], gradient, hessian)


@step
def accumulate(layout: BinLayout, feature: int, node: Record, histogram: Histogram) -> None:
    """Make one feature's cells cumulative, in place."""
    first, stop = feature * STRIDE, feature * STRIDE + layout.features[feature]["n_bins"]
    accumulate_pairs(histogram, first, stop)
    last = histogram[stop - 1]
    gradient, hessian = (
        node["sum_gradients"] - last["sum_gradients"],
        node["sum_hessians"] - last["sum_hessians"],
    )
    if hessian:  # The rows that a sparse group does not list are in the most frequent bin.
        for cell in span(first + layout.features[feature]["common_bin"], stop):
            add_pair(histogram, cell, gradient, hessian)


@step
def combine(layout: BinLayout, feature: int, histogram: Histogram, other: Histogram, subtract: bool) -> None:
    """Add one feature's cells of `other` to `histogram`, or subtract them."""
    cells, others = histogram.view(np.int64), other.view(np.int64)
    for at in range(2 * feature * STRIDE, 2 * (feature * STRIDE + layout.features[feature]["n_bins"]), _LINE):
        own, theirs = load(cells, at, _LINE), load(others, at, _LINE)
        store(cells, at, own - theirs if subtract else own + theirs)


@step
def accumulate_sorted(entries: Ints, quantizer: Quantizer, sums: Histogram, bins: Ints) -> int:
    """Write cumulative `sums` and their `bins`, for bin 0 and each bin in `entries`. Returns how many."""
    gradient = hessian = count = before = 0
    sums[0]["sum_gradients"] = sums[0]["sum_hessians"] = bins[0] = 0
    for entry in entries:
        row, bin_ = np.uint32(entry & 0xFFFFFFFF), entry >> 32
        g, h = quantize(quantizer, row)
        gradient, hessian = gradient + g, hessian + h
        count, before = count + (bin_ != before), bin_
        at = np.uint64(count)
        sums[at]["sum_gradients"], sums[at]["sum_hessians"], bins[at] = gradient, hessian, bin_
    return count + 1
