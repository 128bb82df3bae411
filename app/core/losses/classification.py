"""Losses for classification. Targets are class indices."""

import math
from typing import ClassVar

import numpy as np

from ..dtypes import Floats
from ..jit.compiler import kernel, span, step
from ..jit.intrinsics import reorderable_add, reorderable_multiply
from ..jit.vector_math import exp, log
from .base import Batch, Loss, record
from .links import Logit, Softmax, sigmoids


class LogLoss(Loss):
    """Two classes; the raw score is the log-odds of the second."""

    name, task, metric = "log_loss", "classification", "log_loss"
    link: ClassVar[Logit] = Logit()

    @classmethod
    def for_outputs(cls, n_outputs: int) -> type[Loss] | None:
        return cls if n_outputs == 1 else MulticlassLogLoss

    def start(self, y: Floats, weight: Floats) -> list[float]:
        first, second = _log_priors(y, weight, 2)
        return [(second - first) / self.link.scale]

    @staticmethod
    @kernel
    def derive(batch: Batch, start: int, stop: int, parameter: float) -> float:
        total = 0.0
        if len(batch.weight):
            for i in span(start, stop):
                likelier, excess = _derive_log_loss(batch, i)
                total = reorderable_add(total, batch.weight[i] * (excess - log(likelier)))
            return total
        # Logarithms would take as long as all the rest. A product of 512 chances of ½ or more needs one.
        for first in range(start, stop, 512):
            product = 1.0
            for i in span(first, min(first + 512, stop)):
                likelier, excess = _derive_log_loss(batch, i)
                product, total = reorderable_multiply(product, likelier), reorderable_add(total, excess)
            total -= log(product)
        return total


@step
def _derive_log_loss(batch: Batch, i: int) -> tuple[float, float]:
    """Store a row's derivatives. Its loss is the second result less the logarithm of the first."""
    sign = 2.0 * batch.y[i] - 1.0
    margin = sign * batch.raw[0, i]
    wrong, right = sigmoids(margin)
    record(batch, i, 0.0, -sign * wrong, right * wrong)
    return (right, 0.0) if margin >= 0 else (wrong, -margin)


class Exponential(LogLoss):
    """AdaBoost's loss; the raw score is half the log-odds."""

    name, link = "exponential", Logit(scale=2.0)

    @classmethod
    def for_outputs(cls, n_outputs: int) -> type[Loss] | None:
        return cls if n_outputs == 1 else None

    @staticmethod
    @kernel
    def derive(batch: Batch, start: int, stop: int, parameter: float) -> float:
        total = 0.0
        for i in span(start, stop):
            sign = 2.0 * batch.y[i] - 1.0
            loss = exp(min(-sign * batch.raw[0, i], 300.0))
            total = reorderable_add(total, record(batch, i, loss, -sign * loss, loss))
        return total


class MulticlassLogLoss(Loss):
    """Log loss for more than two classes, with one raw score for each."""

    name, task, metric, link = "log_loss", "classification", "log_loss", Softmax()

    def start(self, y: Floats, weight: Floats) -> list[float]:
        return _log_priors(y, weight, self.n_outputs)

    @staticmethod
    @kernel
    def derive(batch: Batch, start: int, stop: int, parameter: float) -> float:
        y, weight, raw, gradient, hessian = batch
        total = 0.0
        # Class by class, to vectorise, over rows that stay in the cache.
        for first in range(start, stop, 512):
            last = min(first + 512, stop)
            top, scale = hessian[1], hessian[0]  # Borrowed until the hessians are written.
            for i in span(first, last):
                top[i], scale[i] = -np.inf, 0.0
            for k in range(len(raw)):
                for i in span(first, last):
                    top[i] = raw[k, i] if raw[k, i] > top[i] else top[i]
            for k in range(len(raw)):
                for i in span(first, last):
                    gradient[k, i] = exp(raw[k, i] - top[i])
                    scale[i] += gradient[k, i]
            for i in span(first, last):
                top[i] += log(scale[i])
                scale[i] = 1.0 / scale[i]
            for i in span(first, last):
                total += (weight[i] if len(weight) else 1.0) * (top[i] - raw[np.uint32(y[i]), i])
            for k in range(len(raw)):
                for i in span(first, last):
                    gradient[k, i] *= scale[i]
            for k in range(len(raw)):
                slopes, curvatures = gradient[k], hessian[k]
                for i in span(first, last):
                    w, p = weight[i] if len(weight) else 1.0, slopes[i]
                    slopes[i] = w * (p - 1.0 if y[i] == float(k) else p)
                    curvatures[i] = w * p * abs(1.0 - p)
        return total


def _log_priors(y: Floats, weight: Floats, n_classes: int) -> list[float]:
    totals = np.bincount(y.astype(np.int64), weight if len(weight) else None, n_classes)
    # A fold can lack a class. It is then rare, not impossible.
    shares = np.where(totals > 0, totals / totals.sum(), 0.5 / len(y))
    return [math.log(max(share, 1e-300)) for share in shares]
