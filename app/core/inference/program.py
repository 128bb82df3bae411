"""An ensemble rewritten as sweeps over bytes: the fast way to predict many rows."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.core.dtypes import Bytes, Floats, Ints, Records, aligned
from app.core.ensemble import LEAF, Ensemble, Nodes
from app.core.inference.questions import Questions
from app.core.machine.jit import kernel, span, step
from app.core.scales import BLOCK
from app.core.sweeping import MAX_LEAVES, SWEEP, sweep

_MAX_WIDE_LEAVES = 2048  # With more, visiting every split costs as much as following one path.
_MAX_TABLE_WORDS = 2**25
_MAX_QUESTIONS = 8


class Code(NamedTuple):
    sweeps: Records
    sweep_starts: Ints  # By tree.
    values: Floats
    value_starts: Ints  # By tree.
    outputs: Ints


def _most_leaves(model: Ensemble) -> int:
    return int(np.diff(model.tree_starts).max(initial=0)) // 2 + 1


class Program:
    def __init__(self, model: Ensemble) -> None:
        by_node = np.zeros(len(model.nodes), SWEEP)
        self.questions = Questions(model, by_node)
        self._leaf_type = np.uint8 if _most_leaves(model) <= MAX_LEAVES else np.uint16
        n_nodes, n_trees = len(model.nodes), len(model.tree_outputs)
        sweeps, sweep_starts = np.zeros(n_nodes // 2, SWEEP), np.zeros(n_trees + 1, np.int64)
        values, value_starts = np.zeros(2 * n_nodes), np.zeros(n_trees + 1, np.int64)
        code = Code(sweeps, sweep_starts, values, value_starts, model.tree_outputs)
        notes = np.zeros(2 * _MAX_WIDE_LEAVES, np.int64)
        _translate(model.nodes, model.tree_starts, by_node, code, notes)
        self._code = code._replace(sweeps=sweeps[: sweep_starts[-1]], values=values[: value_starts[-1]])

    @staticmethod
    def can_run(model: Ensemble) -> bool:
        widest = int(np.diff(model.subset_starts).max(initial=0))
        return (
            _most_leaves(model) <= _MAX_WIDE_LEAVES
            and widest * len(model.nodes) * (widest > 1) <= _MAX_TABLE_WORDS
        )

    def by_output(self, first: int, last: int) -> Ints:
        """Trees first to last, in the order that `add` wants them."""
        return first + np.argsort(self._code.outputs[first:last], kind="stable")

    def add(self, bins: Bytes, trees: Ints, raw: Floats) -> None:
        """Add trees to `raw` (rows, outputs)."""
        leaves, sums = aligned((4, BLOCK), self._leaf_type), aligned((raw.shape[1], BLOCK), np.float64)
        _run(self._code, trees, bins, raw, leaves, sums)


@kernel
def _translate(nodes: Nodes, tree_starts: Ints, questions: Records, code: Code, notes: Ints) -> None:
    for tree in range(len(tree_starts) - 1):
        start, stop = tree_starts[tree], tree_starts[tree + 1]
        sweeps, values = code.sweeps[code.sweep_starts[tree] :], code.values[code.value_starts[tree] :]
        n_sweeps, n_values = _as_table(nodes[start:stop], questions[start:stop], sweeps, values, notes)
        if not n_sweeps:
            n_sweeps, n_values = _as_splits(nodes[start:stop], questions[start:stop], sweeps, values, notes)
        code.sweep_starts[tree + 1] = code.sweep_starts[tree] + n_sweeps
        code.value_starts[tree + 1] = code.value_starts[tree] + n_values


@step
def _as_splits(
    nodes: Nodes, questions: Records, sweeps: Records, values: Floats, leaf_of: Ints
) -> tuple[int, int]:
    """One sweep for each split."""
    count = leaf_of[0] = 0
    for index in range(len(nodes)):
        node, leaf = nodes[index], leaf_of[index]
        if node["feature"] == LEAF:
            values[leaf] = node["value"]
            continue
        sweeps[count] = questions[index]
        sweeps[count]["mask"], sweeps[count]["leaf"], sweeps[count]["jump"] = 0xFFFF, leaf, count + 1 - leaf
        count += 1
        leaf_of[node["left"]], leaf_of[node["left"] + 1] = leaf, count
    return count, count + 1


@step
def _as_table(
    nodes: Nodes, questions: Records, sweeps: Records, values: Floats, bit_of: Ints
) -> tuple[int, int]:
    """For a tree that asks few distinct questions, as symmetric ones do: the answers index a table."""
    count = 0
    for index in range(len(nodes)):
        if nodes[index]["feature"] == LEAF:
            continue
        q, bit = questions[index], 0
        while bit < count and (sweeps[bit]["byte"], sweeps[bit]["cut"], sweeps[bit]["left_bins"]) != (
            q["byte"],
            q["cut"],
            q["left_bins"],
        ):
            bit += 1
        if bit == count:
            if count == _MAX_QUESTIONS or 1 << count > len(nodes):
                return 0, 0
            sweeps[count] = q
            sweeps[count]["jump"] = 1 << count
            count += 1
        bit_of[index] = bit
    for answers in range(1 << count):
        index = 0
        while nodes[index]["feature"] != LEAF:
            index = nodes[index]["left"] + (answers >> bit_of[index] & 1)
        values[answers] = nodes[index]["value"]
    return count, 1 << count


@kernel
def _run(code: Code, trees: Ints, bins: Bytes, raw: Floats, leaves: NDArray[Any], sums: Floats) -> None:
    for block in range(len(bins)):
        rows = raw[block * BLOCK : (block + 1) * BLOCK]
        for output in range(len(sums)):
            for i in span(0, len(rows)):
                sums[output, i] = rows[i, output]
        at = 0
        while at < len(trees):
            output = code.outputs[trees[at]]
            size = 4 if at + 3 < len(trees) and code.outputs[trees[at + 3]] == output else 1
            for place in range(size):
                _find_leaves(code, trees[at + place], bins[block], leaves[place])
            _add_leaves(code, trees[at : at + size], leaves, sums[output, : len(rows)])
            at += size
        for output in range(len(sums)):
            for i in span(0, len(rows)):
                rows[i, output] = sums[output, i]


@step
def _find_leaves(code: Code, tree: int, bins: Bytes, leaf: NDArray[Any]) -> None:
    for i in span(0, BLOCK):
        leaf[i] = 0
    for s in code.sweeps[code.sweep_starts[tree] : code.sweep_starts[tree + 1]]:
        sweep(leaf, bins[s["byte"]], s["cut"], s["left_bins"], s["mask"], s["leaf"], s["jump"])


@step
def _add_leaves(code: Code, trees: Ints, leaves: NDArray[Any], total: Floats) -> None:
    """One tree, or four: storing the total is the slow part, and four trees store it once."""
    values, starts = code.values, code.value_starts
    a = values[starts[trees[0]] :]
    if len(trees) == 1:
        for i in span(0, len(total)):
            total[i] += a[leaves[0, i]]
        return
    b, c, d = values[starts[trees[1]] :], values[starts[trees[2]] :], values[starts[trees[3]] :]
    for i in span(0, len(total)):
        total[i] = total[i] + a[leaves[0, i]] + b[leaves[1, i]] + c[leaves[2, i]] + d[leaves[3, i]]
