"""What every loss is: it owns its link, its valid targets, its starting constant and its derivatives."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...errors import InvalidData
from ..dtypes import Flags, Floats, Ints
from ..jit.compiler import step
from .links import Identity, Link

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


class Targets(NamedTuple):
    """The targets that a loss can take: from `low`, which counts if it is `closed`, up to `high`."""

    low: float = -np.inf
    closed: bool = True
    high: float = np.inf

    def exclude(self, y: Floats) -> Flags:
        return (y < self.low if self.closed else y <= self.low) | (y > self.high)

    def __str__(self) -> str:
        if self.high < np.inf:
            return f"targets from {self.low:g} to {self.high:g}"
        return f"targets of {self.low:g} or more" if self.closed else f"targets above {self.low:g}"


LOSSES: dict[str, type["Loss"]] = {}


class Loss(ABC):
    """Defining a subclass makes its name a value of the parameter `loss`. Other code reads its traits."""

    name: ClassVar[str]
    task: ClassVar[str] = "regression"
    link: ClassVar[Link] = Identity()
    targets: ClassVar[Targets] = Targets()
    metric: ClassVar[str] = "loss"  # The usual metric that ranks models as this loss does.
    level_name: ClassVar[str | None] = None  # The parameter that sets its `level`, if one does.
    default_level: ClassVar[float] = 0.9
    levels: ClassVar[tuple[float, float]] = 0.0, 1.0  # Its level lies between these.
    has_newton_step: ClassVar[bool] = True  # Otherwise `best_steps` gives the leaves their values.
    longest_step: ClassVar[float] = np.inf  # Of a leaf.
    predicts_totals: ClassVar[bool] = False  # Then it takes an exposure, and its predictions must add up.
    compares_rows: ClassVar[bool] = False  # Then it is a loss of whole groups, and needs `among`.

    def __init_subclass__(cls) -> None:
        LOSSES.setdefault(cls.name, cls)

    def __init__(self, n_outputs: int = 1, level: float | None = None) -> None:
        self.n_outputs = n_outputs
        self.level = self.default_level if level is None else level

    @classmethod
    def for_outputs(cls, n_outputs: int) -> type["Loss"] | None:
        """The class that serves this loss with so many raw scores a row, if there is one."""
        return cls if n_outputs == 1 else None

    def among(self, y: Floats, weight: Floats, groups: Ints | None) -> "Loss":
        """The loss for a batch of these rows. Only one that `compares_rows` has any use for them."""
        return self

    @abstractmethod
    def start(self, y: Floats, weight: Floats) -> list[float]:
        """The constant raw scores with the least loss."""

    @staticmethod
    @abstractmethod
    def derive(batch: Batch, start: int, stop: int, parameter: float) -> float:
        """Fill in the derivatives of rows start to stop, and return the sum of their losses."""

    def weight_of(self, batch: Batch, start: int, stop: int) -> float:
        """What the sum of these rows' losses is divided by, for their mean."""
        return float(batch.weight[start:stop].sum()) if len(batch.weight) else stop - start

    def parameter(self, batch: Batch, start: int, stop: int) -> float:
        """The one number that `derive` needs besides the rows, such as Huber's threshold."""
        return self.level

    def best_steps(
        self, residual: Floats, weight: Floats, leaf: NDArray[np.int32], n_leaves: int, parameter: float
    ) -> Floats:
        """Each leaf's best value, for the losses that have no Newton step."""
        raise NotImplementedError

    def hessian_scale(self, y: Floats) -> float:
        """What a penalty is multiplied by, to suit its hessians on these targets."""
        return 1.0

    def per_exposure(self, y: Floats, weight: Floats, exposure: Floats) -> tuple[Floats, Floats]:
        """Rates and their weights, whose loss is that of `y` when predictions are multiplied by exposure."""
        raise NotImplementedError

    def check(self, y: Floats) -> None:
        for bad, needs in (
            (~(np.abs(y) <= LARGEST_TARGET), f"finite targets within ±{LARGEST_TARGET:g}"),
            (self.targets.exclude(y), self.targets),
        ):
            if bad.any():
                row = int(bad.argmax())
                raise InvalidData(
                    f"The loss '{self.name}' needs {needs}, but y is {y[row]:g} in row {row + 1}."
                )

    def mean(self, y: Floats, raw: Floats, weight: Floats | None = None, groups: Ints | None = None) -> float:
        """The mean loss of raw scores (rows, outputs)."""
        batch = Batch.of(y, weight, raw.T)
        loss = self.among(batch.y, batch.weight, groups)
        total = loss.derive(batch, 0, len(y), loss.parameter(batch, 0, len(y)))
        return total / (loss.weight_of(batch, 0, len(y)) or 1.0)
