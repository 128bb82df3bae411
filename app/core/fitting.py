"""From a data set and parameters to a fitted ensemble."""

import time
from dataclasses import replace

import numpy as np

from app.core.booster import Booster
from app.core.dataset import Dataset
from app.core.ensemble import LEAF
from app.core.folds import Fold, hold_out
from app.core.layout import STRIDE
from app.core.losses import loss_for, loss_of
from app.core.metrics import diagnostics, score
from app.core.params import Params
from app.core.predictor import Predictor
from app.core.presets import defaults, overlay, preset_of
from app.core.problem import bin_data, prepare
from app.core.results import Fit, OnProgress, Progress
from app.core.stopping import Stopping
from app.core.workspace import HISTOGRAM_BYTES

__all__ = ["Fit", "Progress", "fit", "memory_needed"]

_CELLS_FOR_A_THREAD = 4000  # Rows × features. With fewer, sharing a tree costs more than it saves.


def fit(
    data: Dataset,
    params: Params,
    *,
    validation: Dataset | None = None,
    threads: int = 1,
    progress: OnProgress | None = None,
) -> Fit:
    """Fit `data`. An exception from `progress`, which is called every round, ends the fit."""
    started, preset = time.monotonic(), preset_of(params)
    if preset == "auto":
        preset = "classic"
    settings = overlay(defaults(preset, params, len(data)), params, data)
    if validation is not None:
        settings = replace(settings, validation_fraction=None)
    elif settings.n_iter_no_change and not settings.validation_fraction:
        settings = replace(settings, validation_fraction=0.1)
    for part in (data, validation):
        if part is not None:
            loss_for(params, data).check(part.y)

    n_seen, data = len(data), data.normalised()
    if validation is not None:
        data = data.followed_by(validation.normalised())
    if settings.validation_fraction:
        fold = hold_out(data, settings.validation_fraction, settings.random_state)
    else:
        fold = Fold.holding(np.arange(len(data)) >= n_seen)
    threads = max(1, min(threads, data.X.size // _CELLS_FOR_A_THREAD))
    booster = Booster(
        prepare(data, bin_data(data, n_seen, settings, threads), fold, settings, threads), settings, threads
    )

    stopping = Stopping(settings, started)
    while True:
        booster.boost()
        if progress:
            held_loss = booster.validation_loss[-1] if booster.validation_loss else None
            progress(Progress(booster.n_rounds, settings.n_estimators, booster.train_loss[-1], held_loss))
        if stopping.is_due(booster.n_rounds, booster.validation_loss):
            break

    n_rounds = stopping.served(booster.n_rounds)
    ensemble = booster.ensemble(n_rounds)
    metrics = None
    if len(fold.held):
        held = data.take(fold.held)
        scored = loss_of(ensemble), held.y, Predictor(ensemble).raw(held.X, threads), held.weight
        metrics = score(*scored) | diagnostics(*scored)
    notes = {
        f"The time budget ran out after {booster.n_rounds} rounds.": stopping.is_out_of_time,
        "No tree found a split, so every row gets the same prediction.": (
            ensemble.nodes["feature"] == LEAF
        ).all(),
        "`max_features` 1 means one feature for each split; leave it out to use all of them.": type(
            params.max_features
        )
        is int
        and params.max_features == 1,
        "No row could be held out, so there was no early stopping.": settings.validation_fraction
        and not len(fold.held),
    }
    return Fit(
        ensemble,
        {"preset": preset, **settings.describe(), "monotone_constraints": params.monotone_constraints},
        booster.train_loss[: n_rounds + 1],
        booster.validation_loss[: n_rounds + 1] or None,
        metrics,
        warnings=[note for note, applies in notes.items() if applies],
    )


def memory_needed(n_rows: int, n_columns: int, n_classes: int, params: Params) -> int:
    """About how many bytes a fit takes, beyond X itself."""
    n_outputs = n_classes if n_classes > 2 else 1
    return n_rows * (4 * n_columns + 24 * n_outputs + 64) + min(HISTOGRAM_BYTES, 16 * STRIDE * n_columns * 64)
