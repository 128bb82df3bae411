"""A model in its two states: packed for storage, and loaded to answer."""

from dataclasses import dataclass
from typing import Any

from cachetools import LRUCache

from ..errors import InvalidModel
from ..modeling.model import Model
from ..modeling.native import dump_model, load_model

_OVERHEAD = 2**15  # A loaded model's Python objects, in bytes.


@dataclass(frozen=True)
class Artifact:
    """A fitted model as a worker returns it, ready to be stored."""

    file: bytes
    description: dict[str, Any]
    recipe: bytes
    activate: bool | None = None  # What the request's body said, which only the worker has read.


@dataclass(frozen=True)
class Loaded:
    """The outcome of loading a file. A failure is cached too, so that each request need not repeat it."""

    model: Model | None
    fault: str = ""
    nbytes: int = _OVERHEAD


def pack(model: Model) -> Artifact:
    return Artifact(dump_model(model), model.describe(), model.recipe.model_dump_json().encode())


def load(file: bytes) -> Loaded:
    try:
        model = load_model(file)
        model.predictor  # noqa: B018  # Built here, so that no request does it on the event loop.
    except InvalidModel as error:
        return Loaded(None, error.detail)
    return Loaded(model, nbytes=model.nbytes + _OVERHEAD)


def model_cache(budget: int) -> LRUCache[str, Loaded]:
    """Models by their version's key. One that is larger than the budget is held alone."""
    return LRUCache(budget, getsizeof=lambda loaded: min(loaded.nbytes, budget))
