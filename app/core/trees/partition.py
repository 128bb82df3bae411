"""Partitioning a node's rows between its children. A node owns a run of positions in one of two buffers:

    buffer 1   [ a b c d e f g h ]           a node
    buffer 2   [ a d e | b c f g h ]         its children, in the same positions
    buffer 1           [ c g | b f h ]       the right child's children

A large tree *scatters* the node's rows to both children. A small tree *sweeps* all the rows (see `leaf_ids`),
lists only the children whose histograms must be built, and needs only buffer 1.

Half of the threads fill each child from its start and the others from its end, so rows mostly stay with the
thread that has them in its cache. Beyond that their order is left to chance, which changes no exact sum.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..dtypes import Rows
from ..jit.compiler import span, step
from ..jit.intrinsics import fetch_add, pick
from .layout import is_presorted
from .leaf_ids import bin_goes_left, list_rows, sweep
from .workspace import BACK, CHUNK, FRONT, Workspace


@step
def sweep_rows(ws: Workspace, start: int, stop: int, thread_id: int, backwards: bool) -> None:
    """Apply the current split to the leaf ids of rows start to stop, and list the children's rows."""
    index, buffers = ws.state[0]["splitting"], ws.partition.scratch[thread_id]
    children, counts = ws.tree.nodes[ws.tree.nodes[index]["left"] :], ws.partition.scratch_counts[thread_id]
    for first in range(start, stop, CHUNK):
        last = min(first + CHUNK, stop)
        sweep(ws.layout, ws.tree, ws.partition, index, first, last)
        for side in range(2):
            if children[side]["listed"]:
                leaf, free = children[side]["leaf"], buffers[side, counts[side] :]
                counts[side] += list_rows(ws.partition, ws.layout.n_train, leaf, first, last, free)
                if counts[side] > CHUNK or last == stop:
                    _append_to_child(ws, side, buffers[side, : counts[side]], backwards)
                    counts[side] = 0


@step
def scatter_rows(ws: Workspace, task: int, n_tasks: int, thread_id: int, backwards: bool) -> None:
    """Copy one task's share of the current node's rows to the children that they belong to."""
    index = ws.state[0]["splitting"]
    node, split = ws.tree.nodes[index], ws.tree.splits[index]
    code, size = ws.layout.features[split["feature"]]["code"], node["stop"] - node["start"]
    begin, end = size * task // n_tasks, size * (task + 1) // n_tasks
    rows = ws.partition.rows[node["buffer"], node["start"] :][begin:end]
    left, right = ws.partition.scratch[thread_id, 0], ws.partition.scratch[thread_id, 1]
    threshold, left_bins = split["threshold"], split["left_bins"]
    n_chunks = -(-len(rows) // CHUNK)
    for number in range(n_chunks):
        chunk = rows[(n_chunks - 1 - number if backwards else number) * CHUNK :][:CHUNK]
        if is_presorted(ws.layout):
            n_left = _scatter(chunk, ws.layout.wide_codes[code], threshold, left_bins, left, right)
        else:
            n_left = _scatter(chunk, ws.layout.codes[code], threshold, left_bins, left, right)
        for side in range(2):
            _append_to_child(ws, side, right[: len(chunk) - n_left] if side else left[:n_left], backwards)


@step
def _append_to_child(ws: Workspace, side: int, rows: Rows, backwards: bool) -> None:
    """Copy `rows` to the front or back of the free positions of the left (0) or right (1) child."""
    count, buffer = len(rows), ws.tree.nodes[ws.tree.nodes[ws.state[0]["splitting"]]["left"]]["buffer"]
    if backwards:
        at = fetch_add(ws.partition.cursors, BACK + side, -count) - count
    else:
        at = fetch_add(ws.partition.cursors, FRONT + side, count)
    target = ws.partition.rows[buffer, at:]
    for i in span(0, count):
        target[i] = rows[i]


@step
def _scatter(rows: Rows, bins: NDArray[Any], threshold: int, left_bins: int, left: Rows, right: Rows) -> int:
    """Divide `rows` into `left` and `right`, and count the left. Writing to both avoids a branch."""
    n_left = np.uint64(0)
    for i in span(0, len(rows)):
        row = rows[i]
        left[n_left] = right[i - n_left] = row
        n_left += np.uint64(bin_goes_left(bins[row], threshold, left_bins))
    return np.int64(n_left)  # type: ignore[return-value]


@step
def partition_presorted(ws: Workspace, feature: int) -> None:
    """Copy the current node's entries of one feature to its children's buffer, keeping their order."""
    index = ws.state[0]["splitting"]
    node, split = ws.tree.nodes[index], ws.tree.splits[index]
    child, threshold, left_bins = ws.tree.nodes[node["left"]], split["threshold"], split["left_bins"]
    bins = ws.layout.wide_codes[ws.layout.features[split["feature"]]["code"]]
    target = ws.partition.sorted_rows[child["buffer"], feature]
    left, right = child["start"], child["stop"]
    for entry in ws.partition.sorted_rows[node["buffer"], feature, node["start"] : node["stop"]]:
        is_left = bin_goes_left(bins[np.uint32(entry & 0xFFFFFFFF)], threshold, left_bins)
        target[np.uint64(pick(is_left, left, right))] = entry
        left, right = left + is_left, right + 1 - is_left
