"""Finalizing a tree: every row's leaf, each leaf's float sums, and the nodes that the model stores."""

import numpy as np

from ..dtypes import Floats, Record
from ..ensemble import LEAF, NUMERIC
from ..features.binning import midway
from ..jit.compiler import span, step
from ..jit.simd import join, load, store
from .fixed_point import count_of, real_gain
from .layout import BinLayout, is_presorted
from .leaf_ids import bin_goes_left, clear_leaf_ids, sweep
from .workspace import BY_SET, CHUNK, WEIGHT, GrowingTree, Result, Workspace, is_swept


@step
def set_threshold(layout: BinLayout, exact: bool, split: Record, stored: Record) -> None:
    """Centre a split's threshold in the empty bins between its sides, and write its value to `stored`."""
    feature = layout.features[split["feature"]]
    stored["feature"], stored["value"] = feature["id"], 0.0
    if split["threshold"] == BY_SET:
        return
    edges, next_bin = layout.upper_edges[feature["edges_start"] :], split["next_bin"]
    if not next_bin:  # Only missing values go right.
        split["threshold"], stored["value"] = feature["n_bins"] - 1, np.inf
    elif exact:
        stored["value"] = midway(edges[split["threshold"] - 1], edges[next_bin - 1])
        while edges[split["threshold"]] <= stored["value"]:
            split["threshold"] += 1
    else:
        split["threshold"] = (split["threshold"] + next_bin - 1) // 2
        stored["value"] = edges[split["threshold"] - 1]


@step
def sum_leaves_of_part(ws: Workspace, part: int, thread_id: int) -> None:
    """Write `leaf_of` for all of a part's rows, and sum the sampled ones by leaf in `leaf_sums[part]`."""
    start, stop = ws.part_starts[part], ws.part_starts[part + 1]
    if is_swept(ws.partition):
        _copy_leaf_ids(ws, start, stop)
    else:
        _traverse(ws.layout, ws.tree, ws.result, start, stop)

    n_leaves, banks = ws.state[0]["n_nodes"] // 2 + 1, ws.result.banks[thread_id]
    n_banks, nothing = banks.shape[1], join(0.0, 0.0, 0.0, 0.0)
    for cell in range(n_leaves * n_banks):
        store(banks, 4 * cell, nothing)
    if ws.params[0]["n_sampled"] < ws.layout.n_train or len(ws.batch.weight):
        _add_to_banks(ws, start, stop, banks, False)
    else:  # Compiled apart, this case is twice as quick.
        _add_to_banks(ws, start, stop, banks, True)
    for leaf in range(n_leaves):
        total = nothing
        for cell in range(leaf * n_banks, (leaf + 1) * n_banks):
            total = total + load(banks, 4 * cell, 4)
        store(ws.result.leaf_sums[part], 4 * leaf, total)


@step
def _add_to_banks(ws: Workspace, start: int, stop: int, banks: Floats, is_plain: bool) -> None:
    """Add the sampled rows from start to stop to their leaves' `banks`. If `is_plain`, each counts once."""
    output, leaf_of, in_sample = ws.state[0]["output"], ws.result.leaf_of, ws.partition.in_sample
    gradient, hessian, weight = ws.batch.gradient[output], ws.batch.hessian[output], ws.batch.weight
    for i in span(start, min(stop, ws.layout.n_train)):
        at = 4 * (leaf_of[i] * banks.shape[1] + (np.int64(i) & banks.shape[1] - 1))
        sampled = 1.0 if is_plain else float(in_sample[i])
        own_weight = sampled * weight[i] if len(weight) and not is_plain else 0.0
        terms = join(sampled * gradient[i], sampled * hessian[i], own_weight, 0.0)
        store(banks, at, load(banks, at, 4) + terms)


@step
def _copy_leaf_ids(ws: Workspace, start: int, stop: int) -> None:
    """Fill `leaf_of` from the leaf ids, after applying every split again if they are stale."""
    leaf_ids, leaf_of = ws.partition.leaf_ids, ws.result.leaf_of
    if ws.state[0]["stale_leaf_ids"]:
        clear_leaf_ids(ws.partition, start, stop)
        for first in range(start, stop, CHUNK):
            for right in range(2, ws.state[0]["n_nodes"], 2):
                parent = ws.tree.nodes[right]["parent"]
                sweep(ws.layout, ws.tree, ws.partition, parent, first, min(first + CHUNK, stop))
    for i in span(start, stop):
        leaf_of[i] = leaf_ids[i]


@step
def row_goes_left(layout: BinLayout, split: Record, row: int) -> bool:
    code = layout.features[split["feature"]]["code"]
    bin_ = layout.wide_codes[code, row] if is_presorted(layout) else layout.codes[code, row]
    return bin_goes_left(bin_, split["threshold"], split["left_bins"])


@step
def _traverse(layout: BinLayout, tree: GrowingTree, result: Result, start: int, stop: int) -> None:
    """Fill `leaf_of` by following each row from the root."""
    for row in span(start, stop):
        index = np.uint64(0)
        while tree.nodes[index]["left"]:
            index = np.uint64(tree.nodes[index]["left"] + 1 - row_goes_left(layout, tree.splits[index], row))
        result.leaf_of[row] = tree.nodes[index]["leaf"]


@step
def route_unseen_bins(tree: GrowingTree, state: Record, result: Result, by_rows: bool) -> bool:
    """Weigh each node, by rows or by weight, and send unseen bins to the heavier side. True if any moved."""
    nodes, moved = tree.nodes[: state["n_nodes"]], False
    for node in nodes:
        node["left_surplus"] = 0.0
    for node in nodes[::-1]:
        if node["left"]:
            left, right = nodes[node["left"]]["weight"], nodes[node["left"] + 1]["weight"]
            node["weight"] = left + right
            nodes[node["tied_to"]]["left_surplus"] += left - right
        elif by_rows:
            node["weight"] = count_of(node["sum_hessians"], state["count_bits"])
        else:
            node["weight"] = result.leaf_sums[0, node["leaf"], WEIGHT]
    for index in range(len(nodes)):
        if nodes[index]["left"]:
            moved |= send_unseen_bins(tree.splits[index], nodes[nodes[index]["tied_to"]]["left_surplus"] >= 0)
    return moved


@step
def send_unseen_bins(split: Record, to_left: bool) -> bool:
    """Add a split's unseen bins to its `left_bins`, or take them out. Returns whether that changed it."""
    before = split["left_bins"]
    split["left_bins"] = before | split["unseen_bins"] if to_left else before & ~split["unseen_bins"]
    return bool(split["left_bins"] != before)


@step
def total_leaves(leaf_sums: Floats, n_leaves: int) -> None:
    """Add up `leaf_sums` (parts, leaves, 4) into part 0, in a fixed order."""
    for leaf in range(n_leaves):
        for term in range(WEIGHT + 1):
            total = 0.0
            for sums in leaf_sums:
                total += sums[leaf, term]
            leaf_sums[0, leaf, term] = total


@step
def write_nodes(tree: GrowingTree, state: Record, result: Result) -> None:
    """Fill `result.nodes` and `leaf_nodes`. `subset` holds a category bitset itself until assembly."""
    for index in range(state["n_nodes"]):
        node, split, stored = tree.nodes[index], tree.splits[index], result.nodes[index]
        stored["left"], stored["cover"] = node["left"], node["weight"]
        if node["left"]:
            by_set, left_bins = split["threshold"] == BY_SET, split["left_bins"]
            stored["gain"] = real_gain(split["gain"], state)
            stored["subset"] = left_bins >> 2 if by_set else NUMERIC
            stored["missing_left"], stored["unseen_left"] = left_bins & 1, left_bins >> 1 & 1
        else:
            stored["feature"], stored["subset"], stored["gain"] = LEAF, NUMERIC, 0.0
            stored["missing_left"] = stored["unseen_left"] = 0
            result.leaf_nodes[node["leaf"]] = index
