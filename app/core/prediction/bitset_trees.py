"""Trees as lists of cuts and values, in one of two forms.

- Splits: all rows start in leaf 0, and cut n moves those of its `leaf` that go right to leaf n + 1.
- A table, for a tree that asks few distinct questions, as symmetric ones do: cut b gives bit b of an index.
"""

from typing import NamedTuple

import numpy as np

from ..dtypes import Floats, Ints, Records
from ..ensemble import LEAF, Ensemble, Nodes
from ..jit.compiler import kernel, step
from ..jit.simd import TABLE

MAX_LEAVES = 4096  # With more, visiting every split costs as much as following each row's path.
_MAX_QUESTIONS = 8
_CUT = np.dtype([("question", np.uint32), ("leaf", np.uint32)])


class Code(NamedTuple):
    cuts: Records
    cut_starts: Ints  # By tree.
    values: Floats  # Padded, so that a whole TABLE can be loaded for the last tree.
    value_starts: Ints  # By tree.
    outputs: Ints


def most_leaves(model: Ensemble) -> int:
    return int(np.diff(model.tree_starts).max(initial=0)) // 2 + 1


def translate(model: Ensemble, questions: Ints) -> Code:
    """`questions` has the number of each node's question."""
    n_nodes, n_trees = len(model.nodes), len(model.tree_outputs)
    cuts, cut_starts = np.zeros(n_nodes // 2, _CUT), np.zeros(n_trees + 1, np.int64)
    values, value_starts = np.zeros(2 * n_nodes + TABLE), np.zeros(n_trees + 1, np.int64)
    code = Code(cuts, cut_starts, values, value_starts, model.tree_outputs)
    _translate(model.nodes, model.tree_starts, questions, code, np.zeros(2 * MAX_LEAVES, np.int64))
    return code._replace(cuts=cuts[: cut_starts[-1]], values=values[: value_starts[-1] + TABLE])


@kernel
def _translate(nodes: Nodes, tree_starts: Ints, questions: Ints, code: Code, notes: Ints) -> None:
    for tree in range(len(tree_starts) - 1):
        start, stop = tree_starts[tree], tree_starts[tree + 1]
        cuts, values = code.cuts[code.cut_starts[tree] :], code.values[code.value_starts[tree] :]
        n_cuts, n_values = _as_table(nodes[start:stop], questions[start:stop], cuts, values, notes)
        if not n_cuts:
            n_cuts, n_values = _as_splits(nodes[start:stop], questions[start:stop], cuts, values, notes)
        code.cut_starts[tree + 1] = code.cut_starts[tree] + n_cuts
        code.value_starts[tree + 1] = code.value_starts[tree] + n_values


@step
def _as_splits(
    nodes: Nodes, questions: Ints, cuts: Records, values: Floats, leaf_of: Ints
) -> tuple[int, int]:
    count = leaf_of[0] = 0
    for index in range(len(nodes)):
        node, leaf = nodes[index], leaf_of[index]
        if node["feature"] == LEAF:
            values[leaf] = node["value"]
            continue
        cuts[count]["question"], cuts[count]["leaf"] = questions[index], leaf
        count += 1
        leaf_of[node["left"]], leaf_of[node["left"] + 1] = leaf, count
    return count, count + 1


@step
def _as_table(nodes: Nodes, questions: Ints, cuts: Records, values: Floats, bit_of: Ints) -> tuple[int, int]:
    """No cuts if the table would be much larger than the tree."""
    count = 0
    for index in range(len(nodes)):
        if nodes[index]["feature"] == LEAF:
            continue
        bit = 0
        while bit < count and cuts[bit]["question"] != questions[index]:
            bit += 1
        if bit == count:
            if count == _MAX_QUESTIONS or 1 << count > len(nodes):
                return 0, 0
            cuts[count]["question"] = questions[index]
            count += 1
        bit_of[index] = bit
    for answers in range(1 << count):
        index = 0
        while nodes[index]["feature"] != LEAF:
            index = nodes[index]["left"] + (answers >> bit_of[index] & 1)
        values[answers] = nodes[index]["value"]
    return count, 1 << count
