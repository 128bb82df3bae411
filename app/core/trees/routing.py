"""Finishing a tree: every row's leaf, each leaf's float sums, and the nodes that the model stores."""

import numpy as np

from ..dtypes import Record
from ..ensemble import LEAF, NUMERIC
from ..features.binning import midway
from ..jit.compiler import span, step
from ..jit.simd import join, load, store
from .fixed_point import count_of, real_gain
from .layout import BinLayout, is_presorted
from .sweeping import bin_goes_left, clear_leaves, sweep
from .workspace import BY_SET, CHUNK, Workspace, is_swept


@step
def place_cut(layout: BinLayout, exact: bool, split: Record, node: Record) -> None:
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
def route_part(w: Workspace, part: int, seat: int) -> None:
    """Find the leaf of each of a part's rows, drawn or not, and sum the drawn ones by leaf."""
    start, stop = w.part_starts[part], w.part_starts[part + 1]
    if is_swept(w):
        _copy_leaves(w, start, stop)
    else:
        _walk(w, start, stop)

    n_leaves, output, banks = w.now[0]["n_branches"] // 2 + 1, w.now[0]["output"], w.banks[seat]
    gradient, hessian, weight = w.batch.gradient[output], w.batch.hessian[output], w.batch.weight
    n_banks, leaf_of, drawn, nothing = banks.shape[1], w.leaf_of, w.drawn, join(0.0, 0.0, 0.0, 0.0)
    for cell in range(n_leaves * n_banks):
        store(banks, 4 * cell, nothing)
    for i in span(start, min(stop, w.layout.n_train)):
        at, share = 4 * (leaf_of[i] * n_banks + (np.int64(i) & n_banks - 1)), float(drawn[i])
        terms = join(share * gradient[i], share * hessian[i], share * weight[i] if len(weight) else 0.0, 0.0)
        store(banks, at, load(banks, at, 4) + terms)
    for leaf in range(n_leaves):
        total = nothing
        for cell in range(leaf * n_banks, (leaf + 1) * n_banks):
            total = total + load(banks, 4 * cell, 4)
        store(w.leaf_sums[part], 4 * leaf, total)


@step
def _copy_leaves(w: Workspace, start: int, stop: int) -> None:
    leaves, leaf_of = w.leaves, w.leaf_of
    if w.now[0]["stale"]:
        clear_leaves(w, start, stop)
        for first in range(start, stop, CHUNK):
            for right in range(2, w.now[0]["n_branches"], 2):
                sweep(w, w.branches[right]["parent"], first, min(first + CHUNK, stop))
    for i in span(start, stop):
        leaf_of[i] = leaves[i]


@step
def row_goes_left(layout: BinLayout, split: Record, row: int) -> bool:
    code = layout.features[split["feature"]]["code"]
    bin_ = layout.wide_codes[code, row] if is_presorted(layout) else layout.codes[code, row]
    return bin_goes_left(bin_, split["cut"], split["left_bins"])


@step
def _walk(w: Workspace, start: int, stop: int) -> None:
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
        if branches[index]["left"]:
            moved |= send_free_bins(w.splits[index], branches[branches[index]["group"]]["lean"] >= 0)
    return moved


@step
def send_free_bins(split: Record, to_left: bool) -> bool:
    """Returns whether they moved."""
    before = split["left_bins"]
    split["left_bins"] = before | split["free_bins"] if to_left else before & ~split["free_bins"]
    return bool(split["left_bins"] != before)


@step
def total_leaves(w: Workspace) -> None:
    for leaf in range(w.now[0]["n_branches"] // 2 + 1):
        for term in range(3):
            total = 0.0
            for sums in w.leaf_sums:
                total += sums[leaf, term]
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
