"""Trees as the bitset predictor reads them: a list of splits and a list of values, in one of two forms.

- Split form: all rows start in leaf 0, and split n moves the rows of its `leaf` that go right to leaf n + 1.
- Table form, for a tree with few distinct tests, such as a symmetric one: test b gives bit b of an index.
"""

from typing import NamedTuple

import numpy as np

from ..dtypes import Floats, Ints, Records
from ..ensemble import LEAF, Ensemble, Nodes
from ..jit.compiler import kernel, step
from ..jit.simd import TABLE_SIZE

MAX_LEAVES = 4096  # With more, visiting every split costs as much as following each row's path.
_MAX_TABLE_TESTS = 8
_SPLIT = np.dtype([("test", np.uint32), ("leaf", np.uint32)])


class BitsetTrees(NamedTuple):
    splits: Records
    split_starts: Ints  # By tree.
    values: Floats  # Padded, so that TABLE_SIZE values can be loaded for the last tree too.
    value_starts: Ints  # By tree.
    outputs: Ints


def most_leaves(model: Ensemble) -> int:
    return int(np.diff(model.tree_starts).max(initial=0)) // 2 + 1


def to_bitset_trees(model: Ensemble, tests: Ints) -> BitsetTrees:
    """`tests` (nodes,) has the number of each node's split test."""
    n_nodes, n_trees = len(model.nodes), len(model.tree_outputs)
    splits, split_starts = np.zeros(n_nodes // 2, _SPLIT), np.zeros(n_trees + 1, np.int64)
    values, value_starts = np.zeros(2 * n_nodes + TABLE_SIZE), np.zeros(n_trees + 1, np.int64)
    trees = BitsetTrees(splits, split_starts, values, value_starts, model.tree_outputs)
    _convert(model.nodes, model.tree_starts, tests, trees, np.zeros(2 * MAX_LEAVES, np.int64))
    return trees._replace(splits=splits[: split_starts[-1]], values=values[: value_starts[-1] + TABLE_SIZE])


@kernel
def _convert(nodes: Nodes, tree_starts: Ints, tests: Ints, trees: BitsetTrees, scratch: Ints) -> None:
    """Fill in `trees`, with each tree in table form if that is small, and otherwise in split form."""
    for tree in range(len(tree_starts) - 1):
        start, stop = tree_starts[tree], tree_starts[tree + 1]
        splits, values = trees.splits[trees.split_starts[tree] :], trees.values[trees.value_starts[tree] :]
        n_splits, n_values = _as_table(nodes[start:stop], tests[start:stop], splits, values, scratch)
        if not n_splits:
            n_splits, n_values = _as_splits(nodes[start:stop], tests[start:stop], splits, values, scratch)
        trees.split_starts[tree + 1] = trees.split_starts[tree] + n_splits
        trees.value_starts[tree + 1] = trees.value_starts[tree] + n_values


@step
def _as_splits(nodes: Nodes, tests: Ints, splits: Records, values: Floats, leaf_of: Ints) -> tuple[int, int]:
    """Write one tree's `splits` and `values` in split form, and return the number of each."""
    count = leaf_of[0] = 0
    for index in range(len(nodes)):
        node, leaf = nodes[index], leaf_of[index]
        if node["feature"] == LEAF:
            values[leaf] = node["value"]
            continue
        splits[count]["test"], splits[count]["leaf"] = tests[index], leaf
        count += 1
        leaf_of[node["left"]], leaf_of[node["left"] + 1] = leaf, count
    return count, count + 1


@step
def _as_table(nodes: Nodes, tests: Ints, splits: Records, values: Floats, bit_of: Ints) -> tuple[int, int]:
    """The same in table form. Returns (0, 0) if the table would be much larger than the tree."""
    count = 0
    for index in range(len(nodes)):
        if nodes[index]["feature"] == LEAF:
            continue
        bit = 0
        while bit < count and splits[bit]["test"] != tests[index]:
            bit += 1
        if bit == count:
            if count == _MAX_TABLE_TESTS or 1 << count > len(nodes):
                return 0, 0
            splits[count]["test"] = tests[index]
            count += 1
        bit_of[index] = bit
    for outcomes in range(1 << count):
        index = 0
        while nodes[index]["feature"] != LEAF:
            index = nodes[index]["left"] + (outcomes >> bit_of[index] & 1)
        values[outcomes] = nodes[index]["value"]
    return count, 1 << count
