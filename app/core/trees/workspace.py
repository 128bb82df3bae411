"""What the threads that grow a tree share. It is made once for a fit, because kernels cannot allocate."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..dtypes import PAIR, Bytes, Floats, Ints, Pairs, Records, Rows, aligned
from ..ensemble import NODE, Nodes
from ..features.bin_mapper import BLOCK
from ..jit.compiler import step
from ..losses import Batch
from .layout import DENSE_WIDTH, STRIDE, BinLayout

BEST_FIRST, BY_LEVEL, DEPTH_FIRST, SYMMETRIC = range(4)
NONE = -1
BY_SET = -1  # In place of a cut: the split is by a set of bins.
CHUNK = 2048  # Rows that are swept or dealt in one go.
LIST_RUN = 4  # Rows that are listed at a time.
_SWEPT_LEAVES = 256  # Their numbers fit a byte.
_BANKED_SUMS = 512
HISTOGRAM_BYTES = 2**29


def _record(whole: str, real: str = "") -> np.dtype[np.void]:
    return np.dtype(
        [(name, np.int64) for name in whole.split()] + [(name, np.float64) for name in real.split()],
        align=True,
    )


# A node while its tree grows. If it is `listed`, its rows are rows[side, start:stop]. `gradient` and
# `hessian` are their pair. It is `open` if it may be split. `slot` keeps its histogram, or is NONE. A `group`
# sends unseen values one way.
BRANCH = _record(
    "start stop side listed depth gradient hessian open slot parent left leaf group", "priority weight lean"
)

# `gradient` and `hessian` are the left side's pair. `cut` and `left_bins` are as `sweeping` reads them.
# `above` is the first bin on the right that has rows, and `free_bins` had none to learn a side from.
SPLIT = _record("feature cut above left_bins free_bins gradient hessian", "gain")

# What the user's parameters ask of a tree.
RULES = _record(
    "growth max_depth max_leaves min_split min_leaf n_drawn n_features newton random_cuts exact",
    "min_hessian l2 l1 min_gain damping",
)

# The tree in progress. Sums are real ones times a scale, and `l2` and its like are scaled to match.
# A branch needs `least_kept` rows to take a slot. `leaves` is `stale` if a split changed after its sweep.
NOW = _record(
    "output seed short blurred count_bits widest least_kept "
    "n_branches n_queued n_free n_todo entry n_shares dividing stale",
    "gradient_scale hessian_scale min_hessian l2 l1 min_gain gain_unit",
)


class Workspace(NamedTuple):
    layout: BinLayout
    batch: Batch
    curvatures: Floats  # What splits weigh rows by: the hessians, or one row of weights (empty for all 1).
    rules: Records  # One RULES.
    now: Records  # One NOW.
    board: Ints  # The crew's.
    counters: Ints  # Sums that tasks add to: three at 0, and two a cache line on, at 8.
    part_starts: (
        Ints  # Fixed runs of rows. Float sums are made for each and added in order, whatever the threads.
    )

    drawn: Bytes  # Whether each row is in this round's sample. Padded, as the layout's codes are.
    leaves: Bytes  # Each row's leaf so far, padded likewise. Empty unless the tree is swept.
    short_pairs: NDArray[np.int32]  # For each row: the gradient in the high half, the hessian in the low.
    rows: Rows  # (sides, rows). Side 0 is the root's, and `partition` tells of the others.
    sorted_rows: Ints  # (sides, features, rows): the same sides, for presorted features.
    leaf_of: NDArray[np.int32]  # For every row. It takes over side 1 once the tree is grown.

    branches: Records
    splits: Records  # For each branch.
    nodes: Nodes  # The finished tree.
    leaf_sums: Floats  # (parts, leaves, 4): gradient, hessian, weight. Totals end up in part 0.
    leaf_nodes: Ints
    queue: Ints
    todo: Ints  # (searches, 2): a branch to build from its rows, and one to derive from its parent.

    # Slots of features × STRIDE cells, and then a block's worth for each thread. Each cell sums its bin and
    # all bins before it.
    histograms: Pairs
    shares: Pairs  # Histograms for the helpers, when there are fewer blocks than threads.
    free_slots: Ints
    shuffled: Ints  # Features, for drawing from.
    allowed: Bytes  # (2, features): those drawn for a left and a right child.
    found: Records  # (blocks, 2): each block's best split for a left and a right child.
    level_gains: Floats  # (features, 2, STRIDE), for symmetric trees.

    # Each thread's own.
    run_sums: Ints  # A dense block's histogram of short pairs, all 0 between builds.
    row_buffers: Rows  # For a left and a right child.
    row_counts: Ints  # How full they are, on a cache line of its own.
    banks: (
        Floats  # (threads, leaves, banks, 4). Rows take the banks in turn, so that none waits for the last.
    )
    sum_buffers: Pairs
    bin_buffers: Ints


@step
def is_swept(w: Workspace) -> bool:
    return len(w.leaves) > 0


@step
def histogram_start(w: Workspace, slot: int, block: int, seat: int) -> int:
    """Where feature 0 would be. Without a slot, a block is summed in its thread's own, cached cells."""
    n_features = len(w.layout.features)
    own = len(w.free_slots) * n_features + seat * w.now[0]["widest"] - w.layout.block_starts[block]
    return int(STRIDE * (own if slot == NONE else slot * n_features))


def make_workspace(
    layout: BinLayout, batch: Batch, rules: Records, board: Ints, threads: int, sharers: int
) -> Workspace:
    """`sharers` is the number of workspaces that split the memory for histograms."""
    n_train, n_features, n_blocks = layout.n_train, len(layout.features), max(1, len(layout.block_starts) - 1)
    n_leaves, presorted = int(rules["max_leaves"][0]), len(layout.wide_codes) > 0
    n_parts = max(1, min(layout.n_rows // 4096, 64, 2**18 // n_leaves))
    n_slots = (
        0 if presorted else 1 + min(n_leaves, HISTOGRAM_BYTES // (sharers * 16 * STRIDE * max(1, n_features)))
    )
    now, widest = np.zeros(1, NOW), int(np.diff(layout.block_starts).max(initial=0))
    now["count_bits"], now["widest"] = n_train.bit_length(), widest
    now["gain_unit"] = np.abs(batch.gradient[0, :n_train]).mean() or 1.0
    # The further the slots outgrow the cache, the more rows can be summed again in the time of fetching one.
    now["least_kept"] = min(512, 16 * n_slots * layout.features["n_bins"].sum() // 2**18)
    n_cells = 64 + (n_train + 2 if presorted else STRIDE)
    sorted_rows = np.zeros((3, *layout.presorted.shape), np.int64)
    sorted_rows[0] = layout.presorted
    swept = n_leaves <= _SWEPT_LEAVES and not presorted
    rows = np.zeros((2 if swept else 3, layout.n_rows), np.uint32)
    rows[0] = np.arange(layout.n_rows, dtype=np.uint32)
    drawn = aligned((layout.n_rows + -layout.n_rows % BLOCK,), np.uint8)
    drawn[:n_train] = 1
    n_banks = 1 << max(1, min(16, _BANKED_SUMS // n_leaves)).bit_length() - 1
    return Workspace(
        layout=layout,
        batch=batch,
        curvatures=batch.hessian if rules["newton"][0] else batch.weight[None],
        rules=rules,
        now=now,
        board=board,
        counters=aligned((16,), np.int64),
        part_starts=np.append(np.arange(n_parts) * layout.n_rows // n_parts // BLOCK * BLOCK, layout.n_rows),
        drawn=drawn,
        leaves=aligned((len(drawn) * swept,), np.uint8),
        short_pairs=np.zeros(n_train, np.int32),
        rows=rows,
        sorted_rows=sorted_rows,
        leaf_of=rows[1].view(np.int32),
        branches=np.zeros(2 * n_leaves, BRANCH),
        splits=np.zeros(2 * n_leaves, SPLIT),
        nodes=np.zeros(2 * n_leaves, NODE),
        leaf_sums=aligned((n_parts, n_leaves, 4), np.float64),
        leaf_nodes=np.zeros(n_leaves, np.int64),
        queue=np.zeros(n_leaves + 1, np.int64),
        todo=np.zeros((n_leaves + 1, 2), np.int64),
        histograms=aligned(((n_slots * n_features + threads * widest) * STRIDE,), PAIR),
        shares=aligned(((threads - 1) * (n_blocks < threads and not presorted), n_features * STRIDE), PAIR),
        free_slots=np.zeros(n_slots, np.int64),
        shuffled=np.arange(n_features),
        allowed=np.ones((2, n_features), np.uint8),
        found=aligned((n_blocks, 2), SPLIT),
        level_gains=aligned((n_features * (rules["growth"][0] == SYMMETRIC), 2, STRIDE), np.float64),
        run_sums=aligned((threads, DENSE_WIDTH * STRIDE), np.int64),
        row_buffers=aligned((threads, 2, 2 * CHUNK + LIST_RUN), np.uint32),
        row_counts=aligned((threads, 8), np.int64),
        banks=aligned((threads, n_leaves, n_banks, 4), np.float64),
        sum_buffers=aligned((threads, n_cells), PAIR),
        bin_buffers=np.tile(np.arange(n_cells), (threads, 1)),
    )
