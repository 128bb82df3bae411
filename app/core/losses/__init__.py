"""A class for each loss. `base` says what one declares."""

from ...errors import InvalidModel
from ..ensemble import Ensemble
from .base import LOSSES, Batch, Loss
from .classification import LogLoss
from .ranking import LambdaRank
from .regression import SquaredError
from .tweedie import Tweedie

__all__ = [
    "LOSSES",
    "Batch",
    "LambdaRank",
    "LogLoss",
    "Loss",
    "SquaredError",
    "Tweedie",
    "loss_of",
    "make_loss",
]


def make_loss(name: str, n_outputs: int = 1, level: float | None = None) -> Loss:
    kind = LOSSES[name].for_outputs(n_outputs) if name in LOSSES else None
    if kind is None or not (level is None or kind.levels[0] < level < kind.levels[1]):
        raise InvalidModel("The model is damaged: its loss is not valid.")
    return kind(n_outputs, level)


def loss_of(ensemble: Ensemble) -> Loss:
    return make_loss(ensemble.loss, ensemble.n_outputs, ensemble.level)
