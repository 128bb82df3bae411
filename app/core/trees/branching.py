"""The book-keeping of a growing tree: dividing a branch, and planning its children's search."""

from app.core.dtypes import Record
from app.core.machine.jit import routine, step
from app.core.trees.draws import draw_features
from app.core.trees.pairs import choose_scales, count_of
from app.core.trees.routing import place_cut
from app.core.trees.splitting import INVALID, beats
from app.core.trees.tasks import BUILD, DIVIDE, MEASURE, QUANTISE, SEARCH, share
from app.core.trees.workspace import NONE, PARTITION_CHUNK, SCRATCH, Workspace

_SHARE_ROWS = 2048  # Fewer are not worth a histogram of their own.


@step
def plant(w: Workspace) -> None:
    """Start a tree: its pairs, and a root with all the drawn rows."""
    now, root = w.now[0], w.branches[0]
    share(w, MEASURE, len(w.leaf_sums))
    choose_scales(w)
    w.counters[0] = w.counters[1] = 0
    share(w, QUANTISE, len(w.leaf_sums))

    now["n_branches"], now["n_queued"], now["n_todo"], now["n_free"] = 1, 0, 0, 0
    for slot in range(len(w.histograms) - 1, SCRATCH, -1):
        w.free_slots[now["n_free"]] = slot
        now["n_free"] += 1
    root["gradient"], root["hessian"] = w.counters[0], w.counters[1]
    root["start"], root["stop"], root["side"] = 0, w.rules[0]["n_drawn"], 2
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
        child["parent"], child["depth"], child["side"] = index, branch["depth"] + 1, branch["side"] == 0
        child["left"], child["slot"] = 0, SCRATCH
        child["open"] = _has_room(w, child)

    if left["open"] or right["open"]:
        now["dividing"], w.counters[0], w.counters[1] = index, left["start"], right["start"]
        w.counters[8], w.counters[9] = left["stop"], right["stop"]
        share(w, DIVIDE, (branch["stop"] - branch["start"]) // PARTITION_CHUNK)
        for child in w.branches[first : first + 2]:
            child["open"] = child["open"] and _gradients_differ(w, child)
    is_left_smaller = left["stop"] - left["start"] <= right["stop"] - right["start"]
    _plan(w, branch, first + 1 - is_left_smaller, first + is_left_smaller)


@step
def _plan(w: Workspace, parent: Record, smaller: int, larger: int) -> None:
    if w.branches[larger]["open"] and parent["slot"] != SCRATCH:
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
    """When none is left, the branch forgets its histogram, and both children are built from their rows."""
    branch["slot"] = SCRATCH
    if w.now[0]["n_free"]:
        w.now[0]["n_free"] -= 1
        branch["slot"] = w.free_slots[w.now[0]["n_free"]]


@step
def release_slot(w: Workspace, branch: Record) -> None:
    if branch["slot"] != SCRATCH:
        w.free_slots[w.now[0]["n_free"]] = branch["slot"]
        w.now[0]["n_free"] += 1


@step
def _has_room(w: Workspace, branch: Record) -> bool:
    rules, count = w.rules[0], branch["stop"] - branch["start"]
    has_leaves_left = w.now[0]["n_branches"] // 2 + 1 < rules["max_leaves"]
    has_rows = count >= max(rules["min_split"], 2 * rules["min_leaf"])
    return bool(has_leaves_left and has_rows and branch["depth"] < rules["max_depth"])


@step
def _gradients_differ(w: Workspace, branch: Record) -> bool:
    """Whether a split could tell the rows apart. This mostly ends at the second row."""
    gradient, weight = w.batch.gradient[w.now[0]["output"]], w.batch.weight
    low, high = 1e308, -1e308
    for row in w.rows[branch["side"], branch["start"] : branch["stop"]]:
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
        if len(w.shares) and w.todo[entry, 0] != NONE:
            branch = w.branches[w.todo[entry, 0]]
            now["n_shares"] = min(1 + (branch["stop"] - branch["start"]) // _SHARE_ROWS, 1 + len(w.shares))
            share(w, BUILD, now["n_shares"])
        share(w, SEARCH, n_blocks)
    now["n_todo"] = 0
    for found in w.found[1:]:
        for turn in range(2):
            if beats(found[turn]["gain"], found[turn]["feature"], w.found[0, turn]):
                w.found[0, turn] = found[turn]
