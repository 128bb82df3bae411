"""One task of a search for splits: one block of features, for the branches on the to-do list."""

from app.core.dtypes import Ints
from app.core.histogram import accumulate_sorted, build, subtract
from app.core.jit import step
from app.core.layout import STRIDE, is_presorted
from app.core.partition import divide_sorted
from app.core.splitting import INVALID, add_level_gains, judge_of, try_cuts, try_level, try_sets
from app.core.workspace import NONE, SYMMETRIC, Workspace


@step
def search_block(w: Workspace, block: int) -> None:
    """Leave the block's best splits in `found`: one for each child, or one for a symmetric tree's level."""
    layout, found = w.layout, w.found[block]
    features = range(layout.block_starts[block], layout.block_starts[block + 1])
    found[0]["gain"] = found[1]["gain"] = INVALID
    if is_presorted(layout) and w.now[0]["n_branches"] > 1:
        for feature in features:
            divide_sorted(w, feature)

    for todo in w.todo[: w.now[0]["n_todo"]]:
        built, derived = todo[0], todo[1]
        if built != NONE and not is_presorted(layout):
            branch = w.branches[built]
            rows = w.rows[branch["side"], branch["start"] : branch["stop"]]
            build(layout, block, branch, rows, w.pairs, w.histograms[branch["slot"]])
            if derived != NONE:
                subtract(
                    layout, block, w.histograms[branch["slot"]], w.histograms[w.branches[derived]["slot"]]
                )
        for index in todo:
            if index != NONE and w.branches[index]["open"]:
                for feature in features:
                    _consider(w, block, index, feature)

    if w.rules[0]["growth"] == SYMMETRIC:
        for feature in features:
            try_level(feature, layout.features[feature], w.level_gains[feature], found[0])


@step
def turn_of(w: Workspace, index: int) -> int:
    """Which of the two rows of `allowed` and `found` serves a branch."""
    return 0 if w.rules[0]["growth"] == SYMMETRIC else index % 2


@step
def _consider(w: Workspace, block: int, index: int, feature: int) -> None:
    turn = turn_of(w, index)
    if not w.allowed[turn, feature]:
        return
    branch, described, rules, now = w.branches[index], w.layout.features[feature], w.rules[0], w.now[0]
    buffer, bins = w.sum_buffers[block], w.bin_buffers[block]
    sums: Ints
    if is_presorted(w.layout):
        entries = w.sorted_rows[branch["side"], feature, branch["start"] : branch["stop"]]
        sums = buffer[: accumulate_sorted(entries, w.pairs, buffer, bins)]
    else:
        sums = w.histograms[branch["slot"], feature * STRIDE : feature * STRIDE + described["n_bins"]]

    judge, best = judge_of(branch, described["monotone"], rules, now), w.found[block, turn]
    seed = now["seed"] + (index << 16) + feature if rules["random_cuts"] else 0
    if rules["growth"] == SYMMETRIC:
        add_level_gains(
            judge, described["categorical"] != 0, described["seen"] != 0, sums, w.level_gains[feature]
        )
    elif described["categorical"]:
        try_sets(judge, feature, sums, bins, seed, best, buffer[-40:], bins[-40:])
    else:
        try_cuts(judge, feature, sums, bins, seed, best)
