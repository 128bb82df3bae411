"""The memory that a tree's threads share, grouped by stage. It is made once, as kernels cannot allocate."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..dtypes import HISTOGRAM_BIN, Bytes, Floats, Histogram, Ints, Records, Rows, aligned, record
from ..ensemble import NODE, Nodes
from ..features.bin_mapper import BLOCK
from ..jit.compiler import step
from ..losses import Batch
from .layout import DENSE_WIDTH, STRIDE, BinLayout

BEST_FIRST, BY_LEVEL, DEPTH_FIRST, SYMMETRIC = range(4)
NONE = -1  # In place of a node or a slot.
BY_SET = -1  # In place of a threshold: the split is by a set of categories.
GRADIENT, HESSIAN, WEIGHT = range(3)  # Columns of `Result.leaf_sums`.
N_TINY_HESSIANS = 2  # Follows GRADIENT and HESSIAN in `Gradients.totals`.
FRONT, BACK = 0, 8  # In `Partition.cursors`, a cache line apart.
BUILT, DERIVED = range(2)  # Columns of `SplitSearch.pending`.
CHUNK = 2048  # Rows that are partitioned in one go.
LIST_RUN = 4  # Rows that `list_rows` writes at a time.
_SWEPT_LEAVES = 256  # Up to here a leaf id fits a byte.
_BANKED_SUMS = 512
HISTOGRAM_BYTES = 2**29

TREE_NODE = record(
    "start stop buffer listed",  # If `listed`, the node's rows are `Partition.rows[buffer, start:stop]`.
    "depth sum_gradients sum_hessians splittable",
    "slot",  # Where its histogram is cached, or NONE.
    "parent left leaf",  # `left` is 0 until it is split. The right child is `left + 1`. `leaf` is a leaf id.
    "tied_to",  # The first node with the same split. A symmetric level sends all its unseen bins one way.
    floats="priority weight left_surplus",  # The last is left less right weight, over the nodes tied to it.
)

SPLIT_INFO = record(
    "feature threshold",  # The last bin that goes left, or BY_SET.
    "next_bin",  # The first bin past the threshold that has rows, or 0.
    "left_bins unseen_bins",  # Bitsets: the bins that go left, and those with no rows to learn a side from.
    "left_gradients left_hessians",  # The left child's sums.
    floats="gain",
)

TREE_PARAMS = record(
    "growth max_depth max_leaves min_split min_leaf",
    "n_sampled n_features",  # Rows for each tree, and features for each split.
    "newton random_thresholds exact",  # Flags: gains use hessians; one threshold is tried; a bin is a value.
    floats="min_hessian l2 category_l2 l1 min_gain damping",
)

TREE_STATE = record(
    "output seed low_precision too_coarse count_bits",  # See `fixed_point`.
    "widest_group min_cached_rows",  # Features in the largest group, and rows that earn a node a slot.
    "n_nodes n_queued n_free n_pending",  # The lengths in use of `nodes`, `heap`, `free_slots` and `pending`.
    "shares_rows",  # Whether threads outnumber feature groups, and so each sum a share of a node's rows.
    "entry n_partials splitting",  # The running job's row of `pending`, partial histograms, and node.
    "stale_leaf_ids",  # Whether a split has changed since it was applied to them.
    # The limits and penalties here are scaled to match the sums.
    floats="gradient_scale hessian_scale min_hessian l2 category_l2 l1 min_gain gain_unit",
)


class Gradients(NamedTuple):
    """What `fixed_point` needs beside the batch."""

    split_hessians: Floats  # (outputs, rows) of hessians, or (1, rows) of weights, or (1, 0) for all 1.
    magnitudes: Floats  # (parts, 4): the sums of |gradient| and of hessian, and then their maxima.
    totals: Ints  # The root's sums, which threads add to.
    packed: NDArray[np.int32]  # (rows,) in low precision: the gradient in the high half, the hessian below.


class GrowingTree(NamedTuple):
    nodes: Records  # (nodes,) of TREE_NODE.
    splits: Records  # (nodes,) of SPLIT_INFO.
    heap: Ints  # The nodes that wait to be split.


class Partition(NamedTuple):
    """Which rows each node has. The modules `partition` and `leaf_ids` keep it up to date."""

    in_sample: Bytes  # (padded rows,): whether each is in this round's sample.
    leaf_ids: Bytes  # (padded rows,): each one's leaf so far. Empty unless the tree is swept.
    rows: Rows  # (buffers, rows). Buffer 0 is the root's.
    sorted_rows: Ints  # (buffers, features, rows): the same for presorted features.
    cursors: Ints  # At FRONT + side and BACK + side: the ends of a child's positions that are still free.
    scratch: Rows  # (threads, 2, rows): rows on their way to the left and the right child.
    scratch_counts: Ints  # (threads, a cache line): how many there are.


class HistogramPool(NamedTuple):
    cells: Histogram  # Slots of features × STRIDE cells, and then one feature group's worth for each thread.
    free_slots: Ints
    sums: Ints  # (threads, cells): sums by bin on their way to a slot. All 0 between searches.
    packed_sums: Ints  # (threads, cells): a dense group's low-precision histogram. All 0 between builds.


class SplitSearch(NamedTuple):
    pending: Ints  # (searches, 2): a node whose histogram is BUILT from rows, and one DERIVED by subtraction.
    feature_order: Ints  # (features,), shuffled to sample from.
    allowed: Bytes  # (2, features): whether each is sampled for the left and the right child.
    best: Records  # (groups, 2) of SPLIT_INFO: each feature group's best split for either child.
    level_gains: Floats  # (features, 2, STRIDE), for symmetric trees.
    sum_scratch: Histogram  # (threads, cells)
    bin_scratch: Ints  # (threads, cells): the bin of each cell.


class Result(NamedTuple):
    """The finished tree, which `finalize` writes."""

    nodes: Nodes
    leaf_nodes: Ints  # (leaves,): each one's index in `nodes`.
    leaf_of: NDArray[np.int32]  # (rows,). It reuses the memory of the partition's buffer 1.
    leaf_sums: Floats  # (parts, leaves, 4). The totals end up in part 0.
    banks: Floats  # (threads, leaves, banks, 4). Rows add to the banks in turn, so none waits for the last.


class Workspace(NamedTuple):
    layout: BinLayout
    batch: Batch
    params: Records  # One TREE_PARAMS.
    state: Records  # One TREE_STATE.
    board: Ints  # See `thread_team`.
    n_threads: int
    n_parts: int  # Fixed runs of rows. Their float sums are added in order, whatever the number of threads.
    part_starts: Ints  # (parts + 1,)
    gradients: Gradients
    tree: GrowingTree
    partition: Partition
    pool: HistogramPool
    search: SplitSearch
    result: Result


@step
def is_swept(partition: Partition) -> bool:
    """Whether the tree is small enough to track its rows by leaf id."""
    return len(partition.leaf_ids) > 0


@step
def histogram_start(ws: Workspace, slot: int, group: int, thread_id: int) -> int:
    """Where feature 0 would be in `pool.cells`. Without a slot, a group uses its thread's own cells."""
    n_features, widest = len(ws.layout.features), ws.state[0]["widest_group"]
    own = len(ws.pool.free_slots) * n_features + thread_id * widest - ws.layout.group_starts[group]
    return int(STRIDE * (own if slot == NONE else slot * n_features))


def make_workspace(
    layout: BinLayout, batch: Batch, params: Records, board: Ints, threads: int, n_workspaces: int
) -> Workspace:
    """`n_workspaces` share HISTOGRAM_BYTES between them."""
    n_train, n_features, n_groups = layout.n_train, len(layout.features), max(1, len(layout.group_starts) - 1)
    n_leaves, presorted = int(params["max_leaves"][0]), len(layout.wide_codes) > 0
    n_parts = max(1, min(layout.n_rows // 4096, 64, 2**18 // n_leaves))
    slot_bytes = HISTOGRAM_BIN.itemsize * STRIDE * max(1, n_features)
    n_slots = 0 if presorted else 1 + min(n_leaves, HISTOGRAM_BYTES // (n_workspaces * slot_bytes))
    shares_rows = n_groups < threads and not presorted
    n_cells = 64 + (n_train + 2 if presorted else STRIDE)
    n_banks = 1 << max(1, min(16, _BANKED_SUMS // n_leaves)).bit_length() - 1
    state, widest = np.zeros(1, TREE_STATE), int(np.diff(layout.group_starts).max(initial=0))
    state["count_bits"], state["widest_group"] = n_train.bit_length(), widest
    state["shares_rows"] = shares_rows
    state["gain_unit"] = np.abs(batch.gradient[0, :n_train]).mean() or 1.0
    # The further the slots outgrow the cache, the more rows can be summed again in the time of fetching one.
    state["min_cached_rows"] = min(512, 16 * n_slots * layout.features["n_bins"].sum() // 2**18)
    partition = _make_partition(layout, n_leaves <= _SWEPT_LEAVES and not presorted, threads)
    return Workspace(
        layout=layout,
        batch=batch,
        params=params,
        state=state,
        board=board,
        n_threads=threads,
        n_parts=n_parts,
        part_starts=np.append(np.arange(n_parts) * layout.n_rows // n_parts // BLOCK * BLOCK, layout.n_rows),
        gradients=Gradients(
            split_hessians=batch.hessian if params["newton"][0] else batch.weight[None],
            magnitudes=aligned((n_parts, 4), np.float64),
            totals=aligned((3,), np.int64),
            packed=np.zeros(n_train, np.int32),
        ),
        tree=GrowingTree(
            nodes=np.zeros(2 * n_leaves, TREE_NODE),
            splits=np.zeros(2 * n_leaves, SPLIT_INFO),
            heap=np.zeros(n_leaves + 1, np.int64),
        ),
        partition=partition,
        pool=HistogramPool(
            cells=aligned(((n_slots * n_features + threads * widest) * STRIDE,), HISTOGRAM_BIN),
            free_slots=np.zeros(n_slots, np.int64),
            sums=aligned((threads, 2 * STRIDE * (n_features if shares_rows else widest)), np.int64),
            packed_sums=aligned((threads, DENSE_WIDTH * STRIDE), np.int64),
        ),
        search=SplitSearch(
            pending=np.zeros((n_leaves + 1, 2), np.int64),
            feature_order=np.arange(n_features),
            allowed=np.ones((2, n_features), np.uint8),
            best=aligned((n_groups, 2), SPLIT_INFO),
            level_gains=aligned((n_features * (params["growth"][0] == SYMMETRIC), 2, STRIDE), np.float64),
            sum_scratch=aligned((threads, n_cells), HISTOGRAM_BIN),
            bin_scratch=np.tile(np.arange(n_cells), (threads, 1)),
        ),
        result=Result(
            nodes=np.zeros(2 * n_leaves, NODE),
            leaf_nodes=np.zeros(n_leaves, np.int64),
            leaf_of=partition.rows[1].view(np.int32),
            leaf_sums=aligned((n_parts, n_leaves, 4), np.float64),
            banks=aligned((threads, n_leaves, n_banks, 4), np.float64),
        ),
    )


def _make_partition(layout: BinLayout, swept: bool, threads: int) -> Partition:
    in_sample = aligned((layout.n_rows + -layout.n_rows % BLOCK,), np.uint8)
    in_sample[: layout.n_train] = 1
    rows = np.zeros((2 if swept else 3, layout.n_rows), np.uint32)
    rows[0] = np.arange(layout.n_rows, dtype=np.uint32)
    sorted_rows = np.zeros((3, *layout.presorted.shape), np.int64)
    sorted_rows[0] = layout.presorted
    leaf_ids, cursors = aligned((len(in_sample) * swept,), np.uint8), aligned((2 * BACK,), np.int64)
    scratch, counts = aligned((threads, 2, 2 * CHUNK + LIST_RUN), np.uint32), aligned((threads, 8), np.int64)
    return Partition(in_sample, leaf_ids, rows, sorted_rows, cursors, scratch, counts)
