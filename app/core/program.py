"""An ensemble rewritten as sweeps over bins of its own thresholds: the fast way to predict many rows."""

from typing import NamedTuple

import numpy as np

from app.core.dtypes import Bytes, Floats, Ints, Matrix, Records, aligned, starts_of
from app.core.ensemble import LEAF, NUMERIC, Ensemble, Nodes
from app.core.jit import kernel, span, step
from app.core.scales import BLOCK, LEVEL_EDGES, MAX_DIRECT_LEVELS, PAGE, Scales
from app.core.sweeping import BY_SET, MAX_LEAVES, sweep

_SWEEP = np.dtype(
    [("byte", "u4"), ("left_bins", "u4"), ("cut", "i2"), ("mask", "u1"), ("leaf", "u1"), ("jump", "u1")],
    align=True,
)
_MAX_QUESTIONS = 8


class Code(NamedTuple):
    sweeps: Records
    sweep_starts: Ints  # By tree.
    values: Floats
    value_starts: Ints  # By tree.
    outputs: Ints


class Program:
    def __init__(self, model: Ensemble) -> None:
        self._scales, questions = _questions(model)
        self.n_bytes = self._scales.n_bytes
        n_nodes, n_trees = len(model.nodes), len(model.tree_outputs)
        sweeps, sweep_starts = np.zeros(n_nodes // 2, _SWEEP), np.zeros(n_trees + 1, np.int64)
        values, value_starts = np.zeros(2 * n_nodes), np.zeros(n_trees + 1, np.int64)
        code = Code(sweeps, sweep_starts, values, value_starts, model.tree_outputs)
        _translate(model.nodes, model.tree_starts, questions, code, np.zeros(2 * MAX_LEAVES, np.int64))
        self._code = code._replace(
            sweeps=sweeps[: sweep_starts[-1]].copy(), values=values[: value_starts[-1]].copy()
        )

    @staticmethod
    def can_run(model: Ensemble) -> bool:
        """Whether every leaf's number fits a byte, and every set of levels fits the bins for codes."""
        if (
            np.diff(model.tree_starts).max(initial=0) >= 2 * MAX_LEAVES
            or (np.diff(model.subset_starts) > 1).any()
        ):
            return False
        by_set = model.nodes[(model.nodes["feature"] != LEAF) & (model.nodes["subset"] != NUMERIC)]
        beyond = model.subset_words[by_set["subset"]] >> MAX_DIRECT_LEVELS
        return bool((beyond == np.where(by_set["unseen_left"], 0b111, 0)).all())

    def bin(self, X: Matrix, start: int, stop: int) -> Bytes:
        bins = aligned((-(-(stop - start) // BLOCK), self.n_bytes, BLOCK), np.uint8)
        self._scales.fill(X, start, stop, bins, 0)
        return bins

    def add(self, bins: Bytes, first: int, last: int, raw: Floats) -> None:
        """Add trees first to last to `raw` (rows, outputs)."""
        _run(
            self._code,
            first,
            last,
            bins,
            raw,
            aligned((2, BLOCK), np.uint8),
            aligned((raw.shape[1], BLOCK), np.float64),
        )


def _questions(model: Ensemble) -> tuple[Scales, Records]:
    """A scale for each feature in use, and each node's question in terms of its bins."""
    nodes = model.nodes
    splits = np.flatnonzero(nodes["feature"] != LEAF)
    kinds = 2 * nodes["feature"][splits] + (nodes["subset"][splits] != NUMERIC)
    used, counts = np.unique(kinds, return_counts=True)
    groups = np.split(splits[np.argsort(kinds, kind="stable")], starts_of(counts)[1:])[:-1]
    edges = [
        LEVEL_EDGES if kind % 2 else np.unique(nodes["value"][group])
        for kind, group in zip(used, groups, strict=True)
    ]
    scales = Scales.of(list(used // 2), edges)

    questions = np.zeros(len(nodes), _SWEEP)
    for kind, group, run, byte in zip(used, groups, edges, scales.scales["byte"], strict=True):
        members = nodes[group]
        left_bins = (members["missing_left"] != 0).astype(np.uint32)
        if kind % 2:
            page, cut = np.zeros(len(group), np.int64), np.full(len(group), BY_SET)
            left_bins |= model.subset_words[members["subset"]] << 2 | (
                members["unseen_left"] != 0
            ) * np.uint32(2)
        else:
            page, within = np.divmod(np.searchsorted(run, members["value"]), PAGE)
            cut = within + 1
        questions["byte"][group], questions["cut"][group], questions["left_bins"][group] = (
            byte + page,
            cut,
            left_bins,
        )
    return scales, questions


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
        sweeps[count]["mask"], sweeps[count]["leaf"], sweeps[count]["jump"] = 255, leaf, count + 1 - leaf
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
def _run(code: Code, first: int, last: int, bins: Bytes, raw: Floats, leaves: Bytes, sums: Floats) -> None:
    for block in range(len(bins)):
        rows = raw[block * BLOCK : (block + 1) * BLOCK]
        for output in range(len(sums)):
            for i in span(0, len(rows)):
                sums[output, i] = rows[i, output]
        for tree in range(first, last):
            leaf = leaves[0]
            for i in span(0, BLOCK):
                leaf[i] = 0
            for s in code.sweeps[code.sweep_starts[tree] : code.sweep_starts[tree + 1]]:
                sweep(leaf, bins[block, s["byte"]], s["cut"], s["left_bins"], s["mask"], s["leaf"], s["jump"])
            values, total = code.values[code.value_starts[tree] :], sums[code.outputs[tree]]
            for i in span(0, len(rows)):
                total[i] += values[leaf[i]]
        for output in range(len(sums)):
            for i in span(0, len(rows)):
                rows[i, output] = sums[output, i]
