"""Links: from the raw scores that trees add up, (rows, outputs), to what a model predicts."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..dtypes import Floats
from ..graph import Graph
from ..jit.compiler import kernel, step
from ..jit.vector_math import exp


class Link(ABC):
    # Raw scores are logarithms, where curvature changes so fast that a long Newton step can overshoot.
    is_logarithmic: ClassVar[bool] = True

    @abstractmethod
    def __call__(self, raw: Floats) -> Floats:
        """Predictions (rows,), or probabilities (rows, classes)."""

    @abstractmethod
    def raw_of(self, means: Floats, floor: float) -> Floats:
        """The raw scores that predict these means (rows, outputs). `floor` keeps logarithms finite."""

    @abstractmethod
    def export(self, graph: Graph, raw: str) -> str:
        """The link in ONNX."""


class Identity(Link):
    is_logarithmic = False

    def __call__(self, raw: Floats) -> Floats:
        return raw[:, 0]

    def raw_of(self, means: Floats, floor: float) -> Floats:
        return means

    def export(self, graph: Graph, raw: str) -> str:
        return graph.op("Reshape", raw, np.array([-1]))


class Log(Link):
    def __call__(self, raw: Floats) -> Floats:
        return np.exp(np.minimum(raw[:, 0], 700.0))

    def raw_of(self, means: Floats, floor: float) -> Floats:
        return np.log(np.maximum(means, floor))

    def export(self, graph: Graph, raw: str) -> str:
        return graph.op("Exp", graph.op("Reshape", raw, np.array([-1])))


@dataclass(frozen=True)
class Logit(Link):
    """Two classes. The raw score times `scale` is the log-odds of the second."""

    scale: float = 1.0

    def __call__(self, raw: Floats) -> Floats:
        probabilities = np.empty((len(raw), 2))
        _fill_sigmoids(np.ascontiguousarray(raw), self.scale, probabilities)
        return probabilities

    def raw_of(self, means: Floats, floor: float) -> Floats:
        return np.log((np.maximum(means, 0) + floor) / (np.maximum(1 - means, 0) + floor)) / self.scale

    def export(self, graph: Graph, raw: str) -> str:
        # Against a score of 0 for the first class, a softmax is the sigmoid.
        return graph.op("Softmax", graph.op("Mul", raw, np.array([0.0, self.scale])), axis=1)


class Softmax(Link):
    def __call__(self, raw: Floats) -> Floats:
        probabilities = np.empty(raw.shape)
        _fill_softmax(np.ascontiguousarray(raw), probabilities)
        return probabilities

    def raw_of(self, means: Floats, floor: float) -> Floats:
        return np.log(np.maximum(means, 0) + floor)

    def export(self, graph: Graph, raw: str) -> str:
        return graph.op("Softmax", raw, axis=1)


@step
def sigmoids(margin: float) -> tuple[float, float]:
    """The probabilities of the two classes, each exact even when the other rounds to 1."""
    odds = exp(-abs(margin))
    likelier = 1.0 / (1.0 + odds)
    return (odds * likelier, likelier) if margin >= 0 else (likelier, odds * likelier)


@kernel
def _fill_sigmoids(raw: Floats, factor: float, probabilities: Floats) -> None:
    scores, cells = raw.flat, probabilities.flat
    for i in range(len(raw)):
        cells[2 * i], cells[2 * i + 1] = sigmoids(factor * scores[i])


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
