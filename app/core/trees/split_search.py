"""The search for a node's best split. A task builds one feature group's histograms and scans them.

Each function works on the current entry of `search.pending`.
"""

import numpy as np

from ..dtypes import Histogram, Ints, Record
from ..jit.compiler import step
from .fixed_point import quantizer_of
from .histogram import accumulate, accumulate_sorted, add_unlisted, build, move_sums
from .layout import STRIDE, is_presorted
from .partition import partition_presorted
from .splitting import (
    INVALID,
    add_level_gains,
    context_of,
    find_category_set,
    find_level_split,
    find_threshold,
)
from .workspace import BUILT, DERIVED, NONE, SYMMETRIC, Workspace, histogram_start

_SORTING_ROOM = 40  # Cells at the end of a thread's buffers, for sorting a feature's 32 categorical bins.


@step
def build_partial(ws: Workspace, task: int, n_tasks: int, thread_id: int) -> None:
    """Sum one task's share of the rows, for all features. On a tall table no row is then fetched twice."""
    node = ws.tree.nodes[ws.search.pending[ws.state[0]["entry"], BUILT]]
    size = node["stop"] - node["start"]
    begin, end = size * task // n_tasks, size * (task + 1) // n_tasks
    rows = ws.partition.rows[node["buffer"], node["start"] :][begin:end]
    for group in range(len(ws.layout.group_starts) - 1):
        build(ws, group, rows, ws.pool.sums[task, 2 * STRIDE * ws.layout.group_starts[group] :], thread_id)


@step
def search_group(ws: Workspace, group: int, thread_id: int) -> None:
    """Write to `search.best[group]` the best split for each child, or one for a symmetric tree's level."""
    layout, best, state = ws.layout, ws.search.best[group], ws.state[0]
    built, derived = ws.search.pending[state["entry"]]
    built_cells = ws.pool.cells[histogram_start(ws, ws.tree.nodes[built]["slot"], group, thread_id) :]
    derived_cells = ws.pool.cells[histogram_start(ws, ws.tree.nodes[derived]["slot"], group, thread_id) :]
    if state["entry"] == 0:
        best[0]["gain"] = best[1]["gain"] = INVALID
    if built != NONE and not is_presorted(layout) and not state["n_partials"]:
        node = ws.tree.nodes[built]
        rows = ws.partition.rows[node["buffer"], node["start"] : node["stop"]]
        build(ws, group, rows, ws.pool.sums[thread_id], thread_id)

    for feature in range(layout.group_starts[group], layout.group_starts[group + 1]):
        if is_presorted(layout):
            if state["entry"] == 0 and state["n_nodes"] > 1:
                partition_presorted(ws, feature)
        elif built != NONE:
            _finish_histograms(
                ws, group, feature, built_cells.view(np.int64), derived_cells.view(np.int64), thread_id
            )
        for index in (built, derived):
            if index != NONE and ws.tree.nodes[index]["splittable"]:
                cells = built_cells if index == built else derived_cells
                _search_feature(ws, group, index, feature, cells, thread_id)
        if ws.params[0]["growth"] == SYMMETRIC and state["entry"] == state["n_pending"] - 1:
            find_level_split(feature, layout.features[feature], ws.search.level_gains[feature], best[0])


@step
def _finish_histograms(
    ws: Workspace, group: int, feature: int, built: Ints, derived: Ints, thread_id: int
) -> None:
    """Move a feature's sums by bin, this thread's or else all the partial ones, into the nodes' cells."""
    state, info, at = ws.state[0], ws.layout.features[feature], 2 * STRIDE * feature
    if state["n_partials"]:
        sums = ws.pool.sums[0, at:]
        for partial in range(1, state["n_partials"]):
            move_sums(ws.pool.sums[partial, at:], sums, info["n_bins"])
    else:
        sums = ws.pool.sums[thread_id, at - 2 * STRIDE * ws.layout.group_starts[group] :]
    pending = ws.search.pending[state["entry"]]
    if group >= len(ws.layout.dense):
        add_unlisted(sums, info, ws.tree.nodes[pending[BUILT]])
    accumulate(sums, info["n_bins"], built[at:], derived[at:], pending[DERIVED] != NONE)


@step
def side_of(params: Record, index: int) -> int:
    """A node's index in `search.allowed` and `search.best`. Siblings differ, except in a symmetric tree."""
    return 0 if params["growth"] == SYMMETRIC else index % 2


@step
def _search_feature(
    ws: Workspace, group: int, index: int, feature: int, histogram: Histogram, thread_id: int
) -> None:
    """Try one feature's splits of node `index`: update `search.best`, or add to `search.level_gains`."""
    side = side_of(ws.params[0], index)
    if not ws.search.allowed[side, feature]:
        return
    node, info, params, state = ws.tree.nodes[index], ws.layout.features[feature], ws.params[0], ws.state[0]
    buffer, bins = ws.search.sum_scratch[thread_id], ws.search.bin_scratch[thread_id]
    sums: Histogram
    if is_presorted(ws.layout):
        entries = ws.partition.sorted_rows[node["buffer"], feature, node["start"] : node["stop"]]
        sums = buffer[: accumulate_sorted(entries, quantizer_of(ws), buffer, bins)]
    else:
        sums = histogram[feature * STRIDE : feature * STRIDE + info["n_bins"]]

    context, best = context_of(node, info, params, state), ws.search.best[group, side]
    which = state["n_nodes"] if params["growth"] == SYMMETRIC else index
    seed = state["seed"] + (which << 16) + feature if params["random_thresholds"] else 0
    if params["growth"] == SYMMETRIC:
        categorical, has_missing = info["categorical"] != 0, info["seen_bins"] != 0
        add_level_gains(context, categorical, has_missing, sums, seed, ws.search.level_gains[feature])
    elif info["categorical"]:
        ordered, order = buffer[-_SORTING_ROOM:], bins[-_SORTING_ROOM:]
        find_category_set(context, feature, sums, bins, seed, best, ordered, order)
    else:
        find_threshold(context, feature, sums, bins, seed, best)
