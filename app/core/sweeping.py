"""Sending a block of rows through a tree, one split at a time.

Each row holds one byte: the leaf it would be in if the tree stopped here. A split leaves its left rows
where they are and moves its right rows to a new leaf. That is a compare and a select, which vectorise
to 64 rows an instruction, so visiting every split for every row is faster than following one path.
"""

import numpy as np

from app.core.dtypes import Bytes
from app.core.jit import span, step
from app.core.scales import BLOCK

MAX_LEAVES = 256
BY_SET = -1  # In place of a cut: the split is by a set of bins.


@step
def bin_goes_left(bin_: int, cut: int, left_bins: int) -> bool:
    """Bit b of `left_bins` says that bin b goes left. A split by a cut only uses bit 0, for missing values."""
    if cut == BY_SET:
        return bool(left_bins >> int(bin_) & 1)
    turn = 1 - (left_bins & 1)  # Taking 1 from every bin wraps the missing one round to the far right.
    return (int(bin_) - turn) & 0xFFFFFFFF <= cut - turn


@step
def sweep(leaves: Bytes, bins: Bytes, cut: int, left_bins: int, mask: int, leaf: int, jump: int) -> None:
    """Add `jump` to the rows that go right, among those of a block whose byte & mask is `leaf`."""
    mask8, leaf8, jump8 = np.uint8(mask), np.uint8(leaf), np.uint8(jump)
    if cut == BY_SET:
        right_bins = np.uint32(~left_bins & 0xFFFFFFFF)
        for i in span(0, BLOCK):
            right = np.uint8(np.uint32(right_bins >> np.uint32(bins[i] & 31)) & 1)
            leaves[i] += jump8 if (np.uint8(leaves[i] & mask8) == leaf8) & (right != 0) else np.uint8(0)
    else:
        turn = np.uint8(0 if left_bins & 1 else 255)
        limit = np.uint8(cut if left_bins & 1 else cut - 1)
        for i in span(0, BLOCK):
            beyond = np.uint8((np.uint32(bins[i]) + turn) & 255) > limit
            leaves[i] += jump8 if (np.uint8(leaves[i] & mask8) == leaf8) & beyond else np.uint8(0)
