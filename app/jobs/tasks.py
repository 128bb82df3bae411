"""The work that runs in worker processes. Each function takes a `Report` last, as `Runner.run` gives it."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from ..core.training.results import Progress
from ..errors import DamagedModel
from ..interop.formats import ImportFormat, import_model
from ..modeling.model import Model
from ..modeling.recipe import Recipe
from ..modeling.training import evaluate_model, fit_model
from ..registry.artifact import Artifact, Loaded, load, pack
from ..tables.payload import Payload
from ..tables.readers.json import read_json
from .runner import Report

T = TypeVar("T")

REPORT_SECONDS = 0.1
CURVE_POINTS = 256  # A curve is thinned to between this many points and twice as many.
HELD_MODELS = 2

_held: dict[str, Loaded] = {}  # The models that this worker answered from last, oldest first.


class _Curve:
    """Turns the core's call after each round into a job's `progress`, a few times a second."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self._points: list[Progress] = []
        self._latest: Progress | None = None
        self._calls, self._stride, self._due = 0, 1, 0.0

    def __call__(self, progress: Progress) -> None:
        if self._calls % self._stride == 0:
            self._points.append(progress)
            if len(self._points) == 2 * CURVE_POINTS:
                del self._points[1::2]
                self._stride *= 2
        self._calls += 1
        self._latest = progress
        if time.monotonic() >= self._due:
            self.flush()

    def flush(self) -> None:
        if latest := self._latest:
            points = self._points if self._points[-1] is latest else [*self._points, latest]
            names = ("round", "train_loss", "validation_loss")
            history = {name: [getattr(point, name) for point in points] for name in names}
            self._report(latest._asdict() | {"history": history})
            self._due = time.monotonic() + REPORT_SECONDS


def fit(payload: Payload, recipe: bytes | None, threads: int, memory: int, report: Report) -> Artifact:
    previous = Recipe.model_validate_json(recipe) if recipe else None
    curve = _Curve(report)
    model = fit_model(payload, previous, threads=threads, progress=curve, memory_limit=memory)
    curve.flush()
    return replace(pack(model), activate=_activate_in_body(payload))


def _activate_in_body(payload: Payload) -> bool | None:
    """The fit has checked it. A body is read this second time only if it holds the word."""
    if payload.format != "json":
        return None
    body, _ = payload.decode(payload.options.get("encoding"))
    return read_json(body).get("activate") if b'"activate"' in body else None


def evaluate(payload: Payload, threads: int, memory: int, report: Report) -> dict[str, Any]:
    curve = _Curve(report)
    result = evaluate_model(payload, threads=threads, progress=curve, memory_limit=memory)
    curve.flush()
    return result


def read_model(file: bytes, file_format: ImportFormat, _: Report) -> Artifact:
    model = import_model(file, file_format)
    model.predictor  # noqa: B018  # If a file can crash whoever serves it, let that be this process.
    return pack(model)


def holds(key: str, _: Report) -> bool:
    return key in _held


def hold(key: str, file: bytes, _: Report) -> None:
    while len(_held) >= HELD_MODELS:
        del _held[next(iter(_held))]
    _held[key] = load(file)


def ask(key: str, question: Callable[[Model], T], _: Report) -> T:
    loaded = _held[key] = _held.pop(key)
    if loaded.model is None:
        raise DamagedModel(loaded.fault)
    return question(loaded.model)
