"""Losses for regression."""

from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from ..dtypes import Floats
from ..jit.compiler import kernel, span
from ..jit.intrinsics import reorderable_add
from .base import Batch, Loss, average_of, record
from .quantiles import leaf_quantiles, quantile


class SquaredError(Loss):
    """Reported as the mean squared error; the derivatives are those of half of it."""

    name, metric = "squared_error", "rmse"

    def start(self, y: Floats, weight: Floats) -> list[float]:
        return [average_of(y, weight)]

    @staticmethod
    @kernel
    def derive(batch: Batch, start: int, stop: int, parameter: float) -> float:
        total = 0.0
        for i in span(start, stop):
            error = batch.raw[0, i] - batch.y[i]
            total = reorderable_add(total, record(batch, i, error * error, error, 1.0))
        return total


class Quantile(Loss):
    name, has_newton_step = "quantile", False
    level_name: ClassVar[str | None] = "quantile"

    def start(self, y: Floats, weight: Floats) -> list[float]:
        return [quantile(y, weight, self.level)]

    @staticmethod
    @kernel
    def derive(batch: Batch, start: int, stop: int, parameter: float) -> float:
        total = 0.0
        for i in span(start, stop):
            error = batch.raw[0, i] - batch.y[i]
            # Without a zero slope at zero, rows that are right look like their wrong neighbours.
            slope = 1.0 - parameter if error > 0 else -parameter if error < 0 else 0.0
            total = reorderable_add(total, record(batch, i, slope * error, slope, 1.0))
        return total

    def best_steps(
        self, residual: Floats, weight: Floats, leaf: NDArray[np.int32], n_leaves: int, parameter: float
    ) -> Floats:
        return leaf_quantiles(residual, weight, leaf, n_leaves, self.level)


class AbsoluteError(Quantile):
    name, metric, level_name = "absolute_error", "mae", None

    def __init__(self, n_outputs: int = 1, level: float | None = None) -> None:
        super().__init__(n_outputs, 0.5)

    @staticmethod
    @kernel
    def derive(batch: Batch, start: int, stop: int, parameter: float) -> float:
        total = 0.0
        for i in span(start, stop):
            error = batch.raw[0, i] - batch.y[i]
            slope = 1.0 if error > 0 else -1.0 if error < 0 else 0.0
            total = reorderable_add(total, record(batch, i, abs(error), slope, 1.0))
        return total


class Huber(Loss):
    """Squared up to a threshold, which is a quantile of the absolute residuals, and linear beyond."""

    name, level_name, has_newton_step = "huber", "quantile", False

    def start(self, y: Floats, weight: Floats) -> list[float]:
        centre = quantile(y, weight, 0.5)
        threshold = self._threshold(y - centre, weight)
        for _ in range(20):  # Each of these steps lowers the loss, and most of what is left of it.
            centre += average_of(np.clip(y - centre, -threshold, threshold), weight)
        return [centre]

    def parameter(self, batch: Batch, start: int, stop: int) -> float:
        return self._threshold(batch.y[start:stop] - batch.raw[0, start:stop], batch.weight[start:stop])

    def _threshold(self, residual: Floats, weight: Floats) -> float:
        size = np.abs(residual)
        # When most rows are exactly right the quantile is 0, which would silence all the others.
        return quantile(size, weight, self.level) or average_of(size, weight)

    @staticmethod
    @kernel
    def derive(batch: Batch, start: int, stop: int, parameter: float) -> float:
        total = 0.0
        for i in span(start, stop):
            error = batch.raw[0, i] - batch.y[i]
            slope = parameter if error > parameter else -parameter if error < -parameter else error
            total = reorderable_add(total, record(batch, i, slope * (error - slope / 2), slope, 1.0))
        return total

    def best_steps(
        self, residual: Floats, weight: Floats, leaf: NDArray[np.int32], n_leaves: int, parameter: float
    ) -> Floats:
        """Friedman's step: the median, plus the mean of the clipped distances from it."""
        medians = leaf_quantiles(residual, weight, leaf, n_leaves, 0.5)
        pull = np.clip(residual - medians[leaf], -parameter, parameter)
        if len(weight):
            return medians + np.bincount(leaf, pull * weight, n_leaves) / np.bincount(leaf, weight, n_leaves)
        return medians + np.bincount(leaf, pull, n_leaves) / np.bincount(leaf, minlength=n_leaves)
