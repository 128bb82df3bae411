"""What the threads that grow a tree share. It is made once for a fit, because kernels cannot allocate.

Splits are chosen from fixed-point sums. A row's *pair* is two int64: its gradient, and its hessian
shifted above a count of 1. Integer sums are exact, so subtracting histograms never drifts, and any
division of the work among threads gives the same bits.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.core.dtypes import PAIR, Bytes, Floats, Ints, Pairs, Records, Rows, aligned
from app.core.ensemble import NODE, Nodes
from app.core.losses import Batch
from app.core.scales import BLOCK
from app.core.trees.layout import STRIDE, Layout

BEST_FIRST, BY_LEVEL, DEPTH_FIRST, SYMMETRIC = range(4)
NONE = -1
SCRATCH = 0  # The histogram slot of a branch that keeps none.
PARTITION_CHUNK = 2048
BANKS = 4  # Sums for each leaf, which rows take in turn, so that none waits for the row before it.
HISTOGRAM_BYTES = 2**29


def _record(whole: str, real: str = "") -> np.dtype[np.void]:
    return np.dtype(
        [(name, np.int64) for name in whole.split()] + [(name, np.float64) for name in real.split()],
        align=True,
    )


# A node while its tree grows. Its rows are rows[side, start:stop], and `gradient` and `hessian` their pair.
# It is `open` if it may be split. `slot` holds its histogram. A `group` sends unseen values one way.
BRANCH = _record(
    "start stop side depth gradient hessian open slot parent left leaf group", "priority weight lean"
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
NOW = _record(
    "output seed count_bits n_branches n_queued n_free n_todo entry n_shares dividing",
    "gradient_scale hessian_scale min_hessian l2 l1 min_gain gain_unit",
)


class Workspace(NamedTuple):
    layout: Layout
    batch: Batch
    curvatures: Floats  # What splits weigh rows by: the hessians, or one row of weights (empty for all 1).
    rules: Records  # One RULES.
    now: Records  # One NOW.
    board: Ints  # The crew's.
    counters: Ints  # Sums that tasks add to: two at 0, and two a cache line on, at 8.
    part_starts: (
        Ints  # Fixed runs of rows. Float sums are made for each and added in order, whatever the threads.
    )

    pairs: Pairs  # For each training row.
    drawn: Bytes  # Whether each training row is in this round's sample.
    rows: Rows  # (3, rows). Side 2 is the root's; children take the side that their parent does not use.
    sorted_rows: Ints  # (3, features, rows): the same sides, for presorted features.
    leaf_of: NDArray[np.int32]  # For every row. It takes over side 0 once the tree is grown.

    branches: Records
    splits: Records  # For each branch.
    nodes: Nodes  # The finished tree.
    leaf_sums: Floats  # (parts, leaves × BANKS, 4): gradient, hessian, weight. Totals end up at [0, leaf].
    leaf_nodes: Ints
    queue: Ints
    todo: Ints  # (searches, 2): a branch to build from its rows, and one to derive from its parent.

    histograms: Pairs  # (slots, features × STRIDE). Each cell sums its bin and all bins before it.
    shares: Pairs  # Histograms for the helpers, when there are fewer blocks than threads.
    free_slots: Ints
    shuffled: Ints  # Features, for drawing from.
    allowed: Bytes  # (2, features): those drawn for a left and a right child.
    found: Records  # (blocks, 2): each block's best split for a left and a right child.
    level_gains: Floats  # (features, 2, STRIDE), for symmetric trees.

    # Each task's own.
    row_buffers: Rows
    leaf_buffers: Bytes
    sum_buffers: Pairs
    bin_buffers: Ints


def make_workspace(
    layout: Layout, batch: Batch, rules: Records, board: Ints, threads: int, sharers: int
) -> Workspace:
    """`sharers` is the number of workspaces that split the memory for histograms."""
    n_train, n_features, n_blocks = layout.n_train, len(layout.features), max(1, len(layout.block_starts) - 1)
    n_leaves, presorted = int(rules["max_leaves"][0]), len(layout.wide_codes) > 0
    n_parts = max(1, min(layout.n_rows // 4096, 64, 2**18 // n_leaves))
    n_slots = (
        0 if presorted else 2 + min(n_leaves, HISTOGRAM_BYTES // (sharers * 16 * STRIDE * max(1, n_features)))
    )
    n_cells = 64 + (n_train + 2 if presorted else STRIDE)
    sorted_rows = np.zeros((3, *layout.presorted.shape), np.int64)
    sorted_rows[2] = layout.presorted
    rows = np.zeros((3, layout.n_rows), np.uint32)
    rows[2] = np.arange(layout.n_rows, dtype=np.uint32)
    return Workspace(
        layout=layout,
        batch=batch,
        curvatures=batch.hessian if rules["newton"][0] else batch.weight[None],
        rules=rules,
        now=np.zeros(1, NOW),
        board=board,
        counters=aligned((16,), np.int64),
        part_starts=np.append(np.arange(n_parts) * layout.n_rows // n_parts // BLOCK * BLOCK, layout.n_rows),
        pairs=aligned((n_train,), PAIR),
        drawn=np.ones(n_train, np.uint8),
        rows=rows,
        sorted_rows=sorted_rows,
        leaf_of=rows[0].view(np.int32),
        branches=np.zeros(2 * n_leaves, BRANCH),
        splits=np.zeros(2 * n_leaves, SPLIT),
        nodes=np.zeros(2 * n_leaves, NODE),
        leaf_sums=aligned((n_parts, n_leaves * BANKS, 4), np.float64),
        leaf_nodes=np.zeros(n_leaves, np.int64),
        queue=np.zeros(n_leaves + 1, np.int64),
        todo=np.zeros((n_leaves + 1, 2), np.int64),
        histograms=aligned((n_slots, n_features * STRIDE), PAIR),
        shares=aligned(((threads - 1) * (n_blocks < threads and not presorted), n_features * STRIDE), PAIR),
        free_slots=np.zeros(n_slots, np.int64),
        shuffled=np.arange(n_features),
        allowed=np.ones((2, n_features), np.uint8),
        found=aligned((n_blocks, 2), SPLIT),
        level_gains=aligned((n_features * (rules["growth"][0] == SYMMETRIC), 2, STRIDE), np.float64),
        row_buffers=aligned((threads, 2, PARTITION_CHUNK), np.uint32),
        leaf_buffers=aligned((threads, BLOCK), np.uint8),
        sum_buffers=aligned((n_blocks, n_cells), PAIR),
        bin_buffers=np.tile(np.arange(n_cells), (n_blocks, 1)),
    )
