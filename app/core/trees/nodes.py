"""The steps of growing a tree: start the root, find the best splits of new nodes, split a node.

Only the leading thread runs these functions. It hands the work on rows and histograms to `run_job`.
"""

from ..dtypes import Record
from ..features.bin_mapper import BLOCK
from ..jit.compiler import routine, span, step
from .finalize import send_unseen_bins, set_threshold
from .fixed_point import check_hessians, choose_scale_factors, count_of
from .leaf_ids import list_rows
from .sampling import sample_features
from .splitting import INVALID, beats
from .tasks import BUILD, MEASURE, QUANTIZE, SCATTER, SEARCH, SWEEP, run_job
from .workspace import (
    BACK,
    BUILT,
    CHUNK,
    DERIVED,
    FRONT,
    GRADIENT,
    HESSIAN,
    N_TINY_HESSIANS,
    NONE,
    HistogramPool,
    SplitSearch,
    Workspace,
    is_swept,
)

_PARTIAL_ROWS = 2048  # Fewer rows are not worth a partial histogram on another thread.


@step
def init_root(ws: Workspace) -> None:
    """Quantize the gradients, reset the workspace, and make a root that holds all the sampled rows."""
    state, root = ws.state[0], ws.tree.nodes[0]
    run_job(ws, MEASURE, ws.n_parts)
    choose_scale_factors(ws)
    totals = ws.gradients.totals
    totals[GRADIENT] = totals[HESSIAN] = totals[N_TINY_HESSIANS] = state["too_coarse"] = 0
    run_job(ws, QUANTIZE, ws.n_parts)
    check_hessians(ws)

    state["n_nodes"], state["n_queued"], state["n_pending"], state["n_free"] = 1, 0, 0, 0
    for slot in range(len(ws.pool.free_slots) - 1, -1, -1):
        ws.pool.free_slots[state["n_free"]] = slot
        state["n_free"] += 1
    # A tree must not depend on the one before.
    for feature in span(0, len(ws.search.feature_order)):
        ws.search.feature_order[feature] = feature
    root["sum_gradients"], root["sum_hessians"] = totals[GRADIENT], totals[HESSIAN]
    root["start"], root["stop"], root["buffer"], root["listed"] = 0, ws.params[0]["n_sampled"], 0, True
    root["depth"] = root["left"] = root["leaf"] = 0
    root["splittable"] = _can_split(ws.params[0], state, root) and _gradients_differ(ws, root)
    if root["splittable"]:
        _take_slot(ws.pool, state, root)
        add_pending(ws.search, state, 0, NONE)


@routine
def split_node(ws: Workspace, index: int) -> None:
    """Apply `tree.splits[index]`: append two children, partition the rows, and plan the next search."""
    state, node, split = ws.state[0], ws.tree.nodes[index], ws.tree.splits[index]
    first = node["left"] = state["n_nodes"]
    state["n_nodes"] += 2
    set_threshold(ws.layout, ws.params[0]["exact"] != 0, split, ws.result.nodes[index])

    left, right = ws.tree.nodes[first], ws.tree.nodes[first + 1]
    left["sum_gradients"], left["sum_hessians"] = split["left_gradients"], split["left_hessians"]
    right["sum_gradients"] = node["sum_gradients"] - left["sum_gradients"]
    right["sum_hessians"] = node["sum_hessians"] - left["sum_hessians"]
    left["start"], right["stop"] = node["start"], node["stop"]
    left["stop"] = right["start"] = node["start"] + count_of(split["left_hessians"], state["count_bits"])
    left["leaf"], right["leaf"] = node["leaf"], first // 2 + 1
    for child in ws.tree.nodes[first : first + 2]:
        child["parent"], child["depth"], child["left"], child["slot"] = index, node["depth"] + 1, 0, NONE
        child["splittable"] = _can_split(ws.params[0], state, child)

    excess = (left["stop"] - left["start"]) - (right["stop"] - right["start"])
    smaller, larger = (first, first + 1) if excess <= 0 else (first + 1, first)
    send_unseen_bins(split, excess >= 0)  # A guess at the final side, which saves a second sweep.
    _partition_rows(ws, index, ws.tree.nodes[smaller], ws.tree.nodes[larger])
    for child in ws.tree.nodes[first : first + 2]:
        child["splittable"] = child["splittable"] and _gradients_differ(ws, child)
    _plan_histograms(ws, node, smaller, larger)


@step
def _partition_rows(ws: Workspace, index: int, smaller: Record, larger: Record) -> None:
    """Move a split node's rows to its children. A sweep lists only the rows that a histogram will need."""
    node, is_needed = ws.tree.nodes[index], smaller["splittable"] or larger["splittable"]
    smaller["listed"] = is_needed
    larger["listed"] = is_needed and (node["slot"] == NONE or not is_swept(ws.partition))
    smaller["buffer"] = larger["buffer"] = 2 if node["buffer"] == 1 and not is_swept(ws.partition) else 1
    ws.state[0]["splitting"], cursors = index, ws.partition.cursors
    for side in range(2):
        child = ws.tree.nodes[node["left"] + side]
        cursors[FRONT + side], cursors[BACK + side] = child["start"], child["stop"]
    if is_swept(ws.partition):
        run_job(ws, SWEEP, ws.n_parts)
    elif is_needed:
        run_job(ws, SCATTER, (node["stop"] - node["start"]) // CHUNK)


@step
def _plan_histograms(ws: Workspace, parent: Record, smaller: int, larger: int) -> None:
    """Queue the children's search. If the parent's histogram is cached, the larger child inherits it."""
    if ws.tree.nodes[larger]["splittable"] and parent["slot"] != NONE:
        ws.tree.nodes[larger]["slot"] = parent["slot"]
        if ws.tree.nodes[smaller]["splittable"]:
            _take_slot(ws.pool, ws.state[0], ws.tree.nodes[smaller])
        add_pending(ws.search, ws.state[0], smaller, larger)
        return
    release_slot(ws.pool, ws.state[0], parent)
    for child in (smaller, larger):
        if ws.tree.nodes[child]["splittable"]:
            _take_slot(ws.pool, ws.state[0], ws.tree.nodes[child])
            add_pending(ws.search, ws.state[0], child, NONE)


@step
def add_pending(search: SplitSearch, state: Record, built: int, derived: int) -> None:
    """Queue a search: `built` sums its rows, and `derived` subtracts them from its cached histogram."""
    at = state["n_pending"]
    search.pending[at, BUILT], search.pending[at, DERIVED] = built, derived
    state["n_pending"] += 1


@step
def _take_slot(pool: HistogramPool, state: Record, node: Record) -> None:
    """Reserve a slot to cache the node's histogram. Without one, both its children must sum their rows."""
    node["slot"] = NONE
    if state["n_free"] and node["stop"] - node["start"] >= state["min_cached_rows"]:
        state["n_free"] -= 1
        node["slot"] = pool.free_slots[state["n_free"]]


@step
def release_slot(pool: HistogramPool, state: Record, node: Record) -> None:
    if node["slot"] != NONE:
        pool.free_slots[state["n_free"]] = node["slot"]
        state["n_free"] += 1


@step
def _can_split(params: Record, state: Record, node: Record) -> bool:
    """Whether the limits on leaves, rows and depth let the node be split."""
    count = node["stop"] - node["start"]
    has_leaves_left = state["n_nodes"] // 2 + 1 < params["max_leaves"]
    has_rows = count >= max(params["min_split"], 2 * params["min_leaf"])
    return bool(has_leaves_left and has_rows and node["depth"] < params["max_depth"])


@routine
def _gradients_differ(ws: Workspace, node: Record) -> bool:
    """Whether any two of the node's rows differ in gradient per weight. The second row mostly settles it."""
    gradient, weight, n_train = ws.batch.gradient[ws.state[0]["output"]], ws.batch.weight, ws.layout.n_train
    low, high, buffer = 1e308, -1e308, ws.partition.scratch[0, 0]
    for start in range(0, 1 if node["listed"] else n_train, BLOCK):
        rows = ws.partition.rows[node["buffer"], node["start"] : node["stop"]]
        if not node["listed"]:
            rows = buffer[: list_rows(ws.partition, n_train, node["leaf"], start, start + BLOCK, buffer)]
        for row in rows:
            slope = gradient[row] / weight[row] if len(weight) else gradient[row]
            low, high = min(low, slope), max(high, slope)
            if high - low > 1e-14 * max(high, -low):
                return True
    return False


@routine
def find_splits(ws: Workspace) -> None:
    """Run the pending searches. Writes the best split of the left and right child to `search.best[0]`."""
    state, search, n_groups = ws.state[0], ws.search, len(ws.layout.group_starts) - 1
    if not state["n_pending"] or not n_groups:
        search.best[0, 0]["gain"] = search.best[0, 1]["gain"] = INVALID
        return
    if ws.params[0]["n_features"] < len(search.feature_order):
        for side in range(2):
            seed = state["seed"] - ((state["n_nodes"] + side) << 16)
            sample_features(seed, ws.params[0]["n_features"], search.feature_order, search.allowed[side])
    for entry in range(state["n_pending"]):
        state["entry"], state["n_partials"] = entry, 0
        node = ws.tree.nodes[search.pending[entry, BUILT]]
        if state["shares_rows"] and search.pending[entry, BUILT] != NONE:
            n_rows = node["stop"] - node["start"]
            state["n_partials"] = 1 + min(n_rows // _PARTIAL_ROWS, ws.n_threads - 1)
            run_job(ws, BUILD, state["n_partials"])
        run_job(ws, SEARCH, n_groups)
    state["n_pending"] = 0
    for best in search.best[1:]:
        for side in range(2):
            if beats(best[side]["gain"], best[side]["feature"], search.best[0, side]):
                search.best[0, side] = best[side]
