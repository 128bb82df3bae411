"""Compiling every kernel, or loading it from the cache, before a user has to wait for it."""

import numpy as np

from app.core.dataset import Dataset
from app.core.explain import Explainer
from app.core.fitting import fit
from app.core.jit import CACHE
from app.core.losses import LOSSES, loss_of
from app.core.params import Params
from app.core.predictor import Predictor


def is_compiled() -> bool:
    return CACHE is not None and (CACHE / "complete").exists()


def warm_up() -> None:
    """Small fits that between them reach every kernel."""
    rows = np.arange(300.0)
    X = np.column_stack([rows, rows % 3, rows % 20])
    levels, monotone = np.array([0, 3, 20]), np.array([1, 0, 0])
    runs = [
        (
            Dataset(
                X, rows % 2, 2 if Params(loss=name).task == "classification" else 0, None, levels, monotone
            ),
            {"loss": name, "subsample": 0.9},
        )
        for name in LOSSES
    ]
    runs.append(
        (
            Dataset(np.column_stack([rows % 3 == 0] * 40 + [rows == 0] * 40).astype(np.float64), rows % 3, 3),
            {"preset": "leafwise"},
        )
    )
    for data, params in runs:
        ensemble = fit(data, Params.parse({"n_estimators": 1, **params})).ensemble
        for X in (data.X, data.X[:1]):
            loss_of(ensemble).link(Predictor(ensemble).raw(X))
    Explainer(ensemble, np.arange(ensemble.n_columns)).contributions(data.X)
    if CACHE is not None and not is_compiled():
        (CACHE / "complete").touch()
