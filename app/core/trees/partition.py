"""Finding the rows of a branch's children. Each branch owns a run of positions, on one of two sides:

    side 1   [ a b c d e f g h ]           a branch
    side 2   [ a d e | b c f g h ]         its children, in the same positions
    side 1           [ c g | b f h ]       the right child's children

Large trees deal a branch's rows to both children. Small ones sweep all the rows, list only the children
whose histograms must be built, and need only side 1.

Half of the threads fill each child from its start and the others from its end, so rows mostly stay with the
thread that has them in its cache. Beyond that their order is left to chance, which changes no exact sum.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..dtypes import Rows
from ..jit.compiler import span, step
from ..jit.intrinsics import fetch_add, pick
from .layout import is_presorted
from .sweeping import bin_goes_left, list_rows, sweep
from .workspace import CHUNK, Workspace


@step
def sweep_share(w: Workspace, start: int, stop: int, seat: int, backwards: bool) -> None:
    index, buffers = w.now[0]["dividing"], w.row_buffers[seat]
    children, counts = w.branches[w.branches[index]["left"] :], w.row_counts[seat]
    for first in range(start, stop, CHUNK):
        last = min(first + CHUNK, stop)
        sweep(w, index, first, last)
        for turn in range(2):
            if children[turn]["listed"]:
                counts[turn] += list_rows(
                    w, children[turn]["leaf"], first, last, buffers[turn, counts[turn] :]
                )
                if counts[turn] > CHUNK or last == stop:
                    _hand_over(w, turn, buffers[turn, : counts[turn]], backwards)
                    counts[turn] = 0


@step
def deal_share(w: Workspace, task: int, n_tasks: int, seat: int, backwards: bool) -> None:
    index = w.now[0]["dividing"]
    branch, split = w.branches[index], w.splits[index]
    code, size = w.layout.features[split["feature"]]["code"], branch["stop"] - branch["start"]
    rows = w.rows[branch["side"], branch["start"] :][size * task // n_tasks : size * (task + 1) // n_tasks]
    left, right = w.row_buffers[seat, 0], w.row_buffers[seat, 1]
    n_chunks = -(-len(rows) // CHUNK)
    for number in range(n_chunks):
        chunk = rows[(n_chunks - 1 - number if backwards else number) * CHUNK :][:CHUNK]
        if is_presorted(w.layout):
            n_left = _deal(chunk, w.layout.wide_codes[code], split["cut"], split["left_bins"], left, right)
        else:
            n_left = _deal(chunk, w.layout.codes[code], split["cut"], split["left_bins"], left, right)
        for turn in range(2):
            _hand_over(w, turn, right[: len(chunk) - n_left] if turn else left[:n_left], backwards)


@step
def _hand_over(w: Workspace, turn: int, rows: Rows, backwards: bool) -> None:
    """Add rows to the left or the right child. The counters hold the ends of each one's free positions."""
    count, side = len(rows), w.branches[w.branches[w.now[0]["dividing"]]["left"]]["side"]
    at = fetch_add(w.counters, 8 + turn, -count) - count if backwards else fetch_add(w.counters, turn, count)
    place = w.rows[side, at:]
    for i in span(0, count):
        place[i] = rows[i]


@step
def _deal(rows: Rows, bins: NDArray[Any], cut: int, left_bins: int, left: Rows, right: Rows) -> int:
    """Write each row to both sides and advance only one: there is no branch to mispredict."""
    n_left = np.uint64(0)
    for i in span(0, len(rows)):
        row = rows[i]
        left[n_left] = right[i - n_left] = row
        n_left += np.uint64(bin_goes_left(bins[row], cut, left_bins))
    return np.int64(n_left)  # type: ignore[return-value]


@step
def divide_sorted(w: Workspace, feature: int) -> None:
    """Deal a presorted feature's rows, keeping their order."""
    index = w.now[0]["dividing"]
    branch, split = w.branches[index], w.splits[index]
    child, bins = w.branches[branch["left"]], w.layout.wide_codes[w.layout.features[split["feature"]]["code"]]
    target, cut, left_bins = w.sorted_rows[child["side"], feature], split["cut"], split["left_bins"]
    left, right = child["start"], child["stop"]
    for entry in w.sorted_rows[branch["side"], feature, branch["start"] : branch["stop"]]:
        is_left = bin_goes_left(bins[np.uint32(entry & 0xFFFFFFFF)], cut, left_bins)
        target[np.uint64(pick(is_left, left, right))] = entry
        left, right = left + is_left, right + 1 - is_left
