"""Every split of an ensemble as a test on one byte of a binned row.

Numeric columns are binned with the model's own thresholds as edges, so a numeric split compares a bin. For
categorical splits, a lookup table maps a column's level to a byte that holds the outcomes of eight splits.

A byte's tests share most of their work. From its bit planes come a few dozen *terms*: sets of rows such as
those whose high four bits are at least 5. Each test then combines four of them.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..dtypes import Bytes, Floats, Ints, Matrix, Record, Records, aligned, starts_of
from ..ensemble import LEAF, NUMERIC, Ensemble, Nodes
from ..features.bin_mapper import PAGE, BinMapper
from ..jit.compiler import kernel, span, step
from ..jit.simd import Vector
from .row_sets import SET_ROWS, load_set, no_rows, store_set, transpose
from .traversal import Trees, goes_left, trees_of

# Term _LOW + k has the rows whose low four bits are at least k. _HIGH + k is the same for the high four.
_NO_ROWS, _MISSING, _PLANE, _LOW, _HIGH, N_TERMS = 0, 1, 2, 10, 26, 43

# Of its byte's terms, a test sends right the rows in `above | level & reaching | missing`.
_TEST = np.dtype([("above", "u1"), ("level", "u1"), ("reaching", "u1"), ("missing", "u1"), ("byte", "u4")])
# A table's entries are for a missing value, for a level past the sets' ends, and then for each code.
_TABLE = np.dtype([(name, np.int64) for name in ("column", "start", "size")])


class SplitTests:
    """`distinct` holds each different test once, by byte. `of_node` (nodes,) is each node's index in it."""

    def __init__(self, model: Ensemble) -> None:
        nodes, tests = model.nodes, np.zeros(len(model.nodes), _TEST)
        is_split, is_numeric = nodes["feature"] != LEAF, nodes["subset"] == NUMERIC
        self._mapper = self._threshold_tests(nodes, np.flatnonzero(is_split & is_numeric), tests)
        self._tables, self._outcomes = self._category_tests(
            model, np.flatnonzero(is_split & ~is_numeric), tests
        )
        self.n_bytes = self._mapper.n_bytes + len(self._tables)
        self.of_node = np.zeros(len(nodes), np.int64)
        distinct, self.of_node[is_split] = np.unique(tests.view(np.uint64)[is_split], return_inverse=True)
        self.distinct = distinct.view(_TEST)

    def bin_rows(self, X: Matrix, n_rows: int) -> Bytes:
        """The planes of the bytes that the tests read, as (blocks, bytes, SET_ROWS)."""
        bins = aligned((-(-n_rows // SET_ROWS), self.n_bytes, SET_ROWS), np.uint8)
        self._mapper.fill(X, n_rows, bins)
        if len(self._tables):
            _read_tables(self._tables, self._outcomes, X, n_rows, bins, np.empty(SET_ROWS, np.int64))
        _to_planes(bins)
        return bins

    def _threshold_tests(self, nodes: Nodes, splits: Ints, tests: Records) -> BinMapper:
        """Fill in `tests` for the numeric `splits`, and return the mapper that bins their columns."""
        thresholds = nodes["value"][splits]
        found = _Ranking.of(nodes["feature"][splits], thresholds)
        edges = thresholds[found.firsts]
        mapper = BinMapper.of(found.features.tolist(), [edges[a:b] for a, b in pairwise(found.starts)])
        high, low = divmod(found.ranks % PAGE + 2, 16)  # Of the first bin that goes right.
        tests["byte"][splits] = mapper.columns["byte"][found.places] + found.ranks // PAGE
        tests["above"][splits], tests["level"][splits] = _HIGH + high + 1, _HIGH + high
        tests["reaching"][splits] = _LOW + low
        tests["missing"][splits] = np.where(nodes["missing_left"][splits], _NO_ROWS, _MISSING)
        return mapper

    def _category_tests(self, model: Ensemble, splits: Ints, tests: Records) -> tuple[Records, Bytes]:
        """Fill in `tests` for the categorical `splits`, and return the lookup tables and their contents."""
        own = model.nodes[splits]
        keys = 4 * own["subset"].astype(np.int64) + 2 * (own["missing_left"] != 0) + (own["unseen_left"] != 0)
        found = _Ranking.of(own["feature"], keys)
        n_tables = -(-np.diff(found.starts) // 8)  # For each feature.
        table, bit = starts_of(n_tables)[found.places] + found.ranks // 8, found.ranks % 8
        tests["byte"][splits], tests["above"][splits] = self._mapper.n_bytes + table, _PLANE + bit

        words = np.zeros(len(n_tables), np.int64)
        np.maximum.at(words, found.places, np.diff(model.subset_starts)[own["subset"]])
        tables = np.zeros(n_tables.sum(), _TABLE)
        tables["column"], tables["size"] = found.features.repeat(n_tables), (2 + 32 * words).repeat(n_tables)
        tables["start"] = starts_of(tables["size"])[:-1]
        table_nodes = np.zeros((len(tables), 8), np.int64)
        table_nodes[table] = splits[:, None]  # No test reads a spare bit, so any split will do for it.
        table_nodes[table, bit] = splits
        outcomes = np.zeros(tables["size"].sum(), np.uint8)
        _fill_tables(trees_of(model), tables, table_nodes, outcomes)
        return tables, outcomes


class _Ranking(NamedTuple):
    """Splits in the order of their features, and within a feature of their distinct keys."""

    features: Ints  # The distinct ones.
    firsts: Ints  # A split for each distinct pair of feature and key.
    starts: Ints  # (features + 1,) into `firsts`.
    places: Ints  # (splits,): each one's index in `features`.
    ranks: Ints  # (splits,): each one's key's rank within its feature.

    @classmethod
    def of(cls, features: Ints, keys: Floats | Ints) -> "_Ranking":
        distinct, places = np.unique(features, return_inverse=True)
        key_ranks = np.unique(keys, return_inverse=True)[1]
        pairs, numbers = np.unique(places << 32 | key_ranks, return_inverse=True)
        starts, firsts = np.searchsorted(pairs >> 32, np.arange(len(distinct) + 1)), np.empty_like(pairs)
        firsts[numbers] = np.arange(len(numbers))
        return cls(distinct, firsts, starts, places, numbers - starts[places])


@step
def find_terms(planes: Bytes, terms: Bytes) -> None:
    """Write `terms` from one byte's `planes`. Those that never have a row must be empty already."""
    every_row = no_rows(terms) | np.uint8(255)
    for bit in range(8):
        store_set(terms, _PLANE + bit, load_set(planes, bit))
    for first, first_bit in ((_LOW, 0), (_HIGH, 4)):
        store_set(terms, first, every_row)
        for bit in range(4):  # Each plane doubles the numbers that can be told apart.
            plane = load_set(planes, first_bit + bit)
            for term in range(first, first + (1 << bit)):
                at_least = load_set(terms, term)
                store_set(terms, term, at_least | plane)
                store_set(terms, term + (1 << bit), at_least & plane)
    store_set(terms, _MISSING, (load_set(terms, _LOW + 1) | load_set(terms, _HIGH + 1)) ^ every_row)


@step
def rows_going_right(test: Record, terms: Bytes) -> Vector:
    by_low_bits = load_set(terms, test["level"]) & load_set(terms, test["reaching"])
    return load_set(terms, test["above"]) | by_low_bits | load_set(terms, test["missing"])


@kernel
def _to_planes(bins: Bytes) -> None:
    for byte in range(bins.size // SET_ROWS):
        transpose(bins, 8 * byte)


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
