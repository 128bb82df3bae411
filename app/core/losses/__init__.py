"""A class for each loss. `base` says what one declares."""

from ...errors import InvalidModel
from ..ensemble import Ensemble
from .base import LOSSES, Batch, Loss
from .classification import LogLoss
from .regression import SquaredError

__all__ = ["LOSSES", "Batch", "LogLoss", "Loss", "SquaredError", "loss_of", "make_loss"]


def make_loss(name: str, n_outputs: int = 1, level: float = 0.9) -> Loss:
    kind = LOSSES[name].for_outputs(n_outputs) if name in LOSSES else None
    if kind is None:
        raise InvalidModel("The model is damaged: its loss is not valid.")
    return kind(n_outputs, level)


def loss_of(ensemble: Ensemble) -> Loss:
    return make_loss(ensemble.loss, ensemble.n_outputs, ensemble.quantile)
