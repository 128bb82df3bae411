"""Losses for counts and amounts, whose variance grows as a power of their mean. Each is half a deviance."""

import math
from typing import ClassVar

import numpy as np

from ..dtypes import Floats
from ..jit.compiler import kernel, span
from ..jit.intrinsics import reorderable_add
from ..jit.vector_math import exp, log
from .base import Batch, Loss, Targets, average_of, record
from .links import Log


class Tweedie(Loss):
    """Sums of a random number of amounts, so often exactly 0. Its `level` is the power, between 1 and 2."""

    name, link, targets = "tweedie", Log(), Targets(low=0)
    level_name: ClassVar[str | None] = "tweedie_power"
    default_level, levels, predicts_totals = 1.5, (1.0, 2.0), True

    @property
    def power(self) -> float:
        return self.level

    def start(self, y: Floats, weight: Floats) -> list[float]:
        return [math.log(max(average_of(y, weight), 1e-300))]

    def hessian_scale(self, y: Floats) -> float:
        """The hessians of as many rows as bring one typical target above 0, such as one claim."""
        if not (share := float((y > 0).mean())):
            return 1.0
        return float((share * np.exp(np.log(y[y > 0]).mean())) ** (2 - self.power) / share)

    def per_exposure(self, y: Floats, weight: Floats, exposure: Floats) -> tuple[Floats, Floats]:
        return y / exposure, weight * exposure ** (2 - self.power)

    @staticmethod
    @kernel
    def derive(batch: Batch, start: int, stop: int, parameter: float) -> float:
        total, above, below = 0.0, parameter - 1.0, 2.0 - parameter
        per_above, per_below = 1.0 / above, 1.0 / below
        for i in span(start, stop):
            y, raw = batch.y[i], batch.raw[0, i]
            actual, expected = y * exp(-above * raw), exp(below * raw)
            perfect = exp(below * log(y + 1e-300)) * (y > 0)
            loss = (actual - perfect) * per_above + (expected - perfect) * per_below
            hessian = above * actual + below * expected
            total = reorderable_add(total, record(batch, i, loss, expected - actual, hessian))
        return total


class Poisson(Tweedie):
    """Counts."""

    name, level_name, power = "poisson", None, 1.0

    @staticmethod
    @kernel
    def derive(batch: Batch, start: int, stop: int, parameter: float) -> float:
        total = 0.0
        for i in span(start, stop):
            y, raw = batch.y[i], batch.raw[0, i]
            mean = exp(raw)
            loss = mean - y + y * (log(y + 1e-300) - raw)
            total = reorderable_add(total, record(batch, i, loss, mean - y, mean))
        return total


class Gamma(Tweedie):
    """Positive amounts, whose errors are in proportion to their size."""

    name, level_name, power, targets = "gamma", None, 2.0, Targets(low=0, closed=False)

    @staticmethod
    @kernel
    def derive(batch: Batch, start: int, stop: int, parameter: float) -> float:
        total = 0.0
        for i in span(start, stop):
            log_ratio = log(batch.y[i]) - batch.raw[0, i]
            ratio = exp(min(log_ratio, 300.0))
            total = reorderable_add(total, record(batch, i, ratio - 1.0 - log_ratio, 1.0 - ratio, ratio))
        return total
