"""The shapes of tree: best-first, level by level, and symmetric."""

from ..dtypes import Record
from ..jit.compiler import pasted, step
from .branching import add_todo, divide, release_slot, search
from .fixed_point import check_gain, pair_maker, pair_of
from .layout import STRIDE
from .routing import row_goes_left
from .search import turn_of
from .splitting import gain_of, has_room, judge_of, pair_at
from .sweeping import bin_goes_left
from .workspace import BEST_FIRST, BY_LEVEL, NONE, Workspace, histogram_start


@pasted
def grow_by_priority(w: Workspace) -> None:
    """Each branch takes its own best split. Under a leaf limit, the order decides which ones get to."""
    now, growth, newest = w.now[0], w.rules[0]["growth"], 0
    while True:
        search(w)
        for index in range(newest, now["n_branches"]):
            branch, split = w.branches[index], w.found[0, turn_of(w, index)]
            if branch["open"] and split["gain"] >= 0:
                w.splits[index], branch["group"] = split, index
                branch["priority"] = (
                    split["gain"] if growth == BEST_FIRST else -index if growth == BY_LEVEL else index
                )
                _push(w, index)
            elif branch["open"]:
                release_slot(w, branch)
        if not now["n_queued"] or now["n_branches"] // 2 + 1 == w.rules[0]["max_leaves"]:
            return
        newest, chosen = now["n_branches"], _pop(w)
        check_gain(w, w.branches[chosen], w.splits[chosen]["gain"])
        divide(w, chosen)


@step
def _priority(w: Workspace, at: int) -> float:
    return float(w.branches[w.queue[at]]["priority"])


@step
def _push(w: Workspace, index: int) -> None:
    """The queue is a binary heap."""
    at = w.now[0]["n_queued"]
    w.now[0]["n_queued"] += 1
    while at and _priority(w, (at - 1) // 2) < w.branches[index]["priority"]:
        w.queue[at], at = w.queue[(at - 1) // 2], (at - 1) // 2
    w.queue[at] = index


@step
def _pop(w: Workspace) -> int:
    w.now[0]["n_queued"] -= 1
    size, at, child = w.now[0]["n_queued"], 0, 1
    first: int = w.queue[0]
    while child < size:
        child += child + 1 < size and _priority(w, child + 1) > _priority(w, child)
        if _priority(w, child) <= _priority(w, size):
            break
        w.queue[at], at, child = w.queue[child], child, 2 * child + 1
    w.queue[at] = w.queue[size]
    return first


@pasted
def grow_symmetric(w: Workspace) -> None:
    """All branches of a level take one split. A branch that it does not suit waits for the next level's."""
    for level in range(w.rules[0]["max_depth"]):
        search(w)
        if w.found[0, 0]["gain"] < 0:
            return
        check_gain(w, w.branches[0], w.found[0, 0]["gain"])
        group = NONE
        for index in range(w.now[0]["n_branches"]):
            branch = w.branches[index]
            if not branch["open"] or branch["left"]:
                continue
            w.splits[index] = w.found[0, 0]
            if _suits(w, branch, w.splits[index]):
                branch["group"] = group = index if group == NONE else group
                branch["depth"] = level
                divide(w, index)
            elif level + 1 < w.rules[0]["max_depth"]:
                keeps_histogram = branch["slot"] != NONE
                add_todo(w, NONE if keeps_histogram else index, index if keeps_histogram else NONE)


@step
def _suits(w: Workspace, branch: Record, split: Record) -> bool:
    """Fill in the branch's own sums and gain for its level's split, and say whether the rules allow it."""
    feature = w.layout.features[split["feature"]]
    gradient = hessian = 0
    if branch["slot"] != NONE:
        sums = w.histograms[histogram_start(w, branch["slot"], 0, 0) + split["feature"] * STRIDE :]
        for bin_ in range(feature["n_bins"]):
            if bin_goes_left(bin_, split["cut"], split["left_bins"]):
                g, h = pair_at(sums, bin_)
                gradient, hessian = gradient + g, hessian + h
    else:
        for row in w.rows[branch["side"], branch["start"] : branch["stop"]]:
            if row_goes_left(w.layout, split, row):
                g, h = pair_of(pair_maker(w), row)
                gradient, hessian = gradient + g, hessian + h
    judge = judge_of(branch, feature["monotone"], w.rules[0], w.now[0])
    if not has_room(judge, hessian):
        return False
    split["gradient"], split["hessian"], split["gain"] = gradient, hessian, gain_of(judge, gradient, hessian)
    return bool(split["gain"] >= 0)
