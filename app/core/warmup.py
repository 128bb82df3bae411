"""Compiling every kernel, or loading it from the cache, before a user has to wait for it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from .dataset import Dataset
from .evaluation.effects import partial_dependence
from .features import CalendarParts
from .features.terms import documents_of
from .jit.compiler import CACHE
from .losses import LOSSES, LogLoss, loss_of
from .params import Params
from .prediction.explainer import Explainer
from .prediction.predictor import Predictor
from .training.fitting import fit


def is_compiled() -> bool:
    return CACHE is not None and (CACHE / "complete").exists()


def _fits() -> Iterator[tuple[Dataset, dict[str, Any]]]:
    rows = np.arange(600.0)
    mixed = Dataset(np.column_stack([rows, rows % 3, rows % 40]), rows % 2, levels=np.array([0, 3, 40]))
    constrained = replace(mixed, monotone=np.array([1, 0, 0]), groups=np.arange(600) // 5)
    for name, loss in LOSSES.items():
        data = (
            replace(constrained, n_classes=2)
            if loss.task == LogLoss.task
            else replace(constrained, y=mixed.y + 1)
        )
        yield data, {"loss": name, "subsample": 0.9}
    yield replace(mixed, y=rows % 3, n_classes=3), {"preset": "auto", "validation_fraction": 0.2}
    yield replace(mixed, y=rows, derived=(CalendarParts.of(0, rows * 1e5),)), {"max_depth": None}
    reviews = documents_of(["good", "bad"], np.arange(600) % 2)
    yield replace(mixed, texts={1: reviews}), {}
    yield Dataset(np.eye(40)[np.arange(600) % 40], rows), {"preset": "leafwise"}


def warm_up() -> None:
    """Small fits that between them reach every kernel."""
    for data, params in _fits():
        ensemble = fit(data, Params.parse({"n_estimators": 1, **params})).ensemble
        for part in (data.take(np.arange(100)), data.take(np.arange(1))):
            loss_of(ensemble).link(Predictor(ensemble).raw(part.X, texts=part.texts))
    Explainer(ensemble).contributions(data.X[:100])
    partial_dependence(ensemble, 0, np.zeros(1))
    if CACHE is not None and not is_compiled():
        (CACHE / "complete").touch()
