"""Every split of an ensemble as a question about one byte of a row.

A threshold asks whether a bin is past a cut, on a scale made of the model's own thresholds. Sets of
levels are answered ahead, eight to a byte, by a table from a column's level to its answers.
"""

import numpy as np

from app.core.dtypes import Bytes, Flags, Ints, Matrix, Records, aligned, starts_of
from app.core.ensemble import LEAF, NUMERIC, Ensemble, Nodes
from app.core.inference.walking import Trees, goes_left, trees_of
from app.core.machine.jit import kernel, span
from app.core.scales import BLOCK, PAGE, Scales
from app.core.sweeping import BY_BIT

# A table's entries are for a missing value, for a level past the sets' ends, and then for each code.
_TABLE = np.dtype([(name, np.int64) for name in ("column", "start", "size")])


class Questions:
    def __init__(self, model: Ensemble, sweeps: Records) -> None:
        """Write each node's question into `sweeps`."""
        nodes = model.nodes
        is_split, is_numeric = nodes["feature"] != LEAF, nodes["subset"] == NUMERIC
        self._scales = self._ask_thresholds(nodes, _by_feature(nodes, is_split & is_numeric), sweeps)
        self._tables, self._answers = self._ask_sets(
            model, _by_feature(nodes, is_split & ~is_numeric), sweeps
        )
        self.n_bytes = self._scales.n_bytes + len(self._tables)

    def bytes_of(self, X: Matrix, start: int, stop: int) -> Bytes:
        """Rows start to stop as (blocks, bytes, BLOCK)."""
        bins = aligned((-(-(stop - start) // BLOCK), self.n_bytes, BLOCK), np.uint8)
        self._scales.fill(X, start, stop, bins, 0)
        if len(self._tables):
            _answer(self._tables, self._answers, X, start, stop, bins, np.empty(BLOCK, np.int64))
        return bins

    def _ask_thresholds(self, nodes: Nodes, groups: dict[int, Ints], sweeps: Records) -> Scales:
        ranked = [np.unique(nodes["value"][group], return_inverse=True) for group in groups.values()]
        scales = Scales.of(list(groups), [edges for edges, _ in ranked])
        for group, (_, ranks), byte in zip(groups.values(), ranked, scales.scales["byte"], strict=True):
            _pose(sweeps, group, byte + ranks // PAGE, ranks % PAGE + 1, nodes["missing_left"][group] != 0)
        return scales

    def _ask_sets(self, model: Ensemble, groups: dict[int, Ints], sweeps: Records) -> tuple[Records, Bytes]:
        nodes, words = model.nodes, np.diff(model.subset_starts)
        tables: list[tuple[int, int, int]] = []
        askers, end = [], 0
        for feature, group in groups.items():
            subsets = nodes["subset"][group].astype(np.int64)
            keys = 4 * subsets + 2 * (nodes["missing_left"][group] != 0) + (nodes["unseen_left"][group] != 0)
            _, firsts, numbers = np.unique(keys, return_index=True, return_inverse=True)
            _pose(sweeps, group, self._scales.n_bytes + len(tables) + numbers // 8, BY_BIT, 1 << numbers % 8)
            size = 2 + 32 * int(words[subsets].max())
            for first in range(0, len(firsts), 8):
                tables.append((feature, end, size))
                askers.append(np.resize(group[firsts[first : first + 8]], 8))
                end += size
        described, answers = np.array(tables, _TABLE), np.zeros(end, np.uint8)
        _fill_tables(trees_of(model), described, np.array(askers, np.int64).reshape(-1, 8), answers)
        return described, answers


def _pose(sweeps: Records, group: Ints, byte: Ints, cut: Ints | int, left_bins: Ints) -> None:
    sweeps["byte"][group], sweeps["cut"][group], sweeps["left_bins"][group] = byte, cut, left_bins


def _by_feature(nodes: Nodes, chosen: Flags) -> dict[int, Ints]:
    indices = np.flatnonzero(chosen)
    features = nodes["feature"][indices]
    used, counts = np.unique(features, return_counts=True)
    return dict(
        zip(used.tolist(), np.split(indices[np.argsort(features)], starts_of(counts)[1:]), strict=False)
    )


@kernel
def _fill_tables(trees: Trees, tables: Records, askers: Ints, answers: Bytes) -> None:
    nodes, _, _, subset_starts, subset_words = trees
    for index in range(len(tables)):
        for entry in range(tables[index]["size"]):
            for bit in range(8):
                is_left = goes_left(
                    nodes[askers[index, bit]], entry - 2.0 if entry else np.nan, subset_starts, subset_words
                )
                answers[tables[index]["start"] + entry] |= is_left << bit


@kernel
def _answer(
    tables: Records, answers: Bytes, X: Matrix, start: int, stop: int, bins: Bytes, entries: Ints
) -> None:
    cells, row_step, column_step = X
    for block in range(len(bins)):
        first, column = start + block * BLOCK, -1
        n_rows = min(BLOCK, stop - first)
        for index in range(len(tables)):
            table = tables[index]
            if table["column"] != column:
                column = table["column"]
                for i in range(n_rows):
                    x = cells[(first + i) * row_step + column * column_step]
                    entries[i] = int(x) + 2 if 0 <= x < table["size"] - 2 else x == x
            own, target = answers[table["start"] :], bins[block, bins.shape[1] - len(tables) + index]
            for i in span(0, n_rows):
                target[i] = own[np.uint64(entries[i])]
