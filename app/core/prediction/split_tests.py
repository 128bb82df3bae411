"""Every split of an ensemble as a question about one byte of a row.

A threshold asks whether a bin is past a cut, on a scale made of the model's own thresholds. Sets of
levels are answered ahead, eight to a byte, by a table from a column's level to its answers.
"""

import numpy as np

from ..dtypes import Bytes, Flags, Ints, Matrix, Record, Records, aligned, starts_of
from ..ensemble import LEAF, NUMERIC, Ensemble, Nodes
from ..features.bin_mapper import BLOCK, PAGE, BinMapper
from ..jit.compiler import kernel, span, step
from ..jit.simd import Lanes, load, where
from .traversal import Trees, goes_left, trees_of

SET_ROWS = 2 * BLOCK  # Rows that are predicted together. With fewer, each cut waits for the one before it.
SET_BYTES = SET_ROWS // 8  # In a set of rows, bit b of byte i stands for row b × SET_BYTES + i.

# A row goes right if its byte, plus `turn` and cut down to `bits`, is above `limit`.
_QUESTION = np.dtype([("limit", "u1"), ("turn", "u1"), ("bits", "u1"), ("unused", "u1"), ("byte", "u4")])
# A table's entries are for a missing value, for a level past the sets' ends, and then for each code.
_TABLE = np.dtype([(name, np.int64) for name in ("column", "start", "size")])


class Questions:
    def __init__(self, model: Ensemble) -> None:
        nodes, asked = model.nodes, np.zeros(len(model.nodes), _QUESTION)
        is_split, is_numeric = nodes["feature"] != LEAF, nodes["subset"] == NUMERIC
        self._scales = self._ask_thresholds(nodes, _by_feature(nodes, is_split & is_numeric), asked)
        self._tables, self._answers = self._ask_sets(model, _by_feature(nodes, is_split & ~is_numeric), asked)
        self.n_bytes = self._scales.n_bytes + len(self._tables)
        self.of_node = np.zeros(len(nodes), np.int64)
        distinct, self.of_node[is_split] = np.unique(asked.view(np.uint64)[is_split], return_inverse=True)
        self.distinct = distinct.view(_QUESTION)

    def bytes_of(self, X: Matrix, n_rows: int) -> Bytes:
        """The rows as (blocks, bytes, SET_ROWS)."""
        bins = aligned((-(-n_rows // SET_ROWS), self.n_bytes, SET_ROWS), np.uint8)
        self._scales.fill(X, 0, n_rows, bins)
        if len(self._tables):
            _read_tables(self._tables, self._answers, X, n_rows, bins, np.empty(SET_ROWS, np.int64))
        return bins

    def _ask_thresholds(self, nodes: Nodes, groups: dict[int, Ints], asked: Records) -> BinMapper:
        ranked = [np.unique(nodes["value"][group], return_inverse=True) for group in groups.values()]
        scales = BinMapper.of(list(groups), [edges for edges, _ in ranked])
        for group, (_, ranks), byte in zip(groups.values(), ranked, scales.scales["byte"], strict=True):
            missing_right = nodes["missing_left"][group] == 0  # Taking 1 from every bin wraps bin 0 round.
            asked["byte"][group], asked["limit"][group] = (
                byte + ranks // PAGE,
                ranks % PAGE + 1 - missing_right,
            )
            asked["turn"][group], asked["bits"][group] = 255 * missing_right, 255
        return scales

    def _ask_sets(self, model: Ensemble, groups: dict[int, Ints], asked: Records) -> tuple[Records, Bytes]:
        nodes, words = model.nodes, np.diff(model.subset_starts)
        tables: list[tuple[int, int, int]] = []
        askers, end = [], 0
        for feature, group in groups.items():
            subsets = nodes["subset"][group].astype(np.int64)
            keys = 4 * subsets + 2 * (nodes["missing_left"][group] != 0) + (nodes["unseen_left"][group] != 0)
            _, firsts, numbers = np.unique(keys, return_index=True, return_inverse=True)
            asked["byte"][group] = self._scales.n_bytes + len(tables) + numbers // 8
            asked["bits"][group] = 1 << numbers % 8
            size = 2 + 32 * int(words[subsets].max())
            for first in range(0, len(firsts), 8):
                tables.append((feature, end, size))
                askers.append(np.resize(group[firsts[first : first + 8]], 8))
                end += size
        described, answers = np.array(tables, _TABLE), np.zeros(end, np.uint8)
        _fill_tables(trees_of(model), described, np.array(askers, np.int64).reshape(-1, 8), answers)
        return described, answers


@step
def ask(question: Record, bins: Bytes, n_rows: int) -> Lanes:
    """The set of a block's rows that go right."""
    turn, bits, limit = question["turn"], question["bits"], question["limit"]
    start, right = question["byte"] * SET_ROWS, load(bins, 0, SET_BYTES) & np.uint8(0)
    for bit in range(8):  # A fixed count unrolls.
        goes_right = (load(bins, start + bit * SET_BYTES, SET_BYTES) + turn) & bits > limit
        right = where(goes_right, right + np.uint8(1 << bit), right)
        if (bit + 1) * SET_BYTES >= n_rows:
            break
    return right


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
                answers[tables[index]["start"] + entry] |= (not is_left) << bit


@kernel
def _read_tables(tables: Records, answers: Bytes, X: Matrix, stop: int, bins: Bytes, entries: Ints) -> None:
    cells, row_step, column_step = X
    for block in range(len(bins)):
        first, column = block * SET_ROWS, -1
        n_rows = min(SET_ROWS, stop - first)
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
