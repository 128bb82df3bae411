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
from ..jit.simd import CAN_LOOK_UP, LOOKUP_WIDTH, TABLE_SIZE, Vector, join, load, look_up, store, where
from .bitset_trees import MAX_LEAVES, BitsetTrees, most_leaves, to_bitset_trees
from .split_tests import SET_BYTES, SET_ROWS, SplitTests, rows_going_right

_MAX_TABLE_WORDS = 2**25
_MAX_PLANES = MAX_LEAVES.bit_length()


class _Scratch(NamedTuple):
    goes_right: Bytes  # (tests, SET_BYTES): the rows that each test sends right.
    leaf_rows: Bytes  # (leaves, SET_BYTES): each leaf's rows.
    planes: Bytes
    leaves: Bytes  # The low bytes of the rows' leaf numbers, in fours, and then the high bytes.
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
            own = needed[trees.split_starts[first] : trees.split_starts[last]]
            _add_trees(trees, first, last, self.tests.distinct, own, bins, raw, scratch)
            yield raw

    def _scratch(self, raw: Floats) -> _Scratch:
        n_tests = len(self.tests.distinct)
        sets = aligned((_MAX_PLANES + n_tests + self._most_leaves, SET_BYTES), np.uint8, np.empty)
        return _Scratch(
            planes=sets[:_MAX_PLANES],
            goes_right=sets[_MAX_PLANES : _MAX_PLANES + n_tests],
            leaf_rows=sets[_MAX_PLANES + n_tests :],
            leaves=aligned((2, SET_ROWS // 4, 4), np.uint8),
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

    `needed` lists the `tests` that those trees use.
    """
    sums = scratch.sums
    for block in range(len(bins)):
        rows = raw[block * SET_ROWS : (block + 1) * SET_ROWS]
        for test in needed:
            _store_set(scratch.goes_right, test, rows_going_right(tests[test], bins[block], len(rows)))
        for output in range(len(sums)):
            for i in span(0, len(rows)):
                sums[output, i] = rows[i, output]
        for tree in span(first, last):
            splits = trees.splits[trees.split_starts[tree] : trees.split_starts[tree + np.uint64(1)]]
            values = trees.values[trees.value_starts[tree] : trees.value_starts[tree + np.uint64(1)]]
            n_planes = _find_planes(splits, len(values), scratch)
            _add_leaves(values, n_planes, scratch, sums[trees.outputs[tree]], len(rows))
        for output in range(len(sums)):
            for i in span(0, len(rows)):
                rows[i, output] = sums[output, i]


@step
def _load_set(sets: Bytes, index: int) -> Vector:
    return load(sets, index * SET_BYTES, SET_BYTES)


@step
def _store_set(sets: Bytes, index: int, rows: Vector) -> None:
    store(sets, index * SET_BYTES, rows)


@step
def _find_planes(splits: Records, n_leaves: int, scratch: _Scratch) -> int:
    """Write a tree's bit planes to `scratch.planes` from `scratch.goes_right`, and return their number."""
    goes_right, leaf_rows, planes = scratch.goes_right, scratch.leaf_rows, scratch.planes
    if n_leaves > len(splits) + 1:  # The tree is in table form.
        for bit, split in enumerate(splits):
            _store_set(planes, bit, _load_set(goes_right, split["test"]))
        return len(splits)

    empty = _load_set(leaf_rows, 0) & np.uint8(0)
    _store_set(leaf_rows, 0, empty | np.uint8(255))
    for number, split in enumerate(splits):
        here = _load_set(leaf_rows, split["leaf"])
        moved = here & _load_set(goes_right, split["test"])
        _store_set(leaf_rows, split["leaf"], here ^ moved)
        _store_set(leaf_rows, number + 1, moved)

    n_planes = 0
    while 1 << n_planes < n_leaves:
        n_planes += 1
    # The upper half of the leaves is a plane, and then folds onto the lower half.
    for bit in range(n_planes - 1, -1, -1):
        plane, half = empty, 1 << bit
        for leaf in range(half, n_leaves):
            plane = plane | _load_set(leaf_rows, leaf)
            _store_set(leaf_rows, leaf - half, _load_set(leaf_rows, leaf) | _load_set(leaf_rows, leaf - half))
        _store_set(planes, bit, plane)
        n_leaves = half
    return n_planes


@step
def _leaf_numbers(planes: Bytes, n_planes: int, n_rows: int, numbers: Bytes) -> None:
    """Write to `numbers` a byte for each row, whose bits are the row's in up to eight `planes`."""
    for bit in span(0, -(-n_rows // SET_BYTES)):
        vector = _load_set(planes, 0) & np.uint8(0)
        for plane in range(8):  # A fixed count unrolls.
            if plane == n_planes:
                break
            is_in = _load_set(planes, plane) & np.uint8(1 << bit) == np.uint8(1 << bit)
            vector = where(is_in, vector + np.uint8(1 << plane), vector)
        store(numbers, bit * SET_BYTES, vector)


@step
def _add_leaves(values: Floats, n_planes: int, scratch: _Scratch, total: Floats, n_rows: int) -> None:
    """Add to `total` (SET_ROWS,) each row's leaf value, which `scratch.planes` selects from `values`."""
    low, high = scratch.leaves[0], scratch.leaves[1]
    _leaf_numbers(scratch.planes, n_planes, n_rows, low)
    if CAN_LOOK_UP and len(values) <= TABLE_SIZE:
        table = load(values, 0, TABLE_SIZE)
        for at in range(0, n_rows, LOOKUP_WIDTH):
            store(total, at, load(total, at, LOOKUP_WIDTH) + look_up(table, load(low, at, LOOKUP_WIDTH)))
    elif n_planes <= 8:
        for sixteen in span(0, -(-n_rows // 16)):
            for four in range(4):  # A fixed count unrolls.
                at = 16 * sixteen + 4 * four
                a, b, c, d = low[np.uint64(at >> 2)]
                store(total, at, load(total, at, 4) + join(values[a], values[b], values[c], values[d]))
    else:
        _leaf_numbers(scratch.planes[8:], n_planes - 8, n_rows, high)
        for i in span(0, n_rows):
            total[i] += values[np.uint16(high.flat[i] << 8 | low.flat[i])]
