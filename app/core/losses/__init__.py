"""The losses, by name."""

from ...errors import InvalidModel, InvalidParams
from ..dataset import Dataset
from ..ensemble import Ensemble
from ..params import Params
from .base import Batch, Loss
from .classification import Exponential, LogLoss, Softmax
from .regression import AbsoluteError, Huber, Poisson, Quantile, SquaredError

__all__ = [
    "LOSSES",
    "Batch",
    "LogLoss",
    "Loss",
    "Poisson",
    "SquaredError",
    "loss_for",
    "loss_of",
    "make_loss",
]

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
