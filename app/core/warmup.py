"""Compiling every kernel, or loading it from the cache, before a user has to wait for it.

The kernel that grows trees takes as long to compile as all the others together. So two helpers run this
module as a program. Each compiles and caches one of those halves, and runs the other as plain Python.
"""

import fcntl
import gc
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from subprocess import DEVNULL, PIPE, Popen
from typing import Any

import numba
import numpy as np

from .dataset import Dataset
from .evaluation.effects import partial_dependence
from .features import CalendarParts
from .features.terms import documents_of
from .jit.cache import CACHE
from .jit.compiler import KERNELS, leave_uncompiled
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
    yield replace(mixed, y=rows % 3), {}
    numbers = replace(mixed, y=rows % 3, n_classes=3, levels=np.zeros(3, np.int64))
    yield numbers, {"preset": "auto", "validation_fraction": 0.2}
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
    """Of the processes that start together, one has the kernels compiled and the rest find them cached."""
    if numba.config.DISABLE_JIT:
        return
    if CACHE and not is_compiled():
        with (CACHE / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not is_compiled() and _run_helpers():
                (CACHE / "complete").touch()
    _use(_fits())  # This compiles whatever a helper has failed to.
    if CACHE and not is_compiled():
        (CACHE / "complete").touch()


def _run_helpers() -> bool:
    """Returns whether both succeeded."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}

    def start(half: str) -> Popen[bytes]:
        command = [sys.executable, "-P", "-m", __name__, half]
        return Popen(command, env=environment, stdin=PIPE, stderr=DEVNULL)

    with start("trees") as trees, start("others") as others:
        return (trees.wait(), others.wait()) == (0, 0)


def compile_half(half: str) -> None:
    """What a helper does. Its process is then fit for nothing else."""
    for each in KERNELS:
        if (each is grower._run_thread) != (half == "trees"):
            leave_uncompiled(each)
    _use(islice(_fits(), 1 if half == "trees" else None))


def _end_with_parent() -> None:
    os.read(0, 1)  # Returns only when the parent's end closes.
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_end_with_parent, daemon=True).start()
    gc.set_threshold(200_000)  # Numba makes millions of objects, and few of them are garbage.
    compile_half(sys.argv[1])
    os._exit(0)  # Freeing them would take a second.
