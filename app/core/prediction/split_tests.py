"""Every split of an ensemble as a test on one byte of a binned row.

Numeric columns are binned with the model's own thresholds as edges, so a numeric split compares a bin. For
categorical splits, a lookup table maps a column's level to a byte that holds the outcomes of eight splits.
"""

import numpy as np

from ..dtypes import Bytes, Flags, Ints, Matrix, Record, Records, aligned, starts_of
from ..ensemble import LEAF, NUMERIC, Ensemble, Nodes
from ..features.bin_mapper import BLOCK, PAGE, BinMapper
from ..jit.compiler import kernel, span, step
from ..jit.simd import Vector, load, where
from .traversal import Trees, goes_left, trees_of

SET_ROWS = 2 * BLOCK  # Rows that are predicted together. With fewer, each split waits for the last.
SET_BYTES = SET_ROWS // 8  # In a set of rows, bit b of byte i stands for row b × SET_BYTES + i.

# A row goes right if (its byte + shift) & mask > limit.
_TEST = np.dtype([("limit", "u1"), ("shift", "u1"), ("mask", "u1"), ("unused", "u1"), ("byte", "u4")])
# A table's entries are for a missing value, for a level past the sets' ends, and then for each code.
_TABLE = np.dtype([(name, np.int64) for name in ("column", "start", "size")])


class SplitTests:
    """`distinct` holds each different test once, and `of_node` (nodes,) is each node's index in it."""

    def __init__(self, model: Ensemble) -> None:
        nodes, tests = model.nodes, np.zeros(len(model.nodes), _TEST)
        is_split, is_numeric = nodes["feature"] != LEAF, nodes["subset"] == NUMERIC
        self._mapper = self._threshold_tests(nodes, _by_feature(nodes, is_split & is_numeric), tests)
        self._tables, self._outcomes = self._category_tests(
            model, _by_feature(nodes, is_split & ~is_numeric), tests
        )
        self.n_bytes = self._mapper.n_bytes + len(self._tables)
        self.of_node = np.zeros(len(nodes), np.int64)
        distinct, self.of_node[is_split] = np.unique(tests.view(np.uint64)[is_split], return_inverse=True)
        self.distinct = distinct.view(_TEST)

    def bin_rows(self, X: Matrix, n_rows: int) -> Bytes:
        """The bytes that the tests read, as (blocks, bytes, SET_ROWS)."""
        bins = aligned((-(-n_rows // SET_ROWS), self.n_bytes, SET_ROWS), np.uint8)
        self._mapper.fill(X, n_rows, bins)
        if len(self._tables):
            _read_tables(self._tables, self._outcomes, X, n_rows, bins, np.empty(SET_ROWS, np.int64))
        return bins

    def _threshold_tests(self, nodes: Nodes, groups: dict[int, Ints], tests: Records) -> BinMapper:
        """Fill in `tests` for the numeric splits, and return the mapper that bins their columns."""
        ranked = [np.unique(nodes["value"][group], return_inverse=True) for group in groups.values()]
        mapper = BinMapper.of(list(groups), [edges for edges, _ in ranked])
        for group, (_, ranks), byte in zip(groups.values(), ranked, mapper.columns["byte"], strict=True):
            missing_right = nodes["missing_left"][group] == 0  # Taking 1 from every bin wraps bin 0 round.
            tests["byte"][group] = byte + ranks // PAGE
            tests["limit"][group] = ranks % PAGE + 1 - missing_right
            tests["shift"][group], tests["mask"][group] = 255 * missing_right, 255
        return mapper

    def _category_tests(
        self, model: Ensemble, groups: dict[int, Ints], tests: Records
    ) -> tuple[Records, Bytes]:
        """Fill in `tests` for the categorical splits, and return the lookup tables and their contents."""
        nodes, words = model.nodes, np.diff(model.subset_starts)
        tables: list[tuple[int, int, int]] = []
        table_nodes, end = [], 0
        for feature, group in groups.items():
            subsets = nodes["subset"][group].astype(np.int64)
            keys = 4 * subsets + 2 * (nodes["missing_left"][group] != 0) + (nodes["unseen_left"][group] != 0)
            _, firsts, numbers = np.unique(keys, return_index=True, return_inverse=True)
            tests["byte"][group] = self._mapper.n_bytes + len(tables) + numbers // 8
            tests["mask"][group] = 1 << numbers % 8
            size = 2 + 32 * int(words[subsets].max())
            for first in range(0, len(firsts), 8):
                tables.append((feature, end, size))
                table_nodes.append(np.resize(group[firsts[first : first + 8]], 8))
                end += size
        records, outcomes = np.array(tables, _TABLE), np.zeros(end, np.uint8)
        _fill_tables(trees_of(model), records, np.array(table_nodes, np.int64).reshape(-1, 8), outcomes)
        return records, outcomes


@step
def rows_going_right(test: Record, bins: Bytes, n_rows: int) -> Vector:
    """The set of the rows that a test sends right, from one block's `bins` (bytes, SET_ROWS)."""
    shift, mask, limit = test["shift"], test["mask"], test["limit"]
    start, right = test["byte"] * SET_ROWS, load(bins, 0, SET_BYTES) & np.uint8(0)
    for bit in range(8):  # A fixed count unrolls.
        goes_right = (load(bins, start + bit * SET_BYTES, SET_BYTES) + shift) & mask > limit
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
def _fill_tables(trees: Trees, tables: Records, table_nodes: Ints, outcomes: Bytes) -> None:
    """Write `outcomes`: bit b of a table's entry is whether `table_nodes[table, b]` sends it right."""
    nodes, _, _, subset_starts, subset_words = trees
    for index in range(len(tables)):
        for entry in range(tables[index]["size"]):
            for bit in range(8):
                is_left = goes_left(
                    nodes[table_nodes[index, bit]],
                    entry - 2.0 if entry else np.nan,
                    subset_starts,
                    subset_words,
                )
                outcomes[tables[index]["start"] + entry] |= (not is_left) << bit


@kernel
def _read_tables(tables: Records, outcomes: Bytes, X: Matrix, stop: int, bins: Bytes, entries: Ints) -> None:
    """Look up the rows of X in each table, and write the last len(tables) bytes of `bins`."""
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
            own, target = outcomes[table["start"] :], bins[block, bins.shape[1] - len(tables) + index]
            for i in span(0, n_rows):
                target[i] = own[np.uint64(entries[i])]
