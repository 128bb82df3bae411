"""Prediction by following each row's path: for a few rows, and for very large trees."""

import numpy as np
from numpy.typing import NDArray

from ..dtypes import Floats, Ints, Matrix, Record
from ..ensemble import LEAF, NUMERIC, Ensemble, Nodes
from ..jit.compiler import kernel, span, step

N_INTERLEAVED = 16  # Trees that are walked together, so that their waits for memory overlap.

# The nodes, the trees' starts and outputs, and the category sets' starts and words.
Trees = tuple[Nodes, Ints, Ints, Ints, NDArray[np.uint32]]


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
def walk(trees: Trees, first: int, last: int, X: Matrix, raw: Floats, scratch: Ints) -> None:
    """Add trees first to last to `raw` (rows, outputs). `scratch` is (2 × N_INTERLEAVED,)."""
    nodes, tree_starts, tree_outputs, subset_starts, subset_words = trees
    cells, row_step, column_step = X
    at, moving = scratch[:N_INTERLEAVED], scratch[N_INTERLEAVED:]
    for group in range(first, last, N_INTERLEAVED):
        roots = tree_starts[group : min(group + N_INTERLEAVED, last)]
        for row in range(len(raw)):
            n_moving = 0
            for tree in range(len(roots)):
                at[tree], moving[n_moving] = roots[tree], tree
                n_moving += nodes[np.uint64(roots[tree])]["feature"] != LEAF
            while n_moving:
                n_before, n_moving = n_moving, 0
                for index in span(0, n_before):
                    current = np.uint64(moving[index])
                    node = nodes[np.uint64(at[current])]
                    x = cells[np.uint64(row * row_step + node["feature"] * column_step)]
                    child = (
                        roots[current] + node["left"] + 1 - goes_left(node, x, subset_starts, subset_words)
                    )
                    at[current], moving[np.uint64(n_moving)] = child, current
                    n_moving += nodes[np.uint64(child)]["feature"] != LEAF
            for tree in range(len(roots)):
                raw[row, tree_outputs[group + tree]] += nodes[np.uint64(at[tree])]["value"]
