"""The book-keeping of a growing tree: dividing a branch, and planning its children's search."""

from ..dtypes import Record
from ..features.bin_mapper import BLOCK
from ..jit.compiler import pasted, routine, span, step
from .fixed_point import check_hessians, choose_scales, count_of
from .routing import place_cut, send_free_bins
from .sampling import draw_features
from .splitting import INVALID, beats
from .sweeping import list_rows
from .tasks import BUILD, DEAL, MEASURE, SEARCH, SWEEP, TOTAL, share
from .workspace import CHUNK, NONE, Workspace, is_swept

_SHARE_ROWS = 2048  # Fewer are not worth a histogram of their own.


@pasted
def plant(w: Workspace) -> None:
    """Start a tree: the scales of its pairs, and a root with all the drawn rows."""
    now, root = w.now[0], w.branches[0]
    share(w, MEASURE, len(w.leaf_sums))
    choose_scales(w)
    w.counters[0] = w.counters[1] = w.counters[2] = now["blurred"] = 0
    share(w, TOTAL, len(w.leaf_sums))
    check_hessians(w)

    now["n_branches"], now["n_queued"], now["n_todo"], now["n_free"] = 1, 0, 0, 0
    for slot in range(len(w.free_slots) - 1, -1, -1):
        w.free_slots[now["n_free"]] = slot
        now["n_free"] += 1
    for feature in span(0, len(w.shuffled)):  # No tree may depend on the one that this workspace grew before.
        w.shuffled[feature] = feature
    root["gradient"], root["hessian"] = w.counters[0], w.counters[1]
    root["start"], root["stop"], root["side"], root["listed"] = 0, w.rules[0]["n_drawn"], 0, True
    root["depth"] = root["left"] = root["leaf"] = 0
    root["open"] = _has_room(w, root) and _gradients_differ(w, root)
    if root["open"]:
        _take_slot(w, root)
        add_todo(w, 0, NONE)


@routine
def divide(w: Workspace, index: int) -> None:
    """Give a branch the two children of its split, and put those that are open on the to-do list."""
    now, branch, split = w.now[0], w.branches[index], w.splits[index]
    first = branch["left"] = now["n_branches"]
    now["n_branches"] += 2
    place_cut(w.layout, w.rules[0]["exact"] != 0, split, w.nodes[index])

    left, right = w.branches[first], w.branches[first + 1]
    left["gradient"], right["gradient"] = split["gradient"], branch["gradient"] - split["gradient"]
    left["hessian"], right["hessian"] = split["hessian"], branch["hessian"] - split["hessian"]
    left["start"], right["stop"] = branch["start"], branch["stop"]
    left["stop"] = right["start"] = branch["start"] + count_of(split["hessian"], now["count_bits"])
    left["leaf"], right["leaf"] = branch["leaf"], first // 2 + 1
    for child in w.branches[first : first + 2]:
        child["parent"], child["depth"], child["left"], child["slot"] = index, branch["depth"] + 1, 0, NONE
        child["open"] = _has_room(w, child)

    excess = (left["stop"] - left["start"]) - (right["stop"] - right["start"])
    smaller, larger = (first, first + 1) if excess <= 0 else (first + 1, first)
    send_free_bins(split, excess >= 0)  # Mostly as `weigh_branches` will, which saves sweeping again.
    _find_rows(w, index, w.branches[smaller], w.branches[larger])
    for child in w.branches[first : first + 2]:
        child["open"] = child["open"] and _gradients_differ(w, child)
    _plan(w, branch, smaller, larger)


@pasted
def _find_rows(w: Workspace, index: int, smaller: Record, larger: Record) -> None:
    branch, is_needed = w.branches[index], smaller["open"] or larger["open"]
    smaller["listed"], larger["listed"] = (
        is_needed,
        is_needed and (branch["slot"] == NONE or not is_swept(w)),
    )
    smaller["side"] = larger["side"] = 2 if branch["side"] == 1 and not is_swept(w) else 1
    w.now[0]["dividing"] = index
    for turn in range(2):
        child = w.branches[branch["left"] + turn]
        w.counters[turn], w.counters[8 + turn] = child["start"], child["stop"]
    if is_swept(w):
        share(w, SWEEP, len(w.leaf_sums))
    elif is_needed:
        share(w, DEAL, (branch["stop"] - branch["start"]) // CHUNK)


@step
def _plan(w: Workspace, parent: Record, smaller: int, larger: int) -> None:
    if w.branches[larger]["open"] and parent["slot"] != NONE:
        w.branches[larger]["slot"] = parent["slot"]
        if w.branches[smaller]["open"]:
            _take_slot(w, w.branches[smaller])
        add_todo(w, smaller, larger)
        return
    release_slot(w, parent)
    for child in (smaller, larger):
        if w.branches[child]["open"]:
            _take_slot(w, w.branches[child])
            add_todo(w, child, NONE)


@step
def add_todo(w: Workspace, built: int, derived: int) -> None:
    at = w.now[0]["n_todo"]
    w.todo[at, 0], w.todo[at, 1] = built, derived
    w.now[0]["n_todo"] += 1


@step
def _take_slot(w: Workspace, branch: Record) -> None:
    """Without one, the branch forgets its histogram, and both children are built from their rows."""
    branch["slot"] = NONE
    if w.now[0]["n_free"] and branch["stop"] - branch["start"] >= w.now[0]["least_kept"]:
        w.now[0]["n_free"] -= 1
        branch["slot"] = w.free_slots[w.now[0]["n_free"]]


@step
def release_slot(w: Workspace, branch: Record) -> None:
    if branch["slot"] != NONE:
        w.free_slots[w.now[0]["n_free"]] = branch["slot"]
        w.now[0]["n_free"] += 1


@step
def _has_room(w: Workspace, branch: Record) -> bool:
    rules, count = w.rules[0], branch["stop"] - branch["start"]
    has_leaves_left = w.now[0]["n_branches"] // 2 + 1 < rules["max_leaves"]
    has_rows = count >= max(rules["min_split"], 2 * rules["min_leaf"])
    return bool(has_leaves_left and has_rows and branch["depth"] < rules["max_depth"])


@routine
def _gradients_differ(w: Workspace, branch: Record) -> bool:
    """Whether a split could tell the rows apart. This mostly ends at the second row."""
    gradient, weight, n_train = w.batch.gradient[w.now[0]["output"]], w.batch.weight, w.layout.n_train
    low, high, buffer = 1e308, -1e308, w.row_buffers[0, 0]
    for start in range(0, 1 if branch["listed"] else n_train, BLOCK):
        rows = w.rows[branch["side"], branch["start"] : branch["stop"]]
        if not branch["listed"]:
            rows = buffer[: list_rows(w, branch["leaf"], start, start + BLOCK, buffer)]
        for row in rows:
            slope = gradient[row] / weight[row] if len(weight) else gradient[row]
            low, high = min(low, slope), max(high, slope)
            if high - low > 1e-14 * max(high, -low):
                return True
    return False


@routine
def search(w: Workspace) -> None:
    """Work off the to-do list. The best splits end up in `found[0]`."""
    now, n_blocks = w.now[0], len(w.layout.block_starts) - 1
    if not now["n_todo"] or not n_blocks:
        w.found[0, 0]["gain"] = w.found[0, 1]["gain"] = INVALID
        return
    if w.rules[0]["n_features"] < len(w.shuffled):
        for turn in range(2):
            seed = now["seed"] - ((now["n_branches"] + turn) << 16)
            draw_features(seed, w.rules[0]["n_features"], w.shuffled, w.allowed[turn])
    for entry in range(now["n_todo"]):
        now["entry"], now["n_shares"] = entry, 0
        branch = w.branches[w.todo[entry, 0]]
        if len(w.shares) and w.todo[entry, 0] != NONE and branch["slot"] != NONE:
            now["n_shares"] = min(1 + (branch["stop"] - branch["start"]) // _SHARE_ROWS, 1 + len(w.shares))
            share(w, BUILD, now["n_shares"])
        share(w, SEARCH, n_blocks)
    now["n_todo"] = 0
    for found in w.found[1:]:
        for turn in range(2):
            if beats(found[turn]["gain"], found[turn]["feature"], w.found[0, turn]):
                w.found[0, turn] = found[turn]
