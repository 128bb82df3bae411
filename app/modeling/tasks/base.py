"""What every task is: it reads its target, measures scores against it, and turns scores into answers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from ...core.dtypes import Floats
from ...core.evaluation.metrics import Metrics, Scored
from ...core.graph import Graph
from ...core.losses import Loss
from ...errors import InvalidRequest, WrongTask
from ...tables.types import Duration, Numeric
from ..targets import Labelled

Label = bool | int | float | str

TASKS: dict[str, type["Task"]] = {}


@dataclass(frozen=True)
class Task(ABC):
    """Its fields are stored with the model. What is not abstract here suits a task that predicts a number."""

    name: ClassVar[str]
    noun: ClassVar[str]  # What messages call a model of this task.
    has_intervals: ClassVar[bool] = False
    target: Duration | Numeric | None = field(default=None, kw_only=True)  # How the fit read its target.

    def __init_subclass__(cls) -> None:
        TASKS[cls.name] = cls

    @property
    def classes(self) -> tuple[Label, ...] | None:
        return None

    @property
    def n_classes(self) -> int:
        return len(self.classes or ())

    def read_target(self, rows: Labelled) -> Floats:
        return rows.numbers(self.target)

    def with_decision(self, positive: Label | None, threshold: float | None) -> Self:
        """The task with this positive class and this threshold, where they are given."""
        for name, value in (("positive", positive), ("threshold", threshold)):
            if value is not None:
                raise InvalidRequest(
                    f'`{name}` applies only to a model of two classes. Leave it out, or send "" if a refit '
                    "has inherited it."
                )
        return self

    def reorder(self, values: NDArray[Any]) -> NDArray[Any]:
        return values

    @property
    def positive_class(self) -> Label | None:
        return None

    def describe(self) -> dict[str, Any]:
        return {"positive_class": None, "threshold": None}

    @abstractmethod
    def metrics(self, rows: Scored) -> Metrics: ...

    def diagnostics(self, rows: Scored) -> Metrics:
        """The material for plots."""
        return {}

    def predictions(self, loss: Loss, raw: Floats, threshold: float | None = None) -> Any:
        """One answer for each row, as an array or a list."""
        self.check_threshold(threshold)
        return np.ascontiguousarray(loss.link(raw))

    def probabilities(self, loss: Loss, raw: Floats) -> Floats:
        """(rows, classes), in the order of the labels."""
        self.require_classes()
        return loss.link(raw)

    def export(self, graph: Graph, loss: Loss, raw: str) -> None:
        """Declare its ONNX outputs."""
        graph.output("predict", loss.link.export(graph, raw), np.float64)

    def check_threshold(self, threshold: float | None) -> None:
        if threshold is not None and self.n_classes != 2:
            raise InvalidRequest("`threshold` applies only to a model of two classes. Leave it out.")

    def require_classes(self) -> None:
        if not self.classes:
            raise WrongTask(f"The model is a {self.noun}, so it has no probabilities. Use predict.")
