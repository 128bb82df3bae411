"""Tracking the rows of a small tree by leaf id, 64 rows to a SIMD instruction.

Each row has one byte: the leaf that it would be in if the tree stopped here. At a split the left child keeps
its parent's id and the right child gets a new one. That is a compare and a select, so a *sweep* over every
row is faster than moving only the node's own rows.
"""

import numpy as np

from ..dtypes import Rows
from ..jit.compiler import routine, span, step
from ..jit.intrinsics import count_ones, prefetch, trailing_zeros, without_lowest
from ..jit.simd import WORD, Vector, load, pack, store, where
from .layout import BinLayout
from .workspace import BY_SET, LIST_RUN, GrowingTree, Partition

_AHEAD = 4096  # How many rows ahead a column is prefetched.


@step
def bin_goes_left(bin_: int, threshold: int, left_bins: int) -> bool:
    """Bit b of `left_bins` says that bin b goes left. A numeric split uses only bit 0, for missing values."""
    if threshold == BY_SET:
        return bool(left_bins >> int(bin_) & 1)
    shift = 1 - (left_bins & 1)  # Taking 1 from every bin wraps the missing one round to the far right.
    return (int(bin_) - shift) & 0xFFFFFFFF <= threshold - shift


@step
def clear_leaf_ids(partition: Partition, start: int, stop: int) -> None:
    leaf_ids = partition.leaf_ids
    for i in span(start, min(stop, len(leaf_ids))):
        leaf_ids[i] = 0


@routine
def sweep(
    layout: BinLayout, tree: GrowingTree, partition: Partition, index: int, start: int, stop: int
) -> None:
    """Apply a node's split to `leaf_ids[start:stop]`. The range is rounded up to a multiple of 64 rows."""
    node, split, leaf_ids = tree.nodes[index], tree.splits[index], partition.leaf_ids
    bins = layout.codes[layout.features[split["feature"]]["code"]]
    left_leaf, threshold, left_bins = np.uint8(node["leaf"]), split["threshold"], split["left_bins"]
    right_leaf = np.uint8(tree.nodes[node["left"] + 1]["leaf"])
    shift = 1 - (left_bins & 1)  # As in `bin_goes_left`.
    limit = np.uint8((threshold - shift) & 255)
    for at in range(start, stop, WORD):
        prefetch(bins, at + _AHEAD)
        before, row_bins = load(leaf_ids, at, WORD), load(bins, at, WORD)
        goes_right = (
            _are_outside(row_bins, left_bins) if threshold == BY_SET else row_bins - np.uint8(shift) > limit
        )
        store(leaf_ids, at, where(goes_right & (before == left_leaf), right_leaf, before))


@step
def _are_outside(bins: Vector, members: int) -> Vector:
    """Whether each bin's bit in `members` is 0. This selects, as bytes cannot shift by different amounts."""
    nothing = np.uint8(0)
    byte = bins & nothing | np.uint8(members & 255)
    for first in (8, 16, 24):
        byte = where(bins > np.uint8(first - 1), np.uint8(members >> first & 255), byte)
    for by in (4, 2, 1):
        byte = where(bins & np.uint8(by) == nothing, byte, byte >> np.uint8(by))
    is_outside: Vector = byte & np.uint8(1) == nothing
    return is_outside


@routine
def list_rows(partition: Partition, n_train: int, leaf: int, start: int, stop: int, rows: Rows) -> int:
    """Write to `rows` the sampled rows from start to stop that are in `leaf`, and return their number."""
    count, leaf_ids, in_sample = 0, partition.leaf_ids, partition.in_sample
    for at in range(start, min(stop, n_train), WORD):
        bits = pack((load(leaf_ids, at, WORD) == np.uint8(leaf)) & (load(in_sample, at, WORD) > np.uint8(0)))
        end, count = count, count + count_ones(bits)
        while True:  # Writing too many is cheaper than guessing wrong where to stop.
            for offset in range(LIST_RUN):
                rows[np.uint64(end + offset)] = at + trailing_zeros(bits)
                bits = without_lowest(bits)
            end += LIST_RUN
            if not bits:
                break
    return count
