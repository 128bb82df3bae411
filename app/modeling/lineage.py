"""What a model keeps about the data that it came from: a fingerprint, the user's notes, and a profile."""

import hashlib
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import JsonValue

from ..core.dataset import Dataset
from ..core.dtypes import Floats
from ..core.inputs import Inputs
from ..core.training.results import HeldOut
from ..tables.payload import Payload
from .drift.profile import Profile
from .drift.sampling import sample_of, taken
from .model import Model

PROFILE_ROWS, PROFILE_CELLS = 10_000, 2_000_000


def with_lineage(
    model: Model,
    payload: Payload,
    data: Dataset,
    held_out: HeldOut | None,
    metadata: dict[str, JsonValue] | None,
    time_range: Any,
) -> Model:
    """A model that has just been fitted to `data`, completed."""
    inputs = Inputs(data.X, data.texts)
    sha256 = fingerprint(payload, model, inputs, data.y)
    report = model.report.copy()
    report["data"] = {"sha256": sha256, "n_rows": report["n_samples"], "time_range": time_range}
    report["metadata"] = metadata or {}
    sample = taken(inputs, sample_of(len(data), min(PROFILE_ROWS, PROFILE_CELLS // data.n_columns)))
    profile = Profile.of(model.schema, data.X, sample, model.raw(sample), held_out.raw if held_out else None)
    return replace(model, report=report, profile=profile)


def fingerprint(payload: Payload, model: Model, inputs: Inputs, y: Floats) -> str:
    """Of a file, its bytes. A JSON body also holds options, so there it is of the rows as they were read."""
    if payload.format != "json":
        return hashlib.sha256(payload.body).hexdigest()
    return fingerprint_of_rows(model, inputs, y)


def fingerprint_of_rows(model: Model, inputs: Inputs, y: Floats) -> str:
    digest = hashlib.sha256(ascii([model.schema.features, model.classes]).encode())
    texts = [part for each in inputs.texts.values() for part in (each.terms, each.starts, each.rows)]
    for array in (*inputs.X.T, y, *texts):
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
