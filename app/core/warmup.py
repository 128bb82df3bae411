"""Compiling every kernel, or loading it from the cache, before a user has to wait for it.

The kernel that grows trees takes as long to compile as all the others together. So while one process compiles
it, a helper runs this module as a program, grows its trees in plain Python, and caches the other kernels.
"""

import gc
import os
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numba
import numpy as np

from .dataset import Dataset
from .evaluation.effects import partial_dependence
from .features import CalendarParts
from .features.terms import documents_of
from .jit.cache import CACHE
from .losses import LOSSES, LogLoss, loss_of
from .params import Params
from .prediction.explainer import Explainer
from .prediction.predictor import Predictor
from .training.fitting import fit
from .trees import grower

Fit = tuple[Dataset, dict[str, Any]]


def is_compiled() -> bool:
    return CACHE is not None and (CACHE / "complete").exists()


def _fits() -> Iterator[Fit]:
    """Small fits that between them reach every kernel."""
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
    yield (
        replace(mixed, y=rows, derived=(CalendarParts.of(0, rows * 1e5),)),
        {"max_depth": None, "max_leaves": 2},
    )
    reviews = documents_of(["good", "bad"], np.arange(600) % 2)
    yield replace(mixed, texts={1: reviews}), {}
    yield Dataset(np.eye(40)[np.arange(600) % 40], rows), {"preset": "leafwise"}


def _use(fits: Iterable[Fit]) -> None:
    for data, params in fits:
        ensemble = fit(data, Params.parse({"n_estimators": 1, "max_depth": 1, **params})).ensemble
        for part in (data.take(np.arange(100)), data.take(np.arange(1))):
            loss_of(ensemble).link(Predictor(ensemble).raw(part.X, texts=part.texts))
        if params.get("preset") == "leafwise":
            Explainer(ensemble).contributions(data.X[:100])
            partial_dependence(ensemble, 0, np.zeros(1))


def warm_up() -> None:
    if numba.config.DISABLE_JIT:
        return
    with ExitStack() as stack:
        if not is_compiled():
            stack.callback(gc.set_threshold, *gc.get_threshold())
            gc.set_threshold(200_000)  # Numba makes millions of objects, and few of them are garbage.
            if CACHE and numba.config.NUMBA_DEFAULT_NUM_THREADS > 1:
                stack.callback(stack.enter_context(_start_helper()).kill)
        _use(_fits())
    if CACHE and not is_compiled():
        (CACHE / "complete").touch()


def _start_helper() -> "subprocess.Popen[bytes]":
    """Nothing waits for it. Whatever it has not cached in time, this process compiles."""
    paths = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    command = [sys.executable, "-P", "-m", __name__]
    return subprocess.Popen(command, env=os.environ | paths, stderr=subprocess.DEVNULL)


if __name__ == "__main__":
    gc.set_threshold(200_000)
    grower._run_thread = grower._run_thread.py_func  # type: ignore[attr-defined]
    _use(reversed(list(_fits())))  # From the other end, so that the two meet only once.
