"""Gradient boosting: start from the best constant, take the gradient, grow a tree, step, repeat."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..dtypes import Floats
from ..ensemble import Ensemble
from ..jit.compiler import kernel, span
from ..jit.threads import parallel_map
from ..losses import Batch
from ..trees.grower import Grower, Tree
from ..trees.leaves import LONGEST_LOG_STEP, backtrack, enforce_monotone, newton_steps, smooth
from .assembly import assemble
from .binned_fold import BinnedFold
from .presets import BoosterConfig

# A pass over the rows is spread over threads in pieces of at least so many scores. Fewer are done as soon as
# a thread has woken.
_DERIVED, _STEPPED = 2**15, 2**17


class Booster:
    def __init__(self, binned: BinnedFold, config: BoosterConfig, threads: int) -> None:
        self.binned, self.config, self._threads = binned, config, threads
        self.train_loss: list[float] = []
        self.validation_loss: list[float] = []
        self._trees: list[bytes] = []

        layout, n_outputs = binned.layout, binned.n_outputs
        self._train = slice(layout.n_train)
        self._batch = Batch.of(
            binned.y, binned.weight, np.repeat(binned.base[:, None], layout.n_rows, axis=1)
        )
        self._batch.raw.T[:] += binned.offset
        self.loss = config.loss_for(n_outputs).among(self._batch.y, self._batch.weight, binned.groups)
        if binned.trend:
            self._batch.raw[0] += binned.trend.raw
        self._parts = [(0, layout.n_train), (layout.n_train, layout.n_rows)]
        self._totals = [self.loss.weight_of(self._batch, a, b) or 1.0 for a, b in self._parts]
        self._derived = _piece(layout.n_train, max(1024, _DERIVED // n_outputs))
        self._stepped = _piece(layout.n_rows, _STEPPED)
        self._take_gradient()
        self._damping = 1.0 if n_outputs == 1 else config.softmax_damping or n_outputs / (n_outputs - 1)
        self._grower = Grower(layout, self._batch, config, binned.n_columns, self._damping, threads)

    def boost(self) -> None:
        """One round: a tree for each output, all against the gradients from before the round."""
        self._grower.sample_rows()
        for output, tree in enumerate(self._grower.grow()):
            # The tree's helpers must make way if the next pass over the rows will be spread.
            is_last = output == self.binned.n_outputs - 1
            if self._stepped < len(tree.leaf_of) or (is_last and self._derived < self._train.stop):
                self._grower.release_threads()
            self._step(tree, self._leaf_values(tree, output), output)
        self._take_gradient()

    @property
    def n_rounds(self) -> int:
        return len(self.train_loss) - 1

    @property
    def raw(self) -> Floats:
        """Raw scores (rows, outputs) as they stand, with the validation rows last."""
        return self._batch.raw.T

    def ensemble(self, n_rounds: int) -> Ensemble:
        trees = self._trees[: n_rounds * self.binned.n_outputs]
        trend = [self.binned.trend.tree] if self.binned.trend else []
        ensemble = assemble(trend + trees, self.loss, self.binned)
        # A trend is part of the first round.
        return replace(ensemble, round_starts=np.delete(ensemble.round_starts, 1)) if trend else ensemble

    def _take_gradient(self) -> None:
        self._parameter = self._derive(*self._parts[0], self._totals[0], self.train_loss)
        if self.binned.layout.n_rows > self._train.stop:
            self._derive(*self._parts[1], self._totals[1], self.validation_loss)

    def _derive(self, first: int, last: int, total_weight: float, curve: list[float]) -> float:
        batch, parameter = self._batch, self.loss.parameter(self._batch, first, last)
        sums = parallel_map(
            lambda a, b: self.loss.derive(batch, first + a, first + b, parameter),
            last - first,
            self._threads,
            self._derived,
        )
        curve.append(sum(sums) / total_weight)
        return parameter

    def _leaf_values(self, tree: Tree, output: int) -> Floats:
        config, batch, loss, train = self.config, self._batch, self.loss, self._train
        rate, n_leaves = config.learning_rate, len(tree.leaf_nodes)
        if loss.has_newton_step:
            steps, limit = (
                np.empty(n_leaves),
                LONGEST_LOG_STEP if loss.link.is_logarithmic else loss.longest_step,
            )
            longest = newton_steps(
                tree.leaf_sums, rate, config.reg_alpha, config.reg_lambda, self._damping, limit, steps
            )
        else:
            sampled = self._grower.in_sample
            residual = (batch.y[train] - batch.raw[0, train])[sampled]
            weight = batch.weight[train][sampled] if len(batch.weight) else batch.weight
            steps = rate * loss.best_steps(
                residual, weight, tree.leaf_of[train][sampled], n_leaves, self._parameter
            )
            longest = float(np.abs(steps).max())

        # Over a step of length s, curvature on a log scale grows at most e^s-fold. So short steps are safe.
        safe = 0.0 if rate > 1 else 1.5 - math.log(rate) if loss.link.is_logarithmic else np.inf
        if longest > safe and not loss.compares_rows:
            backtrack(
                steps,
                safe,
                tree,
                np.arange(train.stop)[self._grower.in_sample],
                output,
                batch,
                loss,
                self._parameter,
            )
        if config.smoothing:
            smooth(tree.nodes, tree.leaf_nodes, config.smoothing, steps, np.empty((2, len(tree.nodes))))
        if self.binned.monotone is not None:
            enforce_monotone(
                tree.nodes, tree.leaf_nodes, self.binned.monotone, steps, np.empty((3, len(tree.nodes)))
            )
        return steps

    def _step(self, tree: Tree, steps: Floats, output: int) -> None:
        raw = self._batch.raw[output]
        parallel_map(
            lambda a, b: _add_steps(raw, tree.leaf_of, steps, a, b), len(raw), self._threads, self._stepped
        )
        tree.nodes["value"][tree.leaf_nodes] = steps
        self._trees.append(tree.nodes.tobytes())


def _piece(n_rows: int, least: int) -> int:
    """The rows in each piece of a pass. The pieces number a power of two, so threads get even shares."""
    n_pieces = 1 << max(1, min(n_rows // least, 16)).bit_length() - 1
    return -(-n_rows // n_pieces)


@kernel
def _add_steps(raw: Floats, leaf_of: NDArray[np.int32], steps: Floats, start: int, stop: int) -> None:
    for i in span(start, stop):
        raw[i] += steps[np.uint32(leaf_of[i])]
