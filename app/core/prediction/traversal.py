"""Prediction by following each row's path: for a few rows, and for very large trees."""

import numpy as np
from numpy.typing import NDArray

from ..dtypes import Floats, Ints, Matrix, Record
from ..ensemble import LEAF, NUMERIC, Ensemble, Nodes
from ..jit.compiler import kernel, span, step

LANES = 16  # Trees walked in step, so that one's wait for memory overlaps the others'.

Trees = tuple[
    Nodes, Ints, Ints, Ints, NDArray[np.uint32]
]  # Nodes, tree starts and outputs, subset starts and words.


def trees_of(model: Ensemble) -> Trees:
    return model.nodes, model.tree_starts, model.tree_outputs, model.subset_starts, model.subset_words


@step
def goes_left(node: Record, x: float, subset_starts: Ints, subset_words: NDArray[np.uint32]) -> bool:
    if x != x:
        return bool(node["missing_left"])
    if node["subset"] == NUMERIC:
        return bool(x <= node["value"])
    start, stop = subset_starts[node["subset"]], subset_starts[node["subset"] + 1]
    if not 0 <= x < 32 * (stop - start):
        return bool(node["unseen_left"])
    return bool(subset_words[start + int(x) // 32] >> int(x) % 32 & 1)


@kernel
def walk(trees: Trees, first: int, last: int, X: Matrix, raw: Floats, lanes: Ints) -> None:
    """Add trees first to last to `raw` (rows, outputs). `lanes` holds 2 × LANES."""
    nodes, tree_starts, tree_outputs, subset_starts, subset_words = trees
    cells, row_step, column_step = X
    at, moving = lanes[:LANES], lanes[LANES:]
    for group in range(first, last, LANES):
        roots = tree_starts[group : min(group + LANES, last)]
        for row in range(len(raw)):
            n_moving = 0
            for lane in range(len(roots)):
                at[lane], moving[n_moving] = roots[lane], lane
                n_moving += nodes[np.uint64(roots[lane])]["feature"] != LEAF
            while n_moving:
                n_before, n_moving = n_moving, 0
                for index in span(0, n_before):
                    turn = np.uint64(moving[index])
                    node = nodes[np.uint64(at[turn])]
                    x = cells[np.uint64(row * row_step + node["feature"] * column_step)]
                    child = roots[turn] + node["left"] + 1 - goes_left(node, x, subset_starts, subset_words)
                    at[turn], moving[np.uint64(n_moving)] = child, turn
                    n_moving += nodes[np.uint64(child)]["feature"] != LEAF
            for lane in range(len(roots)):
                raw[row, tree_outputs[group + lane]] += nodes[np.uint64(at[lane])]["value"]
