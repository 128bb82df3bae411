"""Growth policies: which node is split next. Best-first, level by level, depth-first, or symmetric."""

from ..dtypes import Record
from ..jit.compiler import step
from .finalize import row_goes_left
from .fixed_point import check_gain, quantize, quantizer_of
from .layout import STRIDE
from .leaf_ids import bin_goes_left
from .nodes import add_pending, find_splits, release_slot, split_node
from .split_search import side_of
from .splitting import bin_sums, context_of, gain_of, has_enough_rows
from .workspace import BEST_FIRST, BY_LEVEL, NONE, GrowingTree, Workspace, histogram_start


@step
def grow_by_priority(ws: Workspace) -> None:
    """Give each node its own best split. Under a leaf limit, the order decides which nodes are split."""
    state, growth, newest = ws.state[0], ws.params[0]["growth"], 0
    while True:
        find_splits(ws)
        for index in range(newest, state["n_nodes"]):
            node, split = ws.tree.nodes[index], ws.search.best[0, side_of(ws.params[0], index)]
            if node["splittable"] and split["gain"] >= 0:
                ws.tree.splits[index], node["tied_to"] = split, index
                node["priority"] = (
                    split["gain"] if growth == BEST_FIRST else -index if growth == BY_LEVEL else index
                )
                _push(ws.tree, state, index)
            elif node["splittable"]:
                release_slot(ws.pool, state, node)
        if not state["n_queued"] or state["n_nodes"] // 2 + 1 == ws.params[0]["max_leaves"]:
            return
        newest, chosen = state["n_nodes"], _pop(ws.tree, state)
        check_gain(state, ws.tree.nodes[chosen], ws.tree.splits[chosen]["gain"])
        split_node(ws, chosen)


@step
def _priority(tree: GrowingTree, at: int) -> float:
    return float(tree.nodes[tree.heap[at]]["priority"])


@step
def _push(tree: GrowingTree, state: Record, index: int) -> None:
    """Add a node to the binary heap of nodes that wait to be split."""
    at = state["n_queued"]
    state["n_queued"] += 1
    while at and _priority(tree, (at - 1) // 2) < tree.nodes[index]["priority"]:
        tree.heap[at], at = tree.heap[(at - 1) // 2], (at - 1) // 2
    tree.heap[at] = index


@step
def _pop(tree: GrowingTree, state: Record) -> int:
    """Remove the node of highest priority from the heap, and return its index."""
    state["n_queued"] -= 1
    size, at, child = state["n_queued"], 0, 1
    first: int = tree.heap[0]
    while child < size:
        child += child + 1 < size and _priority(tree, child + 1) > _priority(tree, child)
        if _priority(tree, child) <= _priority(tree, size):
            break
        tree.heap[at], at, child = tree.heap[child], child, 2 * child + 1
    tree.heap[at] = tree.heap[size]
    return first


@step
def grow_symmetric(ws: Workspace) -> None:
    """Give all nodes of a level the same split. A node that cannot take it waits for the next level's."""
    for level in range(ws.params[0]["max_depth"]):
        find_splits(ws)
        if ws.search.best[0, 0]["gain"] < 0:
            return
        check_gain(ws.state[0], ws.tree.nodes[0], ws.search.best[0, 0]["gain"])
        first_split = NONE
        for index in range(ws.state[0]["n_nodes"]):
            node = ws.tree.nodes[index]
            if not node["splittable"] or node["left"]:
                continue
            ws.tree.splits[index] = ws.search.best[0, 0]
            if _adopt_level_split(ws, node, ws.tree.splits[index]):
                node["tied_to"] = first_split = index if first_split == NONE else first_split
                node["depth"] = level
                split_node(ws, index)
            elif level + 1 < ws.params[0]["max_depth"]:
                cached = node["slot"] != NONE
                add_pending(ws.search, ws.state[0], NONE if cached else index, index if cached else NONE)


@step
def _adopt_level_split(ws: Workspace, node: Record, split: Record) -> bool:
    """Write the node's own left sums and gain into `split`, and return whether the limits allow it."""
    feature = ws.layout.features[split["feature"]]
    gradient = hessian = 0
    if node["slot"] != NONE:
        sums = ws.pool.cells[histogram_start(ws, node["slot"], 0, 0) + split["feature"] * STRIDE :]
        for bin_ in range(feature["n_bins"]):
            if bin_goes_left(bin_, split["threshold"], split["left_bins"]):
                g, h = bin_sums(sums, bin_)
                gradient, hessian = gradient + g, hessian + h
    else:
        for row in ws.partition.rows[node["buffer"], node["start"] : node["stop"]]:
            if row_goes_left(ws.layout, split, row):
                g, h = quantize(quantizer_of(ws), row)
                gradient, hessian = gradient + g, hessian + h
    context = context_of(node, feature, ws.params[0], ws.state[0])
    if not has_enough_rows(context, hessian):
        return False
    split["left_gradients"], split["left_hessians"] = gradient, hessian
    split["gain"] = gain_of(context, gradient, hessian)
    return bool(split["gain"] >= 0)
