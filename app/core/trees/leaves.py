"""Leaf values: the Newton step, cut back where it overshoots, smoothed, and held to monotone constraints."""

import numpy as np

from ..dtypes import Floats, Ints
from ..ensemble import LEAF, Nodes
from ..jit.compiler import kernel, step
from ..losses import Batch, Loss
from .grower import Tree
from .splitting import shrink

LONGEST_LOG_STEP = 20.0  # A factor of 500 million in the odds; only a hessian near 0 asks for more.


@kernel
def newton_steps(
    sums: Floats, rate: float, l1: float, l2: float, damping: float, limit: float, steps: Floats
) -> float:
    """Fill in each leaf's step, and return the longest."""
    longest = 0.0
    for leaf in range(len(steps)):
        curvature = damping * sums[leaf, 1] + l2
        full = -rate * shrink(sums[leaf, 0], l1) / max(curvature, 1e-300)
        steps[leaf] = min(max(full, -limit), limit)
        longest = max(longest, abs(steps[leaf]))
    return longest


def cut_back(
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
    """Each node's mean of the leaves below it."""
    for leaf in range(len(steps)):
        mean[leaf_nodes[leaf]] = steps[leaf]
    for index in range(len(nodes) - 1, -1, -1):
        if nodes[index]["feature"] != LEAF:
            left = nodes[index]["left"]
            share = nodes[left]["cover"] / max(nodes[index]["cover"], 1e-300)
            mean[index] = share * mean[left] + (1 - share) * mean[left + 1]


@kernel
def smooth(nodes: Nodes, leaf_nodes: Ints, strength: float, steps: Floats, notes: Floats) -> None:
    """Hierarchical shrinkage: the fewer rows a node has, the less of its split's effect is believed."""
    mean, smoothed = notes[0], notes[1]
    _average_upwards(nodes, leaf_nodes, steps, mean)
    smoothed[0] = mean[0]
    for index in range(len(nodes)):
        if nodes[index]["feature"] != LEAF:
            belief = nodes[index]["cover"] / (nodes[index]["cover"] + strength)
            for child in range(nodes[index]["left"], nodes[index]["left"] + 2):
                smoothed[child] = smoothed[index] + belief * (mean[child] - mean[index])
    for leaf in range(len(steps)):
        steps[leaf] = smoothed[leaf_nodes[leaf]]


@kernel
def hold_monotone(nodes: Nodes, leaf_nodes: Ints, directions: Ints, steps: Floats, notes: Floats) -> None:
    """Clip the leaves so that, at each constrained split, all on one side lie below all on the other.

    This comes after the leaf values, so it holds whichever way a loss finds them.
    """
    mean, low, high = notes[0], notes[1], notes[2]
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
