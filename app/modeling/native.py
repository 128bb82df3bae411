"""boostd's own model file: a JSON header, packed arrays and a checksum. docs/model-format.md has the layout.

Nothing in it is executed, and loading takes time and memory in proportion to the file.
"""

import hashlib
import struct
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import fields
from functools import cache
from typing import Any, TypeVar

import numpy as np
import orjson
from pydantic import BaseModel, ConfigDict, JsonValue, TypeAdapter, ValidationError

from ..core.dataset import outputs_for
from ..core.ensemble import Ensemble
from ..core.evaluation.intervals import Intervals
from ..errors import InvalidModel
from ..tables.schema import RowLayout, Schema
from ..tables.table import MAX_COLUMNS
from ..tables.types import TYPES, Feature
from . import format_1, packing
from .drift.profile import Profile
from .model import Model, Report
from .recipe import Recipe
from .tasks import TASKS, Task

MAGIC = b"\x89boostd\n"
VERSION = 2

T = TypeVar("T")
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)

_PREFIX = struct.Struct("<8sII")  # The magic, the version, and the header's size.
_INTERVALS = "intervals_"  # The start of the names of their arrays.
_CHECKSUM_BYTES = hashlib.sha256().digest_size


class _Header(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    features: list[dict[str, JsonValue]]  # Each one's `kind`, and the fields of that class.
    named: bool
    layouts: tuple[RowLayout, ...]
    task: dict[str, JsonValue]  # The same.
    report: Report
    recipe: Recipe
    scalars: dict[str, str | int | float]
    arrays: dict[str, packing.Array]


def dump_model(model: Model) -> bytes:
    parts = model.ensemble.to_arrays()
    if profile := model.profile:
        parts |= {"profile_edges": profile.edges, "profile_counts": profile.counts}
    if model.intervals:
        parts |= {_INTERVALS + name: part for name, part in model.intervals.to_arrays().items()}
    arrays = {name: part for name, part in parts.items() if part.ndim}
    schema, report = model.schema, dict(model.report)  # Written in the order in which it is loaded.
    header = orjson.dumps(
        {
            "features": [_fields(feature, feature.kind) for feature in schema.features],
            "named": schema.named,
            "layouts": schema.layouts,
            "task": _fields(model.task, model.task.name),
            "report": {name: report[name] for name in Report.__annotations__ if name in report},
            "recipe": model.recipe.model_dump(),
            "scalars": {name: part.item() for name, part in parts.items() if not part.ndim},
            "arrays": {name: packing.describe(array) for name, array in arrays.items()},
        },
        option=orjson.OPT_SERIALIZE_NUMPY,
    )
    pieces = [_PREFIX.pack(MAGIC, VERSION, len(header)), header, packing.pack(arrays)]
    checksum = hashlib.sha256()
    for piece in pieces:
        checksum.update(piece)
    return b"".join([*pieces, checksum.digest()])


def load_model(data: bytes) -> Model:
    if not data.startswith(MAGIC):
        raise InvalidModel(
            "This is not a boostd model file. Send an export in the native format unchanged (with curl, use "
            "--data-binary), or name the file's library in `format`."
        )
    content = memoryview(data)[:-_CHECKSUM_BYTES]
    if len(content) < _PREFIX.size or hashlib.sha256(content).digest() != data[-_CHECKSUM_BYTES:]:
        raise _damaged("it is cut short or altered, so its checksum does not match")
    _, version, header_size = _PREFIX.unpack_from(content)
    if not 1 <= version <= VERSION:
        raise InvalidModel(
            f"The model file has format version {version}, and this boostd reads up to version {VERSION}. "
            "Upgrade boostd."
        )
    start = _PREFIX.size + header_size
    try:
        text = bytes(content[_PREFIX.size : start])
        text, arrays = format_1.upgrade(text) if version == 1 else (text, {})
        header = _Header.model_validate_json(text)
        schema = Schema(tuple(_build(TYPES, each) for each in header.features), header.named, header.layouts)
        task = _build(TASKS, header.task)
    except ValidationError as error:
        place = ".".join(str(part)[:30] for part in error.errors()[0]["loc"][:3])
        raise _damaged(f"its header is not valid{f' at {place}' if place else ''}") from None
    except (ValueError, LookupError, TypeError, AttributeError):
        raise _damaged("its header is not valid") from None
    if (unpacked := packing.unpack(header.arrays, content[start:])) is None:
        raise _damaged("its arrays are not of the sizes that its header gives")
    arrays |= {name: np.asarray(value) for name, value in header.scalars.items()} | unpacked
    edges, counts = arrays.pop("profile_edges", None), arrays.pop("profile_counts", None)
    ensemble, profile = Ensemble.from_arrays(arrays), None
    if edges is not None and counts is not None:
        profile = Profile.stored(schema, ensemble.n_outputs, edges, counts)
    own = {
        name.removeprefix(_INTERVALS): part for name, part in arrays.items() if name.startswith(_INTERVALS)
    }
    intervals = Intervals.from_arrays(own) if own else None
    model = Model(schema, task, ensemble, header.report, header.recipe, profile, intervals)
    _check(model)
    return model


def read_report(pieces: Iterable[bytes]) -> dict[str, Any]:
    """A file's report, unchecked, from as few of its first pieces as hold it. Empty if they do not."""
    start = bytearray()
    with suppress(ValueError, LookupError, TypeError, struct.error):
        for piece in pieces:
            start += piece
            if len(start) >= (end := _PREFIX.size + _PREFIX.unpack_from(start)[2]):
                return dict(orjson.loads(start[_PREFIX.size : end])["report"])
    return {}


def _fields(part: Feature | Task, kind: str) -> dict[str, Any]:
    values = {field.name: getattr(part, field.name) for field in fields(part)}
    return {"kind": kind} | {
        k: _fields(v, v.kind) if isinstance(v, Feature) else v for k, v in values.items()
    }


def _build(kinds: Mapping[str, type[T]], stored: dict[str, Any]) -> T:
    built: T = _adapter(kinds[stored["kind"]]).validate_json(orjson.dumps(stored), strict=True)
    return built


def _check(model: Model) -> None:
    """The ensemble has checked itself. What is left is whether the parts belong together."""
    schema, ensemble, task = model.schema, model.ensemble, model.task
    n_features = len(schema.features)
    _require(len(set(schema.names)) == n_features <= MAX_COLUMNS, "its features' names")
    _require(n_features == ensemble.n_columns, "its features and its trees")
    _require(schema.exposure == ensemble.exposure, "its features and its exposure")
    _require(ensemble.exposure is None or model.loss.predicts_totals, "its loss and its exposure")
    read_as_text = {each.columns[0] for each in ensemble.derived if each.reads_text}
    _require(read_as_text <= schema.text_features.keys(), "its features and its derived columns")
    for layout in schema.layouts:
        inside = all(0 <= position < layout.width for position in layout.positions)
        _require(inside and len(layout.positions) == n_features, "its features and their positions")
    _require(model.loss.task == task.name == model.recipe.task, "its loss and its task")
    _require(ensemble.n_outputs == outputs_for(task.n_classes), "its classes and its trees")
    _require(model.profile is None or model.profile.is_valid(), "its features and their profile")
    if model.intervals:
        _require((model.intervals.columns < len(ensemble.sources)).all(), "its trees and its intervals")
    try:
        orjson.dumps([model.report, model.recipe.model_dump(), schema.layouts])
    except orjson.JSONEncodeError:
        raise _damaged("its report cannot be written as JSON") from None


def _require(holds: object, parts: str) -> None:
    if not holds:
        raise _damaged(f"{parts} do not fit together")


def _damaged(fault: str) -> InvalidModel:
    return InvalidModel(f"The model file is damaged: {fault}. Export it again, or restore it from a backup.")
