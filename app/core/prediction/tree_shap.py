"""Exact path-dependent TreeSHAP, by quadrature. A *group* is the features that share one Shapley value.

Take one leaf. For each group j with splits on its path, let p_j be the share of the training weight
that those splits pass towards the leaf, and s_j be 1 if the row passes them all, else 0. Then the leaf
gives group i

    value * (s_i - p_i) * integral over t in [0, 1] of the product over j != i of f_j(t),

where f_j(t) = p_j (1 - t) + s_j t. That is a polynomial, so a few Gauss-Legendre points integrate it
exactly. At each point, one sweep down a tree builds every leaf's product of all the f_j, and one sweep up
sums them and credits each split's group. Both run over a block of rows at once, which vectorises.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..dtypes import Bytes, Floats, Ints, Record, Records
from ..ensemble import LEAF, NUMERIC, Nodes
from ..jit.compiler import kernel, step
from .traversal import goes_left

_SPLIT = np.dtype([(name, "u4") for name in ("at", "left", "earlier", "group")])
_EDGE = np.dtype(  # From a parent to a node. It has that node's index.
    [
        ("share", "f8"),  # Of the parent's training weight.
        ("p", "f8"),  # Of the parent's group, over the path so far.
        ("inverse", "f8"),  # 1 / f(t) for s = 1.
        ("value", "f8"),  # A leaf's, and otherwise 1.
    ]
)


class ShapTrees(NamedTuple):
    nodes: Nodes
    tree_starts: Ints
    tree_outputs: Ints
    subset_starts: Ints
    subset_words: NDArray[np.uint32]
    groups: Ints  # Of each feature.
    earlier: NDArray[np.uint32]  # See `analyse_paths`.
    points: Floats  # (points, 2): t and its weight.
    point_ranges: Ints  # (trees, 2): where each tree's points start and stop.


class _Scratch(NamedTuple):
    splits: Records
    edges: Records
    passes: Bytes  # (nodes, rows): each edge's s.
    products: Floats  # (nodes, rows)


def scratch_for(n_nodes: int, n_rows: int) -> tuple[NDArray[Any], ...]:
    shape = (n_nodes, n_rows)
    return np.empty(n_nodes, _SPLIT), np.empty(n_nodes, _EDGE), np.empty(shape, np.uint8), np.empty(shape)


@step
def left_share(tree: Nodes, left: int | np.uint32) -> float:
    """The part of a split's training weight that went left; half, where none came."""
    weight = np.float64(tree[left]["cover"])
    total = weight + np.float64(tree[left + 1]["cover"])
    return weight / total if total > 0 else 0.5


@kernel
def analyse_paths(
    nodes: Nodes,
    starts: Ints,
    groups: Ints,
    paths: Ints,
    reach: Floats,
    earlier: NDArray[np.uint32],
    means: Floats,
    degrees: Ints,
) -> None:
    """Write each tree's mean to `means` (trees,), and the most groups on one of its paths to `degrees`.

    For a split, `earlier` (nodes,) gets the nearest node at or above it whose parent splits on the same
    group, or else the root. `paths` (2, nodes) and `reach` (nodes,) are scratch for one tree.
    """
    parents, counts = paths[0], paths[1]
    for index in range(len(means)):
        tree = nodes[starts[index] : starts[index + 1]]
        for at in range(len(tree)):
            node = tree[at]
            if node["feature"] == LEAF:
                means[index] += reach[at] * node["value"]
                if counts[at] > degrees[index]:
                    degrees[index] = counts[at]
                continue
            above = at
            while above and groups[tree[parents[above]]["feature"]] != groups[node["feature"]]:
                above = parents[above]
            earlier[starts[index] + at] = above
            left = node["left"]
            share = left_share(tree, left)
            parents[left] = parents[left + 1] = at
            counts[left] = counts[left + 1] = counts[at] + (above == 0)
            reach[left], reach[left + 1] = reach[at] * share, reach[at] * (1 - share)


@step
def _test_rows(trees: ShapTrees, node: Record, x: Floats, went_left: Bytes, n_rows: int) -> None:
    """Write to `went_left` (rows,) whether the node sends each value of `x` left."""
    if node["subset"] == NUMERIC:  # Spelt out, since the general test does not vectorise.
        threshold, missing_left = node["value"], node["missing_left"] != 0
        for row in range(n_rows):
            went_left[row] = (x[row] <= threshold) | (np.isnan(x[row]) & missing_left)
    else:
        for row in range(n_rows):
            went_left[row] = goes_left(node, x[row], trees.subset_starts, trees.subset_words)


@step
def _prepare_tree(trees: ShapTrees, index: int, columns: Floats, scratch: _Scratch, n_rows: int) -> int:
    """List a tree's splits, and give the edge into each node its p and s. Returns the number of splits.

    The sweeps go by this list: were they to count through the nodes, LLVM would check the whole scratch
    array for overlap with itself, and never run its vector loops.
    """
    first = trees.tree_starts[index]
    tree = trees.nodes[first : trees.tree_starts[index + 1]]
    edges, passes, n_splits = scratch.edges, scratch.passes, 0
    for at in range(len(tree)):
        node = tree[at]
        if node["feature"] == LEAF:
            edges[at]["value"] = node["value"]
            continue
        edges[at]["value"] = 1.0
        split = scratch.splits[n_splits]
        n_splits += 1
        left, earlier = np.uint32(node["left"]), trees.earlier[first + at]
        split["at"], split["left"], split["earlier"] = at, left, earlier
        split["group"] = trees.groups[node["feature"]]
        p, share = edges[earlier]["p"], left_share(tree, left)
        edges[left]["share"], edges[left + 1]["share"] = share, 1 - share
        edges[left]["p"], edges[left + 1]["p"] = p * share, p * (1 - share)
        _test_rows(trees, node, columns[node["feature"]], passes[left], n_rows)
        before, to_left, to_right = passes[earlier], passes[left], passes[left + 1]
        for row in range(n_rows):
            passed, went_left = before[row], to_left[row]
            to_left[row], to_right[row] = passed & went_left, passed & ~went_left
    return n_splits


@step
def _pick(first: int, second: int, options: tuple[float, float, float]) -> float:
    """The option for a row that enters an edge, enters its sibling, or has s = 0 before it gets there."""
    return options[0] if first else options[1] if second else options[2]


@step
def _enter(edge: Record, t: float, undo: float) -> tuple[float, float, float]:
    """A node's product over its parent's: the group's new f replaces its earlier one, which is 1 / undo."""
    value, outside = edge["value"], edge["p"] * (1 - t)
    edge["inverse"] = 1 / (outside + t)
    return value * (outside + t) * undo, value * outside * undo, value * edge["share"]


@step
def _sweep_down(splits: Records, scratch: _Scratch, t: float, n_rows: int) -> None:
    """Give each node the product of the f_j(t) on its path; at a leaf, times its value."""
    edges, passes, products = scratch.edges, scratch.passes, scratch.products
    for row in range(n_rows):
        products[0, row] = 1.0
    for index in range(len(splits)):
        split = splits[index]
        left, undo = split["left"], edges[split["earlier"]]["inverse"]
        for_left, for_right = _enter(edges[left], t, undo), _enter(edges[left + 1], t, undo)
        here, lefts, rights = products[split["at"]], products[left], products[left + 1]
        to_left, to_right = passes[left], passes[left + 1]
        for row in range(n_rows):
            product, went_left, went_right = here[row], to_left[row], to_right[row]
            lefts[row] = product * _pick(went_left, went_right, for_left)
            rights[row] = product * _pick(went_right, went_left, for_right)


@step
def _slope(edge: Record) -> float:
    """(s - p) / f(t) for s = 1. For s = 0 it is -1 / (1 - t), whatever p is."""
    return float((1 - edge["p"]) * edge["inverse"])


@step
def _sweep_up(
    splits: Records, scratch: _Scratch, t: float, weight: float, shap_values: Floats, n_rows: int
) -> None:
    """Sum the leaves' products towards the root.

    Each edge credits its group with the sum beneath it times (s - p) / f, less what the same group's
    earlier edge will claim for those leaves.
    """
    edges, passes, sums = scratch.edges, scratch.passes, scratch.products
    for index in range(len(splits) - 1, -1, -1):
        split = splits[index]
        left, claimed = split["left"], _slope(edges[split["earlier"]])
        outside = weight * (-1 / (1 - t) - claimed)
        for_left = weight * (_slope(edges[left]) - claimed), outside, 0.0
        for_right = weight * (_slope(edges[left + 1]) - claimed), outside, 0.0
        here, lefts, rights = sums[split["at"]], sums[left], sums[left + 1]
        to_left, to_right, group_values = passes[left], passes[left + 1], shap_values[split["group"]]
        for row in range(n_rows):
            on_left, on_right, went_left, went_right = lefts[row], rights[row], to_left[row], to_right[row]
            here[row] = on_left + on_right
            from_left = on_left * _pick(went_left, went_right, for_left)
            group_values[row] += from_left + on_right * _pick(went_right, went_left, for_right)


@step
def _sweep_trees(
    trees: ShapTrees, columns: Floats, scratch: _Scratch, shap_values: Floats, n_rows: int
) -> None:
    scratch.edges[0]["p"] = scratch.edges[0]["inverse"] = 1.0
    for row in range(n_rows):
        scratch.passes[0, row] = 1
    for index in range(len(trees.tree_outputs)):
        splits = scratch.splits[: _prepare_tree(trees, index, columns, scratch, n_rows)]
        for point in range(trees.point_ranges[index, 0], trees.point_ranges[index, 1]):
            t, weight = trees.points[point, 0], trees.points[point, 1]
            _sweep_down(splits, scratch, t, n_rows)
            _sweep_up(splits, scratch, t, weight, shap_values[trees.tree_outputs[index]], n_rows)


@kernel
def add_contributions(
    tree_arrays: tuple[Any, ...], columns: Floats, scratch_arrays: tuple[Any, ...], shap_values: Floats
) -> None:
    """Add to `shap_values` (outputs, groups, rows) the contributions for `columns` (features, rows).

    The trees and the scratch come as plain tuples, which Numba takes in far less time than named ones.
    """
    trees, scratch = ShapTrees(*tree_arrays), _Scratch(*scratch_arrays)
    if columns.shape[1] == 1:
        _sweep_trees(
            trees, columns, scratch, shap_values, 1
        )  # Given a constant, LLVM drops the loops over rows.
    else:
        _sweep_trees(trees, columns, scratch, shap_values, columns.shape[1])
