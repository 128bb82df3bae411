"""Predicting many rows at once, by bitwise logic on sets of rows.

A set of a block's rows has one bit for each row. Every distinct split test is evaluated once for all the
trees, which gives the set of the rows that go right. A split then divides a node's set with one AND and one
XOR. A tree yields *bit planes*: plane b is the set of the rows whose leaf number has bit b. Visiting every
split in this way is faster than following each row's path.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..dtypes import Bytes, Floats, Ints, Records, aligned
from ..ensemble import Ensemble
from ..jit.compiler import kernel, span, step
from ..jit.simd import CAN_LOOK_UP, LOOKUP_WIDTH, TABLE_SIZE, Vector, join, load, look_up, store
from .bitset_trees import MAX_LEAVES, BitsetTrees, most_leaves, to_bitset_trees
from .row_sets import SET_BYTES, SET_ROWS, load_set, no_rows, store_set, transpose
from .split_tests import N_TERMS, SplitTests, find_terms, rows_going_right

_MAX_TABLE_WORDS = 2**25
_MAX_PLANES = 16  # Leaf numbers have two bytes.
_HALF_TABLE = TABLE_SIZE // 2


class _Scratch(NamedTuple):
    goes_right: Bytes  # (tests, SET_BYTES): the rows that each test sends right.
    leaf_rows: Bytes  # (leaves, SET_BYTES): each leaf's rows.
    terms: Bytes  # (N_TERMS, SET_BYTES), of the byte that is being tested.
    planes: Bytes  # (_MAX_PLANES, SET_BYTES). They turn into the low and the high bytes of leaf numbers.
    sums: Floats  # (outputs, SET_ROWS)


class BitsetPredictor:
    def __init__(self, model: Ensemble) -> None:
        self.tests = SplitTests(model)
        self._trees, self._most_leaves = to_bitset_trees(model, self.tests.of_node), most_leaves(model)

    @staticmethod
    def supports(model: Ensemble) -> bool:
        widest = int(np.diff(model.subset_starts).max(initial=0))
        return (
            most_leaves(model) <= MAX_LEAVES and widest * len(model.nodes) * (widest > 1) <= _MAX_TABLE_WORDS
        )

    def add(self, bins: Bytes, raw: Floats) -> None:
        """Add all the trees to `raw` (rows, outputs), for the `bins` from `tests.bin_rows`."""
        trees, tests = self._trees, self.tests.distinct
        _add_trees(trees, 0, len(trees.outputs), tests, np.arange(len(tests)), bins, raw, self._scratch(raw))

    def add_by_round(self, bins: Bytes, raw: Floats, round_starts: list[int]) -> Iterator[Floats]:
        """Like `add`, but yield `raw` after each round."""
        trees, scratch = self._trees, self._scratch(raw)
        needed = trees.splits["test"].astype(np.int64)
        for first, last in pairwise(round_starts):
            own = np.sort(needed[trees.split_starts[first] : trees.split_starts[last]])
            _add_trees(trees, first, last, self.tests.distinct, own, bins, raw, scratch)
            yield raw

    def _scratch(self, raw: Floats) -> _Scratch:
        n_tests = len(self.tests.distinct)
        sets = aligned((_MAX_PLANES + n_tests + self._most_leaves, SET_BYTES), np.uint8, np.empty)
        return _Scratch(
            planes=sets[:_MAX_PLANES],
            goes_right=sets[_MAX_PLANES : _MAX_PLANES + n_tests],
            leaf_rows=sets[_MAX_PLANES + n_tests :],
            terms=aligned((N_TERMS, SET_BYTES), np.uint8),
            sums=aligned((raw.shape[1], SET_ROWS), np.float64),
        )


@kernel
def _add_trees(
    trees: BitsetTrees,
    first: int,
    last: int,
    tests: Records,
    needed: Ints,
    bins: Bytes,
    raw: Floats,
    scratch: _Scratch,
) -> None:
    """Add trees first to last to `raw` (rows, outputs), from `bins` (blocks, bytes, SET_ROWS).

    `needed` lists the `tests` that those trees use, in order.
    """
    sums = scratch.sums
    for block in range(len(bins)):
        rows = raw[block * SET_ROWS : (block + 1) * SET_ROWS]
        byte = -1
        for test in needed:
            if tests[test]["byte"] != byte:
                byte = tests[test]["byte"]
                find_terms(bins[block, byte], scratch.terms)
            store_set(scratch.goes_right, test, rows_going_right(tests[test], scratch.terms))
        for output in range(len(sums)):
            for i in span(0, len(rows)):
                sums[output, i] = rows[i, output]
        for tree in span(first, last):
            splits = trees.splits[trees.split_starts[tree] : trees.split_starts[tree + np.uint64(1)]]
            values = trees.values[trees.value_starts[tree] : trees.value_starts[tree + np.uint64(1)]]
            n_planes = _find_planes(splits, len(values), scratch)
            _add_leaves(values, n_planes, scratch.planes, sums[trees.outputs[tree]], len(rows))
        for output in range(len(sums)):
            for i in span(0, len(rows)):
                rows[i, output] = sums[output, i]


@step
def _find_planes(splits: Records, n_leaves: int, scratch: _Scratch) -> int:
    """Write a tree's bit planes to `scratch.planes` from `scratch.goes_right`, and return their number."""
    goes_right, leaf_rows, planes = scratch.goes_right, scratch.leaf_rows, scratch.planes
    if n_leaves > len(splits) + 1:  # The tree is in table form.
        for bit, split in enumerate(splits):
            store_set(planes, bit, load_set(goes_right, split["test"]))
        return len(splits)

    empty = no_rows(leaf_rows)
    store_set(leaf_rows, 0, empty | np.uint8(255))
    for number, split in enumerate(splits):
        here = load_set(leaf_rows, split["leaf"])
        moved = here & load_set(goes_right, split["test"])
        store_set(leaf_rows, split["leaf"], here ^ moved)
        store_set(leaf_rows, number + 1, moved)

    n_planes = 0
    while 1 << n_planes < n_leaves:
        n_planes += 1
    # The upper half of the leaves is a plane, and then folds onto the lower half.
    for bit in range(n_planes - 1, -1, -1):
        plane, half = empty, 1 << bit
        for leaf in range(half, n_leaves):
            plane = plane | load_set(leaf_rows, leaf)
            store_set(leaf_rows, leaf - half, load_set(leaf_rows, leaf) | load_set(leaf_rows, leaf - half))
        store_set(planes, bit, plane)
        n_leaves = half
    return n_planes


@step
def _add_leaves(values: Floats, n_planes: int, planes: Bytes, total: Floats, n_rows: int) -> None:
    """Add to `total` (SET_ROWS,) each row's leaf value, which the `planes` select from `values`."""
    for first in range(0, max(1, n_planes), 8):
        for unused in range(n_planes, first + 8):
            store_set(planes, unused, no_rows(planes))
        transpose(planes, first)
    numbers = planes.flat
    if CAN_LOOK_UP and len(values) <= _HALF_TABLE:
        _add_from_table(load(values, 0, _HALF_TABLE), planes, total, n_rows)
    elif CAN_LOOK_UP and len(values) <= TABLE_SIZE:
        _add_from_table(load(values, 0, TABLE_SIZE), planes, total, n_rows)
    elif n_planes <= 8:
        for sixteen in range(0, n_rows, 16):
            for four in range(4):  # A fixed count unrolls.
                at = sixteen + 4 * four
                a, b, c, d = numbers[at], numbers[at + 1], numbers[at + 2], numbers[at + 3]
                store(total, at, load(total, at, 4) + join(values[a], values[b], values[c], values[d]))
    else:
        for i in range(n_rows):
            total[i] += values[np.uint16(numbers[SET_ROWS + i]) << 8 | numbers[i]]


@step
def _add_from_table(table: Vector, numbers: Bytes, total: Floats, n_rows: int) -> None:
    for at in range(0, n_rows, LOOKUP_WIDTH):
        store(total, at, load(total, at, LOOKUP_WIDTH) + look_up(table, load(numbers, at, LOOKUP_WIDTH)))
