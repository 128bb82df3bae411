"""What every loss is: it owns its link, its valid targets, its starting constant and its derivatives."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...errors import InvalidData
from ..dtypes import Flags, Floats, Ints
from ..jit.compiler import step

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
def record(batch: Batch, i: int, loss: float, gradient: float, hessian: float) -> float:
    """Store one row's weighted derivatives, and return its weighted loss."""
    weight = batch.weight[i] if len(batch.weight) else 1.0
    batch.gradient[0, i] = weight * gradient
    batch.hessian[0, i] = weight * hessian
    return weight * loss


def average_of(values: Floats, weight: Floats) -> float:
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
    def derive(batch: Batch, start: int, stop: int, parameter: float) -> float:
        """Fill in the derivatives of rows start to stop, and return the sum of their losses."""

    def parameter(self, batch: Batch, start: int, stop: int) -> float:
        """The one number that `derive` needs besides the rows."""
        return self.level

    def best_steps(
        self, residual: Floats, weight: Floats, leaf: NDArray[np.int32], n_leaves: int, parameter: float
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
        total = self.derive(batch, 0, len(y), self.parameter(batch, 0, len(y)))
        return total / (len(y) if weight is None else float(weight.sum()))

    def _refuse(self, y: Floats, bad: Flags, needs: str) -> None:
        if bad.any():
            row = int(bad.argmax())
            raise InvalidData(f"The loss '{self.name}' needs {needs}, but y is {y[row]:g} in row {row + 1}.")
