"""Finishing a tree: every row's leaf, each leaf's float sums, and the nodes that the model stores."""

import numpy as np

from app.core.binning import midway
from app.core.dtypes import Record
from app.core.ensemble import LEAF, NUMERIC
from app.core.machine.intrinsics import prefetch
from app.core.machine.jit import span, step
from app.core.scales import BLOCK
from app.core.sweeping import BY_SET, MAX_LEAVES, bin_goes_left, sweep
from app.core.trees.layout import Layout, is_presorted
from app.core.trees.pairs import count_of, real_gain
from app.core.trees.workspace import BANKS, Workspace


@step
def place_cut(layout: Layout, exact: bool, split: Record, node: Record) -> None:
    """Move a cut to the middle of the gap between its two sides, and give the node its threshold."""
    feature = layout.features[split["feature"]]
    node["feature"], node["value"] = feature["id"], 0.0
    if split["cut"] == BY_SET:
        return
    tops, above = layout.tops[feature["tops"] :], split["above"]
    if not above:  # Only missing values go right.
        split["cut"], node["value"] = feature["n_bins"] - 1, np.inf
    elif exact:
        node["value"] = midway(tops[split["cut"] - 1], tops[above - 1])
        while tops[split["cut"]] <= node["value"]:
            split["cut"] += 1
    else:
        split["cut"] = (split["cut"] + above - 1) // 2
        node["value"] = tops[split["cut"] - 1]


@step
def route_part(w: Workspace, part: int, task: int) -> None:
    """Find the leaf of each of a part's rows, drawn or not, and sum the drawn ones by leaf."""
    n_branches, sums = w.now[0]["n_branches"], w.leaf_sums[part]
    n_leaves, output = n_branches // 2 + 1, w.now[0]["output"]
    gradient, hessian, weight = w.batch.gradient[output], w.batch.hessian[output], w.batch.weight
    for at in range(n_leaves * BANKS):
        sums[at, 0] = sums[at, 1] = sums[at, 2] = 0.0
    for start in range(w.part_starts[part], w.part_starts[part + 1], BLOCK):
        stop = min(start + BLOCK, w.layout.n_rows)
        if n_leaves <= MAX_LEAVES and not is_presorted(w.layout):
            _sweep_block(w, start, stop, task)
        else:
            _walk_block(w, start, stop)
        for i in span(start, min(stop, w.layout.n_train)):
            bank, drawn = np.uint32(w.leaf_of[i] * BANKS + (np.uint32(i) & (BANKS - 1))), float(w.drawn[i])
            g, h = sums[bank, 0] + drawn * gradient[i], sums[bank, 1] + drawn * hessian[i]
            sums[bank, 0], sums[bank, 1] = g, h
            if len(weight):
                sums[bank, 2] += drawn * weight[i]


@step
def _sweep_block(w: Workspace, start: int, stop: int, task: int) -> None:
    leaves, leaf_of = w.leaf_buffers[task], w.leaf_of[start:stop]
    for i in span(0, BLOCK):
        leaves[i] = 0
    for right in range(2, w.now[0]["n_branches"], 2):
        parent = w.branches[right]["parent"]
        split, leaf = w.splits[parent], w.branches[parent]["leaf"]
        bins = w.layout.codes[w.layout.features[split["feature"]]["code"], start:]
        for line in range(0, BLOCK, 64):
            prefetch(bins, 2 * BLOCK + line)
        sweep(leaves, bins, split["cut"], split["left_bins"], 255, leaf, right // 2 - leaf)
    for i in span(0, len(leaf_of)):
        leaf_of[i] = leaves[i]


@step
def row_goes_left(layout: Layout, split: Record, row: int) -> bool:
    code = layout.features[split["feature"]]["code"]
    bin_ = layout.wide_codes[code, row] if is_presorted(layout) else layout.codes[code, row]
    return bin_goes_left(bin_, split["cut"], split["left_bins"])


@step
def _walk_block(w: Workspace, start: int, stop: int) -> None:
    for row in span(start, stop):
        index = np.uint64(0)
        while w.branches[index]["left"]:
            index = np.uint64(w.branches[index]["left"] + 1 - row_goes_left(w.layout, w.splits[index], row))
        w.leaf_of[row] = w.branches[index]["leaf"]


@step
def weigh_branches(w: Workspace, by_rows: bool) -> bool:
    """Send each split's free bins to its heavier side, by rows or by weight. Returns whether any moved."""
    branches, moved = w.branches[: w.now[0]["n_branches"]], False
    for branch in branches:
        branch["lean"] = 0.0
    for branch in branches[::-1]:
        if branch["left"]:
            left, right = branches[branch["left"]]["weight"], branches[branch["left"] + 1]["weight"]
            branch["weight"] = left + right
            branches[branch["group"]]["lean"] += left - right
        else:
            branch["weight"] = (
                count_of(branch["hessian"], w.now[0]["count_bits"])
                if by_rows
                else w.leaf_sums[0, branch["leaf"], 2]
            )
    for index in range(len(branches)):
        split, before = w.splits[index], w.splits[index]["left_bins"]
        if branches[index]["left"]:
            leans_left = branches[branches[index]["group"]]["lean"] >= 0
            split["left_bins"] = before | split["free_bins"] if leans_left else before & ~split["free_bins"]
            moved |= split["left_bins"] != before
    return moved


@step
def total_leaves(w: Workspace) -> None:
    for leaf in range(w.now[0]["n_branches"] // 2 + 1):
        for term in range(3):
            total = 0.0
            for sums in w.leaf_sums:
                for bank in range(leaf * BANKS, (leaf + 1) * BANKS):
                    total += sums[bank, term]
            w.leaf_sums[0, leaf, term] = total


@step
def write_nodes(w: Workspace) -> None:
    """A set of levels goes in `subset` itself, until the ensemble gathers them in a table."""
    for index in range(w.now[0]["n_branches"]):
        branch, split, node = w.branches[index], w.splits[index], w.nodes[index]
        node["left"], node["cover"] = branch["left"], branch["weight"]
        if branch["left"]:
            by_set, left_bins = split["cut"] == BY_SET, split["left_bins"]
            node["gain"], node["subset"] = (
                real_gain(split["gain"], w.now[0]),
                left_bins >> 2 if by_set else NUMERIC,
            )
            node["missing_left"], node["unseen_left"] = left_bins & 1, left_bins >> 1 & 1
        else:
            node["feature"], node["subset"], node["gain"] = LEAF, NUMERIC, 0.0
            node["missing_left"] = node["unseen_left"] = 0
            w.leaf_nodes[branch["leaf"]] = index
