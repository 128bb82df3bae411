"""An ensemble rewritten as logic on sets of rows: the fast way to predict many of them.

A set of a block's rows is one bit for each, so an instruction or two cut it by a question's answers. Each
question is asked once for all the trees. A tree then yields *planes*: plane b is the set of the rows whose
leaf's number has bit b. Visiting every split in this way is faster than following each row's path.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..dtypes import Bytes, Floats, Ints, Records, aligned
from ..ensemble import Ensemble
from ..jit.compiler import kernel, span, step
from ..jit.simd import CAN_LOOK_UP, LOOKED_UP, TABLE, Lanes, join, load, look_up, store, where
from .bitset_trees import MAX_LEAVES, Code, most_leaves, translate
from .split_tests import SET_BYTES, SET_ROWS, Questions, ask

_MAX_TABLE_WORDS = 2**25
_MAX_PLANES = MAX_LEAVES.bit_length()


class _Scratch(NamedTuple):
    answers: Bytes  # For each question, the rows that go right.
    members: Bytes  # For each leaf, its rows.
    planes: Bytes
    leaves: Bytes  # The low bytes of the rows' leaves, in fours, and then the high bytes.
    sums: Floats  # (outputs, SET_ROWS)


class Program:
    def __init__(self, model: Ensemble) -> None:
        self.questions = Questions(model)
        self._code, self._most_leaves = translate(model, self.questions.of_node), most_leaves(model)

    @staticmethod
    def can_run(model: Ensemble) -> bool:
        widest = int(np.diff(model.subset_starts).max(initial=0))
        return (
            most_leaves(model) <= MAX_LEAVES and widest * len(model.nodes) * (widest > 1) <= _MAX_TABLE_WORDS
        )

    def add(self, bins: Bytes, raw: Floats) -> None:
        """Add all the trees to `raw` (rows, outputs)."""
        code, questions = self._code, self.questions.distinct
        _run(code, 0, len(code.outputs), questions, np.arange(len(questions)), bins, raw, self._scratch(raw))

    def add_by_round(self, bins: Bytes, raw: Floats, round_starts: list[int]) -> Iterator[Floats]:
        code, scratch = self._code, self._scratch(raw)
        asked = code.cuts["question"].astype(np.int64)
        for first, last in pairwise(round_starts):
            own = asked[code.cut_starts[first] : code.cut_starts[last]]
            _run(code, first, last, self.questions.distinct, own, bins, raw, scratch)
            yield raw

    def _scratch(self, raw: Floats) -> _Scratch:
        n_answers = len(self.questions.distinct)
        sets = aligned((_MAX_PLANES + n_answers + self._most_leaves, SET_BYTES), np.uint8, np.empty)
        return _Scratch(
            planes=sets[:_MAX_PLANES],
            answers=sets[_MAX_PLANES : _MAX_PLANES + n_answers],
            members=sets[_MAX_PLANES + n_answers :],
            leaves=aligned((2, SET_ROWS // 4, 4), np.uint8),
            sums=aligned((raw.shape[1], SET_ROWS), np.float64),
        )


@kernel
def _run(
    code: Code,
    first: int,
    last: int,
    questions: Records,
    asked: Ints,
    bins: Bytes,
    raw: Floats,
    scratch: _Scratch,
) -> None:
    """Add trees first to last, whose questions are among those `asked`."""
    sums = scratch.sums
    for block in range(len(bins)):
        rows = raw[block * SET_ROWS : (block + 1) * SET_ROWS]
        for question in asked:
            _keep(scratch.answers, question, ask(questions[question], bins[block], len(rows)))
        for output in range(len(sums)):
            for i in span(0, len(rows)):
                sums[output, i] = rows[i, output]
        for tree in span(first, last):
            cuts = code.cuts[code.cut_starts[tree] : code.cut_starts[tree + np.uint64(1)]]
            values = code.values[code.value_starts[tree] : code.value_starts[tree + np.uint64(1)]]
            n_planes = _find_planes(cuts, len(values), scratch)
            _add_leaves(values, n_planes, scratch, sums[code.outputs[tree]], len(rows))
        for output in range(len(sums)):
            for i in span(0, len(rows)):
                rows[i, output] = sums[output, i]


@step
def _rows(sets: Bytes, index: int) -> Lanes:
    return load(sets, index * SET_BYTES, SET_BYTES)


@step
def _keep(sets: Bytes, index: int, rows: Lanes) -> None:
    store(sets, index * SET_BYTES, rows)


@step
def _find_planes(cuts: Records, n_leaves: int, scratch: _Scratch) -> int:
    """Fill in a tree's planes, and return their number."""
    answers, members, planes = scratch.answers, scratch.members, scratch.planes
    if n_leaves > len(cuts) + 1:  # A table.
        for bit, cut in enumerate(cuts):
            _keep(planes, bit, _rows(answers, cut["question"]))
        return len(cuts)

    nobody = _rows(members, 0) & np.uint8(0)
    _keep(members, 0, nobody | np.uint8(255))
    for number, cut in enumerate(cuts):
        here = _rows(members, cut["leaf"])
        moved = here & _rows(answers, cut["question"])
        _keep(members, cut["leaf"], here ^ moved)
        _keep(members, number + 1, moved)

    n_planes = 0
    while 1 << n_planes < n_leaves:
        n_planes += 1
    # The upper half of the leaves is a plane, and then folds onto the lower half.
    for bit in range(n_planes - 1, -1, -1):
        plane, half = nobody, 1 << bit
        for leaf in range(half, n_leaves):
            plane = plane | _rows(members, leaf)
            _keep(members, leaf - half, _rows(members, leaf) | _rows(members, leaf - half))
        _keep(planes, bit, plane)
        n_leaves = half
    return n_planes


@step
def _number_rows(planes: Bytes, n_planes: int, n_rows: int, numbers: Bytes) -> None:
    """Read up to eight planes as the bits of a number for each row."""
    for bit in span(0, -(-n_rows // SET_BYTES)):
        lanes = _rows(planes, 0) & np.uint8(0)
        for plane in range(8):  # A fixed count unrolls.
            if plane == n_planes:
                break
            is_in = _rows(planes, plane) & np.uint8(1 << bit) == np.uint8(1 << bit)
            lanes = where(is_in, lanes + np.uint8(1 << plane), lanes)
        store(numbers, bit * SET_BYTES, lanes)


@step
def _add_leaves(values: Floats, n_planes: int, scratch: _Scratch, total: Floats, n_rows: int) -> None:
    low, high = scratch.leaves[0], scratch.leaves[1]
    _number_rows(scratch.planes, n_planes, n_rows, low)
    if CAN_LOOK_UP and len(values) <= TABLE:
        table = load(values, 0, TABLE)
        for at in range(0, n_rows, LOOKED_UP):
            store(total, at, load(total, at, LOOKED_UP) + look_up(table, load(low, at, LOOKED_UP)))
    elif n_planes <= 8:
        for sixteen in span(0, -(-n_rows // 16)):
            for four in range(4):  # A fixed count unrolls.
                at = 16 * sixteen + 4 * four
                a, b, c, d = low[np.uint64(at >> 2)]
                store(total, at, load(total, at, 4) + join(values[a], values[b], values[c], values[d]))
    else:
        _number_rows(scratch.planes[8:], n_planes - 8, n_rows, high)
        for i in span(0, n_rows):
            total[i] += values[np.uint16(high.flat[i] << 8 | low.flat[i])]
