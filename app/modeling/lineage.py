"""What a model keeps about the data that it came from: a fingerprint, the user's notes, and a profile."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from pydantic import JsonValue

from ..core.dataset import Dataset
from ..core.dtypes import Floats
from ..core.inputs import Inputs, Texts
from ..core.jit.threads import POOL
from ..core.training.results import HeldOut
from ..tables.payload import Payload
from .drift.profile import Profile
from .drift.sampling import sample_of
from .model import Model

PROFILE_ROWS, PROFILE_CELLS = 10_000, 2_000_000
_HASHED_AT_ONCE = 2**18  # Bytes. Waking a thread takes as long.


def start_fingerprint(payload: Payload, threads: int) -> Callable[[], str | None]:
    """`file_fingerprint`, on a thread that would otherwise be idle while the table is read."""
    if threads > 1 and payload.size > _HASHED_AT_ONCE:
        return POOL.submit(file_fingerprint, payload).result
    return partial(file_fingerprint, payload)


def with_lineage(
    model: Model,
    of_file: str | None,
    data: Dataset,
    held_out: HeldOut | None,
    metadata: dict[str, JsonValue] | None,
    time_range: Any,
    threads: int,
) -> Model:
    """A model that has just been fitted to `data`, completed. `of_file` is its `file_fingerprint`."""
    sha256 = of_file or fingerprint_of_rows(model, data.X, data.texts, data.y)
    report = model.report.copy()
    report["data"] = {"sha256": sha256, "n_rows": report["n_samples"], "time_range": time_range}
    report["metadata"] = metadata or {}
    part = data.take(sample_of(len(data), min(PROFILE_ROWS, PROFILE_CELLS // data.n_columns)))
    sample = Inputs(part.X, part.texts)
    raw = model.raw(sample, threads)
    profile = Profile.of(model.schema, data.X, sample, raw, held_out.raw if held_out else None)
    return replace(model, report=report, profile=profile)


def file_fingerprint(payload: Payload) -> str | None:
    """Of a file, its bytes. A JSON body also holds options, so it needs `fingerprint_of_rows`."""
    return None if payload.format == "json" else hashlib.sha256(payload.view()).hexdigest()


def fingerprint_of_rows(model: Model, X: Floats, texts: Texts, y: Floats) -> str:
    digest = hashlib.sha256(ascii([model.schema.features, model.classes]).encode())
    columns = (X[:, column] for column in range(X.shape[1]))
    terms = (part for each in texts.values() for part in (each.terms, each.starts, each.rows))
    for array in chain(columns, [y], terms):
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
