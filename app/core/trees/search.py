"""The tasks of a search for splits, for one entry of the to-do list."""

from ..dtypes import Pairs
from ..jit.compiler import pasted, step
from .fixed_point import pair_maker
from .histogram import accumulate, accumulate_sorted, build, combine
from .layout import STRIDE, is_presorted
from .partition import divide_sorted
from .splitting import INVALID, add_level_gains, judge_of, try_cuts, try_level, try_sets
from .workspace import NONE, SYMMETRIC, Workspace, histogram_start


@pasted
def build_share(w: Workspace, task: int, n_tasks: int, seat: int) -> None:
    """On tall tables each thread sums a share of the rows, so that no two fetch the same row from memory."""
    branch = w.branches[w.todo[w.now[0]["entry"], 0]]
    size = branch["stop"] - branch["start"]
    rows = w.rows[branch["side"], branch["start"] :][size * task // n_tasks : size * (task + 1) // n_tasks]
    for block in range(len(w.layout.block_starts) - 1):
        own = w.histograms[histogram_start(w, branch["slot"], block, seat) :]
        build(w, block, rows, w.shares[task - 1] if task else own, seat)


@pasted
def search_block(w: Workspace, block: int, seat: int) -> None:
    """Leave the block's best splits in `found`: one for each child, or one for a symmetric tree's level."""
    layout, found, now = w.layout, w.found[block], w.now[0]
    built, derived = w.todo[now["entry"]]
    of_built = w.histograms[histogram_start(w, w.branches[built]["slot"], block, seat) :]
    of_derived = w.histograms[histogram_start(w, w.branches[derived]["slot"], block, seat) :]
    if now["entry"] == 0:
        found[0]["gain"] = found[1]["gain"] = INVALID
    if built != NONE and not is_presorted(layout) and not now["n_shares"]:
        branch = w.branches[built]
        build(w, block, w.rows[branch["side"], branch["start"] : branch["stop"]], of_built, seat)

    for feature in range(layout.block_starts[block], layout.block_starts[block + 1]):
        if is_presorted(layout):
            if now["entry"] == 0 and now["n_branches"] > 1:
                divide_sorted(w, feature)
        elif built != NONE:
            for share in range(now["n_shares"] - 1):
                combine(layout, feature, of_built, w.shares[share], False)
            accumulate(layout, feature, w.branches[built], of_built)
            if derived != NONE:
                combine(layout, feature, of_derived, of_built, True)
        for index in (built, derived):
            if index != NONE and w.branches[index]["open"]:
                _consider(w, block, index, feature, of_built if index == built else of_derived, seat)
        if w.rules[0]["growth"] == SYMMETRIC and now["entry"] == now["n_todo"] - 1:
            try_level(feature, layout.features[feature], w.level_gains[feature], found[0])


@step
def turn_of(w: Workspace, index: int) -> int:
    """Which of the two rows of `allowed` and `found` serves a branch."""
    return 0 if w.rules[0]["growth"] == SYMMETRIC else index % 2


@step
def _consider(w: Workspace, block: int, index: int, feature: int, histogram: Pairs, seat: int) -> None:
    turn = turn_of(w, index)
    if not w.allowed[turn, feature]:
        return
    branch, described, rules, now = w.branches[index], w.layout.features[feature], w.rules[0], w.now[0]
    buffer, bins = w.sum_buffers[seat], w.bin_buffers[seat]
    sums: Pairs
    if is_presorted(w.layout):
        entries = w.sorted_rows[branch["side"], feature, branch["start"] : branch["stop"]]
        sums = buffer[: accumulate_sorted(entries, pair_maker(w), buffer, bins)]
    else:
        sums = histogram[feature * STRIDE : feature * STRIDE + described["n_bins"]]

    judge, best = judge_of(branch, described["monotone"], rules, now), w.found[block, turn]
    which = now["n_branches"] if rules["growth"] == SYMMETRIC else index
    seed = now["seed"] + (which << 16) + feature if rules["random_cuts"] else 0
    if rules["growth"] == SYMMETRIC:
        add_level_gains(
            judge, described["categorical"] != 0, described["seen"] != 0, sums, seed, w.level_gains[feature]
        )
    elif described["categorical"]:
        try_sets(judge, feature, sums, bins, seed, best, buffer[-40:], bins[-40:])
    else:
        try_cuts(judge, feature, sums, bins, seed, best)
