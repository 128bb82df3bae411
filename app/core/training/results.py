"""What a fit reports, while it runs and when it ends."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..ensemble import Ensemble
from ..metrics import Metrics


class Progress(NamedTuple):
    round: int
    rounds: int  # At most.
    train_loss: float
    validation_loss: float | None


OnProgress = Callable[[Progress], None]


@dataclass(frozen=True)
class Fit:
    ensemble: Ensemble
    params: dict[str, Any]  # As resolved.
    train_loss: list[float]  # Of the starting constant, and then after each round.
    validation_loss: list[float] | None = None
    validation: Metrics | None = None
    baselines: dict[str, Metrics] | None = None
    warnings: list[str] = field(default_factory=list)
