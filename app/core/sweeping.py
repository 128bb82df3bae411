"""Sending a block of rows through a tree, one split at a time.

Each row holds one byte: the leaf it would be in if the tree stopped here. A split leaves its left rows
where they are and moves its right rows to a new leaf. That is a compare and a select, which vectorise
to 64 rows an instruction, so visiting every split for every row is faster than following one path.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.core.dtypes import Bytes
from app.core.machine.jit import span, step
from app.core.scales import BLOCK

MAX_LEAVES = 256
BY_SET = -1  # In place of a cut: the split is by a set of bins.
BY_BIT = -2  # In place of a cut: a row goes left if its byte has the one bit of `left_bins`.

# A byte of the row, and the other arguments of `sweep`.
SWEEP = np.dtype(
    [("byte", "u4"), ("cut", "i2"), ("left_bins", "u2"), ("mask", "u2"), ("leaf", "u2"), ("jump", "u2")],
    align=True,
)


@step
def bin_goes_left(bin_: int, cut: int, left_bins: int) -> bool:
    """Bit b of `left_bins` says that bin b goes left. A cut only uses bit 0, for missing values."""
    if cut == BY_SET:
        return bool(left_bins >> int(bin_) & 1)
    turn = 1 - (left_bins & 1)  # Taking 1 from every bin wraps the missing one round to the far right.
    return (int(bin_) - turn) & 0xFFFFFFFF <= cut - turn


@step
def sweep(
    leaves: NDArray[Any], bins: Bytes, cut: int, left_bins: int, mask: int, leaf: int, jump: int
) -> None:
    """Add `jump` to the rows that go right, among those of a block whose number & mask is `leaf`.

    The casts keep the arithmetic narrow, which Numba would widen to 64 bits.
    """
    narrow = leaves.dtype.type
    kept, here, moved, stays = narrow(mask), narrow(leaf), narrow(jump), narrow(0)
    if cut == BY_SET:
        left = np.uint32(left_bins)
        for i in span(0, BLOCK):
            right = np.uint8(np.uint32(left >> np.uint32(bins[i] & 31)) & 1) == 0
            leaves[i] += moved if (narrow(leaves[i] & kept) == here) & right else stays
    elif cut == BY_BIT:
        bit = np.uint8(left_bins)
        for i in span(0, BLOCK):
            leaves[i] += (
                moved if (narrow(leaves[i] & kept) == here) & (np.uint8(bins[i] & bit) == 0) else stays
            )
    else:
        turn, limit = np.uint8(0 if left_bins & 1 else 255), np.uint8(cut if left_bins & 1 else cut - 1)
        for i in span(0, BLOCK):
            right = np.uint8((np.uint32(bins[i]) + turn) & 255) > limit
            leaves[i] += moved if (narrow(leaves[i] & kept) == here) & right else stays
