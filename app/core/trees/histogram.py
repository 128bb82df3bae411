"""Histograms: a node's sums of gradients and hessians in each bin of each feature.

Feature f has the cells from f × STRIDE on. `build` sums rows by bin, in scratch memory that stays in the
cache. `accumulate` moves those sums to the node's histogram and makes them cumulative, so that a cell holds
the left side of a split at its bin. Only the smaller child's rows are read: the larger child's histogram is
its parent's less its sibling's.
"""

import numpy as np

from ..dtypes import Bytes, Histogram, Ints, Record, Records, Rows
from ..jit.compiler import routine, span, step
from ..jit.intrinsics import add_pair, prefetch
from ..jit.simd import interleave, last_pair, load, running_pairs, store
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
from .layout import DENSE_WIDTH, SPARSE_RUN, STRIDE
from .workspace import Workspace

_AHEAD = 80  # How many rows ahead memory is prefetched.
_LINE = 8  # Words in a cache line. Whole lines need no remainder loop, which is slow for few bins.
# A word counts under 2 ** RUN_BITS rows. So after a run, a feature with a bin of _CROWDED rows is flushed.
_CROWDED = 256
_RUN = 2**RUN_BITS - _CROWDED
_FEW_ROWS = 500  # With fewer rows, flushing the low-precision sums costs more than they save.


@routine
def build(ws: Workspace, group: int, rows: Rows, cells: Ints, thread_id: int) -> None:
    """Add `rows` by bin to `cells`, which start at the group's first feature and have two int64 a bin."""
    layout, state, packed_sums = ws.layout, ws.state[0], ws.pool.packed_sums[thread_id]
    features = layout.features[layout.group_starts[group] : layout.group_starts[group + 1]]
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
    bins, width = ws.layout.dense[group], ws.layout.group_starts[group + 1] - ws.layout.group_starts[group]
    quantizer, packed = quantizer_of(ws), ws.gradients.packed
    for i in span(run[0], run[1]):
        later = rows[min(i + np.uint64(_AHEAD), np.uint64(len(rows) - 1))]
        prefetch(bins, later * bins.shape[1])
        if low_precision:
            prefetch(packed, later)
        else:
            prefetch_row(quantizer, later)
        row = rows[i]
        own = bins[row]
        pair = (to_word(int(packed[row])), 0) if low_precision else quantize(quantizer, row)
        if width & 1:
            _add_cell(cells, low_precision, own, width - 1, pair)
        for feature in range(0, DENSE_WIDTH, 2):  # A fixed count unrolls, and the test is always predicted.
            if feature + 2 > width:
                break
            _add_cell(cells, low_precision, own, feature, pair)
            _add_cell(cells, low_precision, own, feature + 1, pair)


@step
def _add_cell(cells: Ints, low_precision: bool, bins: Bytes, feature: int, pair: tuple[int, int]) -> None:
    """Add one row's `pair` of gradient and hessian to the bin that it has in one feature."""
    cell = feature * STRIDE + int(bins[np.uint64(feature)])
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
def move_sums(source: Ints, target: Ints, n_bins: int) -> None:
    """Add one feature's sums by bin to `target`, and leave zeros in `source`."""
    for at in range(0, 2 * n_bins, _LINE):
        sums = load(source, at, _LINE)
        store(target, at, load(target, at, _LINE) + sums)
        store(source, at, sums & 0)


@step
def add_unlisted(sums: Ints, feature: Record, node: Record) -> None:
    """Add the rows that a sparse group does not list to the feature's most frequent bin."""
    gradient, hessian = node["sum_gradients"], node["sum_hessians"]
    for bin_ in span(0, feature["n_bins"]):
        gradient, hessian = gradient - sums[bin_ + bin_], hessian - sums[bin_ + bin_ + np.uint64(1)]
    add_pair(sums, feature["common_bin"], gradient, hessian)


@step
def accumulate(sums: Ints, n_bins: int, built: Ints, derived: Ints, has_derived: bool) -> None:
    """In one pass over a feature: make `sums` cumulative in `built`, take that off `derived`, zero `sums`."""
    total = load(sums, 0, _LINE) & 0
    for at in range(0, 2 * n_bins, _LINE):
        prefetch(built, at + 2 * STRIDE)  # The next feature's, which the processor would not foresee.
        running = running_pairs(load(sums, at, _LINE))
        store(sums, at, running & 0)
        store(built, at, total + running)
        if has_derived:
            prefetch(derived, at + 2 * STRIDE)
            store(derived, at, load(derived, at, _LINE) - (total + running))
        total = total + last_pair(running)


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
