"""Leaf values: the Newton step, cut back where it overshoots, smoothed, and held to monotone constraints."""

import numpy as np

from ..dtypes import Floats, Ints
from ..ensemble import LEAF, Nodes
from ..jit.compiler import kernel, step
from ..losses import Batch, Loss
from .grower import Tree
from .splitting import shrink
from .workspace import GRADIENT, HESSIAN

LONGEST_LOG_STEP = 20.0  # A factor of 500 million in the odds; only a hessian near 0 asks for more.


@kernel
def newton_steps(
    sums: Floats, rate: float, l1: float, l2: float, damping: float, limit: float, steps: Floats
) -> float:
    """Write each leaf's Newton step to `steps` (leaves,) from `sums` (leaves, 4). Returns the longest."""
    longest = 0.0
    for leaf in range(len(steps)):
        curvature = damping * sums[leaf, HESSIAN] + l2
        full = -rate * shrink(sums[leaf, GRADIENT], l1) / max(curvature, 1e-300)
        steps[leaf] = min(max(full, -limit), limit)
        longest = max(longest, abs(steps[leaf]))
    return longest


def backtrack(
    steps: Floats,
    safe: float,
    tree: Tree,
    rows: Ints,
    output: int,
    batch: Batch,
    loss: Loss,
    parameter: float,
) -> None:
    """Halve each step longer than `safe` until it no longer raises the loss of its leaf's `rows`."""
    rows = rows[(np.abs(steps) > safe)[tree.leaf_of[rows]]]
    rows = rows[np.argsort(tree.leaf_of[rows], kind="stable")]
    leaves, starts = np.unique(tree.leaf_of[rows], return_index=True)
    trial = Batch.of(batch.y[rows], batch.weight[rows] if len(batch.weight) else None, batch.raw[:, rows])
    for leaf, start, stop in zip(leaves, starts.tolist(), [*starts[1:].tolist(), len(rows)], strict=True):
        before, raw = loss.derive(trial, start, stop, parameter), trial.raw[output, start:stop].copy()
        for _ in range(60):
            trial.raw[output, start:stop] = raw + steps[leaf]
            if loss.derive(trial, start, stop, parameter) <= before:
                break
            steps[leaf] /= 2


@step
def _average_upwards(nodes: Nodes, leaf_nodes: Ints, steps: Floats, mean: Floats) -> None:
    """Write to `mean` (nodes,) the weighted mean of the leaves below each node."""
    for leaf in range(len(steps)):
        mean[leaf_nodes[leaf]] = steps[leaf]
    for index in range(len(nodes) - 1, -1, -1):
        if nodes[index]["feature"] != LEAF:
            left = nodes[index]["left"]
            share = nodes[left]["cover"] / max(nodes[index]["cover"], 1e-300)
            mean[index] = share * mean[left] + (1 - share) * mean[left + 1]


@kernel
def smooth(nodes: Nodes, leaf_nodes: Ints, strength: float, steps: Floats, scratch: Floats) -> None:
    """Hierarchical shrinkage of `steps` (leaves,), in place. `scratch` is (2, nodes).

    The fewer rows a node has, the less of its split's effect is kept.
    """
    mean, smoothed = scratch[0], scratch[1]
    _average_upwards(nodes, leaf_nodes, steps, mean)
    smoothed[0] = mean[0]
    for index in range(len(nodes)):
        if nodes[index]["feature"] != LEAF:
            kept_share = nodes[index]["cover"] / (nodes[index]["cover"] + strength)
            for child in range(nodes[index]["left"], nodes[index]["left"] + 2):
                smoothed[child] = smoothed[index] + kept_share * (mean[child] - mean[index])
    for leaf in range(len(steps)):
        steps[leaf] = smoothed[leaf_nodes[leaf]]


@kernel
def enforce_monotone(
    nodes: Nodes, leaf_nodes: Ints, directions: Ints, steps: Floats, scratch: Floats
) -> None:
    """Clip `steps` (leaves,) so that one side of each constrained split lies wholly below the other.

    This follows the leaf values, so it holds however a loss finds them. `scratch` is (3, nodes).
    """
    mean, low, high = scratch[0], scratch[1], scratch[2]
    _average_upwards(nodes, leaf_nodes, steps, mean)
    low[0], high[0] = -np.inf, np.inf
    for index in range(len(nodes)):
        feature, left = nodes[index]["feature"], nodes[index]["left"]
        if feature == LEAF:
            continue
        low[left] = low[left + 1] = low[index]
        high[left] = high[left + 1] = high[index]
        direction = directions[feature] if feature < len(directions) else 0
        if direction:
            lower, upper = (left, left + 1) if direction > 0 else (left + 1, left)
            high[lower] = low[upper] = min(max((mean[left] + mean[left + 1]) / 2, low[index]), high[index])
    for leaf in range(len(steps)):
        steps[leaf] = min(max(steps[leaf], low[leaf_nodes[leaf]]), high[leaf_nodes[leaf]])
