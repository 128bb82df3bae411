"""Taking the rows to count from a prediction, wherever it is computed, at next to no cost to it."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import TypeVar

import numpy as np

from ...core.dtypes import Floats, Ints
from ...core.inputs import Inputs, take_texts
from ..model import Model
from .profile import one_term_each

T = TypeVar("T")
Seen = tuple[
    int, Inputs, Floats
]  # A request's number of rows, and those that stand for it with their scores.

MOST_ROWS, MOST_CELLS = 2000, 2**17  # From one request.
_MOST_TERMS = 500  # Longer texts are reduced at once, so that what waits to be counted stays small.

_seen: ContextVar[list[Seen] | None] = ContextVar("seen", default=None)


def observed(task: Callable[..., T], model: Model, threads: int) -> tuple[T, Seen | None]:
    """The result of `task(model, threads=threads)`, and what it predicted on, if it did."""
    seen: list[Seen] = []
    token = _seen.set(seen)
    try:
        return task(model, threads=threads), seen[0] if seen else None
    finally:
        _seen.reset(token)


def note(model: Model, inputs: Inputs, raw: Floats) -> None:
    """Report a prediction to the `observed` call around it."""
    if model.profile is None or (seen := _seen.get()) is None:
        return
    n_rows = len(raw)
    if n_rows > MOST_ROWS or inputs.X.size + raw.size > MOST_CELLS:
        rows = sample_of(n_rows, min(MOST_ROWS, 1 + MOST_CELLS * n_rows // (inputs.X.size + raw.size)))
        inputs, raw = taken(inputs, rows), raw[rows]
    if inputs.texts and any(len(each.terms) > _MOST_TERMS for each in inputs.texts.values()):
        inputs = Inputs(inputs.X, {k: one_term_each([each]) for k, each in inputs.texts.items()})
    seen.append((n_rows, inputs, raw))


def sample_of(n_rows: int, most: int) -> Ints:
    """At random, since evenly spaced rows of a sorted table may all be of one weekday."""
    return np.sort(np.random.default_rng(0).choice(n_rows, min(n_rows, most), replace=False))


def taken(inputs: Inputs, rows: Ints) -> Inputs:
    return Inputs(inputs.X[rows], take_texts(inputs.texts, rows))
