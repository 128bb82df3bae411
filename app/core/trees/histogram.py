"""Running sums of a branch's pairs over each feature's bins: all that is needed to judge its splits.

Only the smaller child's rows are read. The larger child's sums are its parent's less its sibling's.
"""

import numpy as np

from ..dtypes import Ints, Pairs, Record, Records, Rows
from ..jit.compiler import routine, span, step
from ..jit.intrinsics import accumulate_pairs, add_pair, prefetch
from ..jit.simd import interleave, load, store
from .fixed_point import (
    RUN_BITS,
    PairMaker,
    count_of,
    pair_maker,
    pair_of,
    pairs_in,
    prefetch_pair,
    word_of,
)
from .layout import SPARSE_RUN, STRIDE, BinLayout
from .workspace import Workspace

_AHEAD = 80  # Rows between asking for a row's memory and using it.
_LINE = 8  # Words. Going by whole lines saves the odd ends, which cost most when a feature has few bins.
# A word counts under 2 ** RUN_BITS rows. So after a run, a feature with a bin of _CROWDED rows is widened.
_CROWDED = 256
_RUN = 2**RUN_BITS - _CROWDED
_FEW_ROWS = 500  # Fewer do not repay the widening of one-word sums.


@routine
def build(w: Workspace, block: int, rows: Rows, histogram: Pairs, seat: int) -> None:
    """Sum some rows by bin, in one block's share of a histogram."""
    layout, now = w.layout, w.now[0]
    features = layout.features[layout.block_starts[block] : layout.block_starts[block + 1]]
    cells, run_sums = histogram[layout.block_starts[block] * STRIDE :].view(np.int64), w.run_sums[seat]
    for place in range(len(features)):
        for at in range(2 * place * STRIDE, 2 * (place * STRIDE + features[place]["n_bins"]), _LINE):
            store(cells, at, load(cells, at, _LINE) & 0)
    if block >= len(layout.dense):
        _add_sparse(w, block, rows, cells)
    elif not now["short"] or len(rows) < _FEW_ROWS:
        _add_dense(w, block, rows, (0, len(rows)), cells, False)
    else:
        n_runs = -(-len(rows) // _RUN)
        for number in range(n_runs):
            run = len(rows) * number // n_runs, len(rows) * (number + 1) // n_runs
            _add_dense(w, block, rows, run, run_sums, True)
            _widen(features, run_sums, now["count_bits"], cells, number == n_runs - 1)


@step
def _add_dense(w: Workspace, block: int, rows: Rows, run: tuple[int, int], cells: Ints, short: bool) -> None:
    """Add a run of `rows` to cells of two words each, or of one if they are `short`."""
    words, width = w.layout.dense[block], w.layout.block_starts[block + 1] - w.layout.block_starts[block]
    maker, kept = pair_maker(w), w.short_pairs
    for i in span(run[0], run[1]):
        later = rows[min(i + np.uint64(_AHEAD), np.uint64(len(rows) - 1))]
        prefetch(words, later * words.shape[1])
        if short:
            prefetch(kept, later)
        else:
            prefetch_pair(maker, later)
        row = rows[i]
        pair = (word_of(int(kept[row])), 0) if short else pair_of(maker, row)
        for word in range(4):  # Fixed counts unroll, and the tests on `width` are always predicted.
            if 8 * word + 8 <= width:
                _add_word(cells, short, word, words[row, word], 8, pair)
            elif 8 * word < width:
                _add_word(cells, short, word, words[row, word], width - 8 * word, pair)
                break
            else:
                break


@step
def _add_word(cells: Ints, short: bool, word: int, bins: int, count: int, pair: tuple[int, int]) -> None:
    for byte in range(8):
        if byte < count:
            cell = (8 * word + byte) * STRIDE + (bins >> 8 * byte & 255)
            if short:
                cells[np.uint64(cell)] += pair[0]
            else:
                add_pair(cells, cell, pair[0], pair[1])


@step
def _widen(features: Records, run_sums: Ints, count_bits: int, cells: Ints, is_last: bool) -> None:
    """Move the one-word sums into the histogram, unless they can take another run."""
    for place in range(len(features)):
        start, stop = place * STRIDE, place * STRIDE + features[place]["n_bins"]
        if not (is_last or _is_crowded(run_sums[start:stop])):
            continue
        for at in range(start, stop, 4):
            words = load(run_sums, at, 4)
            gradients, hessians = pairs_in(words, count_bits)
            store(cells, 2 * at, load(cells, 2 * at, 8) + interleave(gradients, hessians))
            store(run_sums, at, words & 0)


@step
def _is_crowded(words: Ints) -> bool:
    """_CROWDED is a power of two, so the counts' bits together reach it only if one count does."""
    bits = 0
    for i in span(0, len(words)):
        bits |= words[i]
    return count_of(bits, RUN_BITS) >= _CROWDED


@step
def _add_sparse(w: Workspace, block: int, rows: Rows, cells: Ints) -> None:
    starts, listed = w.layout.sparse_starts[block - len(w.layout.dense)], w.layout.sparse_cells
    maker, last = pair_maker(w), np.uint64(len(rows) - 1)
    for i in span(0, len(rows)):
        later, sooner = rows[min(i + np.uint64(_AHEAD), last)], rows[min(i + np.uint64(_AHEAD // 2), last)]
        prefetch(starts, later)
        prefetch_pair(maker, later)
        prefetch(listed, starts[sooner])
        row = rows[i]
        gradient, hessian = pair_of(maker, row)
        for run in range(starts[row], starts[row + np.uint32(1)], SPARSE_RUN):
            for entry in range(SPARSE_RUN):
                add_pair(cells, listed[np.uint64(run + entry)], gradient, hessian)


@step
def accumulate(layout: BinLayout, feature: int, branch: Record, histogram: Pairs) -> None:
    """Turn one feature's sums by bin into running sums."""
    first, stop = feature * STRIDE, feature * STRIDE + layout.features[feature]["n_bins"]
    accumulate_pairs(histogram, first, stop)
    last = histogram[stop - 1]
    gradient, hessian = branch["gradient"] - last["gradient"], branch["hessian"] - last["hessian"]
    if hessian:  # The rows that a sparse block does not list are in the common bin.
        for cell in span(first + layout.features[feature]["common"], stop):
            add_pair(histogram, cell, gradient, hessian)


@step
def combine(layout: BinLayout, feature: int, histogram: Pairs, other: Pairs, subtract: bool) -> None:
    """Add one feature's share of another histogram, or take it away."""
    cells, others = histogram.view(np.int64), other.view(np.int64)
    for at in range(2 * feature * STRIDE, 2 * (feature * STRIDE + layout.features[feature]["n_bins"]), _LINE):
        own, theirs = load(cells, at, _LINE), load(others, at, _LINE)
        store(cells, at, own - theirs if subtract else own + theirs)


@step
def accumulate_sorted(entries: Ints, maker: PairMaker, sums: Pairs, bins: Ints) -> int:
    """The same running sums from presorted rows, for bin 0 and each bin with rows. Returns how many."""
    gradient = hessian = count = before = 0
    sums[0]["gradient"] = sums[0]["hessian"] = bins[0] = 0
    for entry in entries:
        row, bin_ = np.uint32(entry & 0xFFFFFFFF), entry >> 32
        g, h = pair_of(maker, row)
        gradient, hessian = gradient + g, hessian + h
        count, before = count + (bin_ != before), bin_
        at = np.uint64(count)
        sums[at]["gradient"], sums[at]["hessian"], bins[at] = gradient, hessian, bin_
    return count + 1
