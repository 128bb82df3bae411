"""Growing a round's trees on its gradients, each in one compiled call."""

from collections.abc import Iterable
from queue import SimpleQueue
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..dtypes import Flags, Floats, Ints, Records
from ..ensemble import Nodes
from ..jit.compiler import kernel
from ..jit.threads import spread
from ..losses import Batch
from ..training.presets import BoosterConfig
from . import thread_team as crew
from .branching import plant
from .growth import grow_by_priority, grow_symmetric
from .layout import BinLayout
from .routing import total_leaves, weigh_branches, write_nodes
from .sampling import draw_rows
from .tasks import ROUTE, share, take_tasks
from .workspace import (
    BEST_FIRST,
    BY_LEVEL,
    DEPTH_FIRST,
    RULES,
    SYMMETRIC,
    Workspace,
    make_workspace,
)

_SHORT_ROWS = 10_000  # With fewer, short pairs gain little.


class Tree(NamedTuple):
    """A tree without its leaf values. The next tree may overwrite these arrays."""

    nodes: Nodes
    leaf_nodes: Ints  # Each leaf's place in `nodes`.
    leaf_sums: Floats  # Each leaf's gradient and hessian, summed over the drawn rows.
    leaf_of: NDArray[np.int32]  # For every row, validation rows too.


class _Team:
    """Some threads that grow one tree at a time, and their workspace."""

    def __init__(self, layout: BinLayout, batch: Batch, rules: Records, threads: int, sharers: int) -> None:
        self.crew = crew.Crew(threads, max(threads, len(layout.block_starts)))
        self.work = make_workspace(layout, batch, rules, self.crew.board, threads, sharers)

    def draw(self, seed: int, n_drawn: int) -> None:
        w = self.work
        draw_rows(seed, n_drawn, w.drawn[: w.layout.n_train], w.rows[0])
        if w.layout.presorted.size:
            _keep_drawn(w.layout.presorted, w.drawn, w.sorted_rows[0])

    def grow(self, output: int, seed: int, is_short: list[bool]) -> Tree:
        """`is_short` says for each output whether short pairs have served it so far."""
        w = self.work
        self.crew.summon(_grow, w, 0, 0, False)
        n_leaves = _grow(w, output, seed, is_short[output], 0)
        if not n_leaves:
            is_short[output] = False
            return self.grow(output, seed, is_short)
        return Tree(
            w.nodes[: 2 * n_leaves - 1], w.leaf_nodes[:n_leaves], w.leaf_sums[0, :n_leaves], w.leaf_of
        )


class Grower:
    def __init__(
        self,
        layout: BinLayout,
        batch: Batch,
        settings: BoosterConfig,
        n_columns: int,
        damping: float,
        threads: int,
    ) -> None:
        self._n_train, self._n_outputs = layout.n_train, len(batch.gradient)
        self._n_drawn = max(1, round(settings.subsample * layout.n_train))
        n_features, per_split = len(layout.features), settings.features_per_split(n_columns)
        growth = {"best_first": BEST_FIRST, "by_level": BY_LEVEL, "symmetric": SYMMETRIC}[settings.growth]
        rules = {
            # Without a leaf limit any order gives the same tree, and depth first keeps the fewest histograms.
            "growth": growth if settings.max_leaves or growth == SYMMETRIC else DEPTH_FIRST,
            "max_depth": settings.max_depth or 2**31,
            "max_leaves": settings.most_leaves(self._n_drawn),
            "min_split": settings.min_samples_split,
            "min_leaf": settings.min_samples_leaf,
            "n_drawn": self._n_drawn,
            "n_features": max(per_split, round(per_split * n_features / n_columns)),
            "newton": settings.newton_gain,
            "random_cuts": settings.random_cuts,
            "exact": settings.max_bins is None,
            "min_hessian": settings.min_child_weight,
            "l2": settings.reg_lambda,
            "l1": settings.reg_alpha,
            "min_gain": settings.min_split_gain,
            "damping": damping,
        }
        record = np.array([tuple(rules[name] for name in RULES.names or ())], RULES)
        # Whole trees share out better than the pieces of one, if each team gets a few.
        n_teams = max(1, min(threads, self._n_outputs // 2))
        self._teams = [
            _Team(layout, batch, record, threads // n_teams, settings.n_boosters * n_teams)
            for _ in range(n_teams)
        ]
        self._is_short = [layout.n_train > _SHORT_ROWS and not layout.presorted.size] * self._n_outputs
        self._random = np.random.default_rng(settings.random_state)

    @property
    def drawn(self) -> Flags | slice:
        """The rows of this round's sample, among the training rows."""
        flags = self._teams[0].work.drawn[: self._n_train].view(np.bool_)
        return flags if self._n_drawn < self._n_train else slice(None)

    def draw(self) -> None:
        """Choose the rows for the next round."""
        if self._n_drawn < self._n_train:
            seed, teams = self._seed(), self._teams
            spread(lambda index, _: teams[index].draw(seed, self._n_drawn), len(teams), len(teams), 1)

    def grow(self) -> Iterable[Tree]:
        """A tree for each output."""
        seeds = [self._seed() for _ in range(self._n_outputs)]
        if len(self._teams) == 1:
            return (self._teams[0].grow(output, seed, self._is_short) for output, seed in enumerate(seeds))
        idle: SimpleQueue[_Team] = SimpleQueue()
        for team in self._teams:
            idle.put(team)

        def grow_one(output: int, _: int) -> Tree:
            team = idle.get()
            try:
                return Tree._make(array.copy() for array in team.grow(output, seeds[output], self._is_short))
            finally:
                idle.put(team)

        return spread(grow_one, self._n_outputs, len(self._teams), 1)

    def rest(self) -> None:
        """Let the helpers go. They would otherwise wait a moment for the next tree."""
        for team in self._teams:
            team.crew.dismiss()

    def _seed(self) -> int:
        return self._random.bit_generator.random_raw() >> 2


@kernel
def _keep_drawn(presorted: Ints, drawn: NDArray[np.uint8], kept: Ints) -> None:
    for feature in range(len(presorted)):
        count = 0
        for entry in presorted[feature]:
            kept[feature, count] = entry
            count += int(drawn[entry & 0xFFFFFFFF])


@kernel
def _grow(w: Workspace, output: int, seed: int, short: bool, seat: int) -> int:
    """Seat 0 grows the tree, and returns its number of leaves or 0 if it was blurred. Other seats help."""
    if seat:
        ticket = crew.await_ticket(w.board, 0)
        while ticket:
            take_tasks(w, ticket, seat)
            ticket = crew.await_ticket(w.board, ticket)
        return 0

    w.now[0]["output"], w.now[0]["seed"], w.now[0]["short"] = output, seed, short
    plant(w)
    if w.rules[0]["growth"] == SYMMETRIC:
        grow_symmetric(w)
    else:
        grow_by_priority(w)
    if short and w.now[0]["blurred"]:
        return 0

    has_others = w.rules[0]["n_drawn"] < w.layout.n_rows  # Only these can be in a split's free bins.
    w.now[0]["stale"] = weigh_branches(w, True) and has_others
    for _ in range(2):
        share(w, ROUTE, len(w.leaf_sums))
        total_leaves(w)
        # Weights are known only now, and may tip free bins the other way.
        w.now[0]["stale"] = len(w.batch.weight) > 0 and weigh_branches(w, False) and has_others
        if not w.now[0]["stale"]:
            break
    write_nodes(w)
    return int(w.now[0]["n_branches"] // 2 + 1)
