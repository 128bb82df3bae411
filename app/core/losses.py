"""The losses. Each owns its link, its valid targets, its starting constant and its derivatives."""

import math
from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.core.dataset import Dataset
from app.core.dtypes import Flags, Floats, Ints
from app.core.ensemble import Ensemble
from app.core.machine.elementary import exp, log
from app.core.machine.intrinsics import tally
from app.core.machine.jit import kernel, span, step
from app.core.params import Params
from app.core.quantiles import leaf_quantiles, quantile
from app.errors import InvalidData, InvalidModel, InvalidParams

LARGEST_TARGET = 1e140  # Sums of its square stay finite.


class Batch(NamedTuple):
    """Rows as a loss sees them."""

    y: Floats  # (rows,)
    weight: Floats  # (rows,), or empty when all are 1.
    raw: Floats  # (outputs, rows)
    gradient: Floats  # (outputs, rows), weighted.
    hessian: Floats  # (outputs, rows), weighted.

    @classmethod
    def of(cls, y: Floats, weight: Floats | None, raw: Floats) -> "Batch":
        y, weight, raw = (
            np.require(a, np.float64, ["C", "A", "W"]) for a in (y, () if weight is None else weight, raw)
        )
        return cls(y, weight, raw, np.empty_like(raw), np.empty_like(raw))


@step
def _record(batch: Batch, i: int, loss: float, gradient: float, hessian: float) -> float:
    """Store one row's weighted derivatives, and return its weighted loss."""
    weight = batch.weight[i] if len(batch.weight) else 1.0
    batch.gradient[0, i] = weight * gradient
    batch.hessian[0, i] = weight * hessian
    return weight * loss


def _average(values: Floats, weight: Floats) -> float:
    return float(np.average(values, weights=weight if len(weight) else None))


class Loss(ABC):
    name: ClassVar[str]
    is_classification: ClassVar[bool] = False
    # Raw scores are logarithms, where curvature changes so fast that a long Newton step can overshoot.
    is_logarithmic: ClassVar[bool] = False

    def __init__(self, n_outputs: int = 1, level: float = 0.9) -> None:
        self.n_outputs = n_outputs
        self.level = level

    @abstractmethod
    def start(self, y: Floats, weight: Floats) -> list[float]:
        """The constant raw scores with the least loss."""

    @staticmethod
    @abstractmethod
    def derive(batch: Batch, start: int, stop: int, knob: float) -> float:
        """Fill in the derivatives of rows start to stop, and return the sum of their losses."""

    def knob(self, batch: Batch, start: int, stop: int) -> float:
        """The one number that `derive` needs besides the rows."""
        return self.level

    def best_steps(
        self, residual: Floats, weight: Floats, leaf: NDArray[np.int32], n_leaves: int, knob: float
    ) -> Floats:
        """Each leaf's best value, for the losses that have no Newton step."""
        raise NotImplementedError

    @property
    def has_newton_step(self) -> bool:
        return type(self).best_steps is Loss.best_steps

    def link(self, raw: Floats) -> Floats:
        """From raw scores (rows, outputs) to predictions (rows,) or probabilities (rows, classes)."""
        return raw[:, 0]

    def decide(self, raw: Floats) -> Ints:
        """Class indices. A margin of 0 gives the larger of two classes; a tie among more, the smallest."""
        return (raw[:, 0] >= 0).astype(np.int64) if self.n_outputs == 1 else raw.argmax(axis=1)

    def check(self, y: Floats) -> None:
        self._refuse(y, ~(np.abs(y) <= LARGEST_TARGET), f"finite targets within ±{LARGEST_TARGET:g}")

    def mean(self, y: Floats, raw: Floats, weight: Floats | None = None) -> float:
        """The mean loss of raw scores (rows, outputs)."""
        batch = Batch.of(y, weight, raw.T)
        total = self.derive(batch, 0, len(y), self.knob(batch, 0, len(y)))
        return total / (len(y) if weight is None else float(weight.sum()))

    def _refuse(self, y: Floats, bad: Flags, needs: str) -> None:
        if bad.any():
            row = int(bad.argmax())
            raise InvalidData(f"The loss '{self.name}' needs {needs}, but y is {y[row]:g} in row {row + 1}.")


class SquaredError(Loss):
    """Reported as the mean squared error; the derivatives are those of half of it."""

    name = "squared_error"

    def start(self, y: Floats, weight: Floats) -> list[float]:
        return [_average(y, weight)]

    @staticmethod
    @kernel
    def derive(batch: Batch, start: int, stop: int, knob: float) -> float:
        total = 0.0
        for i in span(start, stop):
            error = batch.raw[0, i] - batch.y[i]
            total = tally(total, _record(batch, i, error * error, error, 1.0))
        return total


class Quantile(Loss):
    name = "quantile"

    def start(self, y: Floats, weight: Floats) -> list[float]:
        return [quantile(y, weight, self.level)]

    @staticmethod
    @kernel
    def derive(batch: Batch, start: int, stop: int, knob: float) -> float:
        total = 0.0
        for i in span(start, stop):
            error = batch.raw[0, i] - batch.y[i]
            # Without a zero slope at zero, rows that are right look like their wrong neighbours.
            slope = 1.0 - knob if error > 0 else -knob if error < 0 else 0.0
            total = tally(total, _record(batch, i, slope * error, slope, 1.0))
        return total

    def best_steps(
        self, residual: Floats, weight: Floats, leaf: NDArray[np.int32], n_leaves: int, knob: float
    ) -> Floats:
        return leaf_quantiles(residual, weight, leaf, n_leaves, self.level)


class AbsoluteError(Quantile):
    name = "absolute_error"

    def __init__(self, n_outputs: int = 1, level: float = 0.5) -> None:
        super().__init__(n_outputs, 0.5)

    @staticmethod
    @kernel
    def derive(batch: Batch, start: int, stop: int, knob: float) -> float:
        total = 0.0
        for i in span(start, stop):
            error = batch.raw[0, i] - batch.y[i]
            slope = 1.0 if error > 0 else -1.0 if error < 0 else 0.0
            total = tally(total, _record(batch, i, abs(error), slope, 1.0))
        return total


class Huber(Loss):
    """Squared up to a threshold, which is a quantile of the absolute residuals, and linear beyond."""

    name = "huber"

    def start(self, y: Floats, weight: Floats) -> list[float]:
        centre = quantile(y, weight, 0.5)
        threshold = self._threshold(y - centre, weight)
        for _ in range(20):  # Each of these steps lowers the loss, and most of what is left of it.
            centre += _average(np.clip(y - centre, -threshold, threshold), weight)
        return [centre]

    def knob(self, batch: Batch, start: int, stop: int) -> float:
        return self._threshold(batch.y[start:stop] - batch.raw[0, start:stop], batch.weight[start:stop])

    def _threshold(self, residual: Floats, weight: Floats) -> float:
        size = np.abs(residual)
        # When most rows are exactly right the quantile is 0, which would silence all the others.
        return quantile(size, weight, self.level) or _average(size, weight)

    @staticmethod
    @kernel
    def derive(batch: Batch, start: int, stop: int, knob: float) -> float:
        total = 0.0
        for i in span(start, stop):
            error = batch.raw[0, i] - batch.y[i]
            slope = knob if error > knob else -knob if error < -knob else error
            total = tally(total, _record(batch, i, slope * (error - slope / 2), slope, 1.0))
        return total

    def best_steps(
        self, residual: Floats, weight: Floats, leaf: NDArray[np.int32], n_leaves: int, knob: float
    ) -> Floats:
        """Friedman's step: the median, plus the mean of the clipped distances from it."""
        medians = leaf_quantiles(residual, weight, leaf, n_leaves, 0.5)
        pull = np.clip(residual - medians[leaf], -knob, knob)
        if len(weight):
            return medians + np.bincount(leaf, pull * weight, n_leaves) / np.bincount(leaf, weight, n_leaves)
        return medians + np.bincount(leaf, pull, n_leaves) / np.bincount(leaf, minlength=n_leaves)


class Poisson(Loss):
    """Half the Poisson deviance, on a log link."""

    name = "poisson"
    is_logarithmic = True

    def check(self, y: Floats) -> None:
        super().check(y)
        self._refuse(y, y < 0, "targets of 0 or more")

    def start(self, y: Floats, weight: Floats) -> list[float]:
        return [math.log(max(_average(y, weight), 1e-300))]

    def link(self, raw: Floats) -> Floats:
        return np.exp(np.minimum(raw[:, 0], 700.0))

    @staticmethod
    @kernel
    def derive(batch: Batch, start: int, stop: int, knob: float) -> float:
        total = 0.0
        for i in span(start, stop):
            y, raw = batch.y[i], batch.raw[0, i]
            mean = exp(raw)
            loss = mean - y + y * (log(y + 1e-300) - raw)
            total = tally(total, _record(batch, i, loss, mean - y, mean))
        return total


@step
def _sigmoids(margin: float) -> tuple[float, float]:
    """The probabilities of the two classes, each exact even when the other rounds to 1."""
    odds = exp(-abs(margin))
    likelier = 1.0 / (1.0 + odds)
    return (odds * likelier, likelier) if margin >= 0 else (likelier, odds * likelier)


class LogLoss(Loss):
    """Two classes; the raw score is the log-odds of the second."""

    name = "log_loss"
    is_classification = is_logarithmic = True
    odds_per_score: ClassVar[float] = 1.0

    def start(self, y: Floats, weight: Floats) -> list[float]:
        first, second = _log_priors(y, weight, 2)
        return [(second - first) / self.odds_per_score]

    def link(self, raw: Floats) -> Floats:
        probabilities = np.empty((len(raw), 2))
        _fill_sigmoids(np.ascontiguousarray(raw), self.odds_per_score, probabilities)
        return probabilities

    @staticmethod
    @kernel
    def derive(batch: Batch, start: int, stop: int, knob: float) -> float:
        total = 0.0
        for i in span(start, stop):
            sign = 2.0 * batch.y[i] - 1.0
            wrong, right = _sigmoids(sign * batch.raw[0, i])
            total = tally(total, _record(batch, i, -log(right), -sign * wrong, right * wrong))
        return total


class Exponential(LogLoss):
    """AdaBoost's loss; the raw score is half the log-odds."""

    name = "exponential"
    odds_per_score = 2.0

    @staticmethod
    @kernel
    def derive(batch: Batch, start: int, stop: int, knob: float) -> float:
        total = 0.0
        for i in span(start, stop):
            sign = 2.0 * batch.y[i] - 1.0
            loss = exp(min(-sign * batch.raw[0, i], 300.0))
            total = tally(total, _record(batch, i, loss, -sign * loss, loss))
        return total


class Softmax(Loss):
    """Log loss for more than two classes, with one raw score for each."""

    name = "log_loss"
    is_classification = is_logarithmic = True

    def start(self, y: Floats, weight: Floats) -> list[float]:
        return _log_priors(y, weight, self.n_outputs)

    def link(self, raw: Floats) -> Floats:
        probabilities = np.empty(raw.shape)
        _fill_softmax(np.ascontiguousarray(raw), probabilities)
        return probabilities

    @staticmethod
    @kernel
    def derive(batch: Batch, start: int, stop: int, knob: float) -> float:
        y, weight, raw, gradient, hessian = batch
        total = 0.0
        for first in range(
            start, stop, 512
        ):  # Class by class, to vectorise, over rows that stay in the cache.
            last = min(first + 512, stop)
            top, scale = hessian[1], hessian[0]  # Borrowed until their own classes' turn, which comes last.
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
            for k in range(len(raw) - 1, -1, -1):
                for i in span(first, last):
                    w, p = weight[i] if len(weight) else 1.0, gradient[k, i] * hessian[0, i]
                    gradient[k, i] = w * (p - (y[i] == k))
                    hessian[k, i] = w * p * max(1.0 - p, 0.0)
        return total


def _log_priors(y: Floats, weight: Floats, n_classes: int) -> list[float]:
    totals = np.bincount(y.astype(np.int64), weight if len(weight) else None, n_classes)
    # A fold can lack a class. It is then rare, not impossible.
    shares = np.where(totals > 0, totals / totals.sum(), 0.5 / len(y))
    return [math.log(max(share, 1e-300)) for share in shares]


@kernel
def _fill_sigmoids(raw: Floats, factor: float, probabilities: Floats) -> None:
    scores, cells = raw.flat, probabilities.flat
    for i in range(len(raw)):
        cells[2 * i], cells[2 * i + 1] = _sigmoids(factor * scores[i])


@kernel
def _fill_softmax(raw: Floats, probabilities: Floats) -> None:
    for i in range(len(raw)):
        top, total = -np.inf, 0.0
        for score in raw[i]:
            top = max(top, score)
        for k in range(raw.shape[1]):
            probabilities[i, k] = exp(raw[i, k] - top)
            total += probabilities[i, k]
        for k in range(raw.shape[1]):
            probabilities[i, k] /= total


LOSSES: dict[str, type[Loss]] = {
    loss.name: loss for loss in (SquaredError, AbsoluteError, Huber, Quantile, Poisson, LogLoss, Exponential)
}


def make_loss(name: str, n_outputs: int = 1, level: float = 0.9) -> Loss:
    if name not in LOSSES or (n_outputs > 1 and name != Softmax.name):
        raise InvalidModel("The model is damaged: its loss is not valid.")
    return (Softmax if n_outputs > 1 else LOSSES[name])(n_outputs, level)


def loss_for(params: Params, data: Dataset) -> Loss:
    """The loss that a request asks for."""
    name, task = (
        params.loss or ("log_loss" if data.n_classes else "squared_error"),
        "classification" if data.n_classes else "regression",
    )
    if params.task not in (None, task):
        raise InvalidParams(f"The loss '{name}' is not for {task}; change `loss` or `task`.")
    if name == Exponential.name and data.n_classes > 2:
        raise InvalidParams(f"The loss '{name}' takes two classes, not {data.n_classes}; use 'log_loss'.")
    if params.quantile is not None and name not in (Quantile.name, Huber.name):
        raise InvalidParams(
            f"`quantile` does not apply to the loss '{name}'; set `loss` to 'quantile' or 'huber'."
        )
    return make_loss(name, data.n_outputs, params.quantile or 0.9)


def loss_of(ensemble: Ensemble) -> Loss:
    return make_loss(ensemble.loss, ensemble.n_outputs, ensemble.quantile)
