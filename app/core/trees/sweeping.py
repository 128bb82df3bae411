"""Keeping track of a small tree's rows, 64 at a time.

Each row holds one byte: the leaf it would be in if the tree stopped here. A split leaves its left rows
where they are and moves its right rows to a new leaf. That is a compare and a select, so looking at every
row is faster than dealing out the branch's own.
"""

import numpy as np

from ..dtypes import Rows
from ..jit.compiler import routine, span, step
from ..jit.intrinsics import count_ones, prefetch, trailing_zeros, without_lowest
from ..jit.simd import WORD, Lanes, load, pack, store, where
from .workspace import BY_SET, LIST_RUN, Workspace

_AHEAD = 4096  # Rows between asking for a column's memory and using it.


@step
def bin_goes_left(bin_: int, cut: int, left_bins: int) -> bool:
    """Bit b of `left_bins` says that bin b goes left. A cut only uses bit 0, for missing values."""
    if cut == BY_SET:
        return bool(left_bins >> int(bin_) & 1)
    turn = 1 - (left_bins & 1)  # Taking 1 from every bin wraps the missing one round to the far right.
    return (int(bin_) - turn) & 0xFFFFFFFF <= cut - turn


@step
def clear_leaves(w: Workspace, start: int, stop: int) -> None:
    leaves = w.leaves
    for i in span(start, min(stop, len(leaves))):
        leaves[i] = 0


@routine
def sweep(w: Workspace, index: int, start: int, stop: int) -> None:
    """Apply a branch's split to rows start to stop, in whole words."""
    branch, split, leaves = w.branches[index], w.splits[index], w.leaves
    bins = w.layout.codes[w.layout.features[split["feature"]]["code"]]
    here, cut, left_bins = np.uint8(branch["leaf"]), split["cut"], split["left_bins"]
    there = np.uint8(w.branches[branch["left"] + 1]["leaf"])
    turn = 1 - (left_bins & 1)  # As in `bin_goes_left`.
    limit = np.uint8((cut - turn) & 255)
    for at in range(start, stop, WORD):
        prefetch(bins, at + _AHEAD)
        before, own = load(leaves, at, WORD), load(bins, at, WORD)
        goes_right = _are_outside(own, left_bins) if cut == BY_SET else own - np.uint8(turn) > limit
        store(leaves, at, where(goes_right & (before == here), there, before))


@step
def _are_outside(bins: Lanes, members: int) -> Lanes:
    """Whether each bin's bit in `members` is 0. This selects, as bytes cannot shift by different amounts."""
    nothing = np.uint8(0)
    byte = bins & nothing | np.uint8(members & 255)
    for first in (8, 16, 24):
        byte = where(bins > np.uint8(first - 1), np.uint8(members >> first & 255), byte)
    for by in (4, 2, 1):
        byte = where(bins & np.uint8(by) == nothing, byte, byte >> np.uint8(by))
    is_outside: Lanes = byte & np.uint8(1) == nothing
    return is_outside


@routine
def list_rows(w: Workspace, leaf: int, start: int, stop: int, rows: Rows) -> int:
    """Write out a leaf's drawn rows, from start to stop in whole words, and return their number."""
    count, leaves, drawn = 0, w.leaves, w.drawn
    for at in range(start, min(stop, w.layout.n_train), WORD):
        bits = pack((load(leaves, at, WORD) == np.uint8(leaf)) & (load(drawn, at, WORD) > np.uint8(0)))
        place, count = count, count + count_ones(bits)
        while True:  # Writing too many is cheaper than guessing wrong where to stop.
            for offset in range(LIST_RUN):
                rows[np.uint64(place + offset)] = at + trailing_zeros(bits)
                bits = without_lowest(bits)
            place += LIST_RUN
            if not bits:
                break
    return count
