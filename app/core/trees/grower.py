"""Growing a round's trees on its gradients. Each tree is one compiled call, whose outline is `_lead`."""

from collections.abc import Iterable
from queue import SimpleQueue
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..dtypes import Flags, Floats, Ints, Records
from ..ensemble import Nodes
from ..jit.compiler import kernel, step, unchecked
from ..jit.threads import parallel_map
from ..losses import Batch
from ..training.presets import BoosterConfig
from . import thread_team
from .finalize import route_unseen_bins, total_leaves, write_nodes
from .layout import BinLayout
from .nodes import init_root
from .policies import grow_by_priority, grow_symmetric
from .sampling import sample_rows
from .tasks import SUM_LEAVES, run_job, take_tasks
from .workspace import BEST_FIRST, BY_LEVEL, DEPTH_FIRST, SYMMETRIC, TREE_PARAMS, Workspace, make_workspace

_LOW_PRECISION_ROWS = 10_000  # With fewer rows, low precision saves little time.


class Tree(NamedTuple):
    """A tree without its leaf values. The next tree may overwrite these arrays."""

    nodes: Nodes
    leaf_nodes: Ints  # Each leaf's index in `nodes`.
    leaf_sums: Floats  # (leaves, 4): the GRADIENT, HESSIAN and WEIGHT of each leaf's sampled rows.
    leaf_of: NDArray[np.int32]  # For every row, validation rows too.


class _TreeBuilder:
    """A team of threads that grows one tree at a time, and its workspace."""

    def __init__(
        self, layout: BinLayout, batch: Batch, params: Records, threads: int, n_workspaces: int
    ) -> None:
        self.team = thread_team.ThreadTeam(threads, max(threads, len(layout.group_starts)))
        self.work = make_workspace(layout, batch, params, self.team.board, threads, n_workspaces)
        self._run = _run_thread

    def sample_rows(self, seed: int, n_sampled: int) -> None:
        ws = self.work
        sample_rows(seed, n_sampled, ws.partition.in_sample[: ws.layout.n_train], ws.partition.rows[0])
        if ws.layout.presorted.size:
            _keep_sampled(ws.layout.presorted, ws.partition.in_sample, ws.partition.sorted_rows[0])

    def grow(self, output: int, seed: int, low_precision: list[bool]) -> Tree:
        """`low_precision` says for each output whether 15-bit gradients have been enough so far."""
        ws = self.work
        n_leaves = self.team.lead(self._run, ws, output, seed, low_precision[output])
        if self._run is _run_thread:  # Checking a workspace's types takes a tenth of a small tree's time.
            self._run = unchecked(_run_thread)
        if not n_leaves:
            low_precision[output] = False
            return self.grow(output, seed, low_precision)
        nodes, leaf_nodes, leaf_of, leaf_sums, _ = ws.result
        return Tree(nodes[: 2 * n_leaves - 1], leaf_nodes[:n_leaves], leaf_sums[0, :n_leaves], leaf_of)


class Grower:
    """Grows trees on the gradients that `batch` holds at the time. Each round calls `draw`, then `grow`."""

    def __init__(
        self,
        layout: BinLayout,
        batch: Batch,
        config: BoosterConfig,
        n_columns: int,
        damping: float,
        threads: int,
    ) -> None:
        self._n_train, self._n_outputs = layout.n_train, len(batch.gradient)
        self._n_sampled = max(1, round(config.subsample * layout.n_train))
        n_features, per_split = len(layout.features), config.features_per_split(n_columns)
        growth = {"best_first": BEST_FIRST, "by_level": BY_LEVEL, "symmetric": SYMMETRIC}[config.growth]
        params = {
            # Without a leaf limit any order gives the same tree, and depth first keeps the fewest histograms.
            "growth": growth if config.max_leaves or growth == SYMMETRIC else DEPTH_FIRST,
            "max_depth": config.max_depth or 2**31,
            "max_leaves": config.most_leaves(self._n_sampled),
            "min_split": config.min_samples_split,
            "min_leaf": config.min_samples_leaf,
            "n_sampled": self._n_sampled,
            "n_features": max(per_split, round(per_split * n_features / n_columns)),
            "newton": config.newton_gain,
            "random_thresholds": config.random_thresholds,
            "exact": config.max_bins is None,
            "min_hessian": config.min_child_weight,
            "l2": config.reg_lambda,
            "category_l2": config.category_l2,
            "l1": config.reg_alpha,
            "min_gain": config.min_split_gain,
            "damping": damping,
        }
        record = np.array([tuple(params[name] for name in TREE_PARAMS.names or ())], TREE_PARAMS)
        # Threads are better used on whole trees than on pieces of one, if each team gets a few trees.
        n_builders = max(1, min(threads, self._n_outputs // 2))
        self._builders = [
            _TreeBuilder(layout, batch, record, threads // n_builders, config.n_boosters * n_builders)
            for _ in range(n_builders)
        ]
        is_large = layout.n_train > _LOW_PRECISION_ROWS and not layout.presorted.size
        self._low_precision = [is_large] * self._n_outputs
        self._random = np.random.default_rng(config.random_state)

    @property
    def in_sample(self) -> Flags | slice:
        """The rows of this round's sample, among the training rows."""
        flags = self._builders[0].work.partition.in_sample[: self._n_train].view(np.bool_)
        return flags if self._n_sampled < self._n_train else slice(None)

    def sample_rows(self) -> None:
        """Choose the rows for the next round."""
        if self._n_sampled < self._n_train:
            seed, builders = self._seed(), self._builders
            parallel_map(
                lambda i, _: builders[i].sample_rows(seed, self._n_sampled), len(builders), len(builders), 1
            )

    def grow(self) -> Iterable[Tree]:
        """A tree for each output."""
        seeds = [self._seed() for _ in range(self._n_outputs)]
        if len(self._builders) == 1:
            only = self._builders[0]
            return (only.grow(output, seed, self._low_precision) for output, seed in enumerate(seeds))
        idle: SimpleQueue[_TreeBuilder] = SimpleQueue()
        for builder in self._builders:
            idle.put(builder)

        def grow_one(output: int, _: int) -> Tree:
            builder = idle.get()
            try:
                tree = builder.grow(output, seeds[output], self._low_precision)
                return Tree._make(array.copy() for array in tree)
            finally:
                idle.put(builder)

        return parallel_map(grow_one, self._n_outputs, len(self._builders), 1)

    def release_threads(self) -> None:
        """Release the helper threads, which would otherwise spin for a moment in wait for the next tree."""
        for builder in self._builders:
            builder.team.dismiss()

    def _seed(self) -> int:
        return self._random.bit_generator.random_raw() >> 2


@kernel
def _keep_sampled(presorted: Ints, in_sample: NDArray[np.uint8], kept: Ints) -> None:
    """Copy the sampled rows' entries of `presorted` (features, rows) to the front of `kept`, in order."""
    for feature in range(len(presorted)):
        count = 0
        for entry in presorted[feature]:
            kept[feature, count] = entry
            count += int(in_sample[entry & 0xFFFFFFFF])


@kernel
def _run_thread(ws: Workspace, output: int, seed: int, low_precision: bool, thread_id: int) -> int:
    """Leader and helpers share this entry point, as a second kernel would compile every task again."""
    if thread_id:
        _help(ws, thread_id)
        return 0
    ws.state[0]["output"], ws.state[0]["seed"], ws.state[0]["low_precision"] = output, seed, low_precision
    return _lead(ws)


@step
def _help(ws: Workspace, thread_id: int) -> None:
    """Take tasks from each job that the leader posts, until it stops posting."""
    ticket = thread_team.await_ticket(ws.board, 0)
    while ticket:
        take_tasks(ws, ticket, thread_id)
        ticket = thread_team.await_ticket(ws.board, ticket)


@step
def _lead(ws: Workspace) -> int:
    """Grow a tree into `ws.result`. Returns its number of leaves, or 0 if it needs full precision."""
    state = ws.state[0]
    init_root(ws)
    if ws.params[0]["growth"] == SYMMETRIC:
        grow_symmetric(ws)
    else:
        grow_by_priority(ws)
    if state["low_precision"] and state["too_coarse"]:
        return 0

    # Only rows outside the sample can be in a bin that a split did not see.
    has_others = ws.params[0]["n_sampled"] < ws.layout.n_rows
    state["stale_leaf_ids"] = route_unseen_bins(ws.tree, state, ws.result, True) and has_others
    for _ in range(2):
        run_job(ws, SUM_LEAVES, ws.n_parts)
        total_leaves(ws.result.leaf_sums, state["n_nodes"] // 2 + 1)
        # The leaves' weights are known only now, and may send unseen bins the other way.
        state["stale_leaf_ids"] = (
            len(ws.batch.weight) > 0 and route_unseen_bins(ws.tree, state, ws.result, False) and has_others
        )
        if not state["stale_leaf_ids"]:
            break
    write_nodes(ws.tree, state, ws.result)
    return int(state["n_nodes"] // 2 + 1)
