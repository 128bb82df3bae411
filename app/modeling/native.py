"""boostd's own model file: a JSON header, raw arrays and a checksum. docs/model-format.md has the layout.

Nothing in it is compressed or executed, so loading takes time and memory in proportion to the file.
"""

import hashlib
import math
import struct
from typing import Annotated, Any, Literal

import numpy as np
import orjson
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ..core.dataset import outputs_for
from ..core.ensemble import NODE, Ensemble
from ..errors import BoostdError, InvalidModel
from ..tables.schema import Schema
from ..tables.table import MAX_COLUMNS
from .model import Label, Model, Recipe, Report
from .targets import MAX_CLASSES

MAGIC = b"\x89boostd\n"
VERSION = 1

_PREFIX = struct.Struct("<8sII")  # The magic, the version, and the header's size.
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_DTYPES: dict[str, np.dtype[Any]] = {
    "f8": np.dtype("<f8"),
    "i8": np.dtype("<i8"),
    "u4": np.dtype("<u4"),
    "node": NODE,
}
_TYPE_NAMES = {dtype: name for name, dtype in _DTYPES.items()}


class _Array(BaseModel):
    type: Literal["f8", "i8", "u4", "node"]
    shape: Annotated[tuple[Annotated[int, Field(ge=0, lt=2**31)], ...], Field(min_length=1, max_length=2)]


class _Header(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    columns: Schema
    classes: tuple[Label, ...] | None
    report: Report
    recipe: Recipe
    scalars: dict[str, str | int | float]
    arrays: dict[str, _Array]


def dump_model(model: Model) -> bytes:
    parts = model.ensemble.to_arrays()
    arrays = {name: np.ascontiguousarray(part) for name, part in parts.items() if part.ndim}
    schema = model.schema
    header = orjson.dumps(
        {
            "columns": {
                "features": [
                    {key: getattr(f, key) for key in f.__dataclass_fields__} for f in schema.features
                ],
                "named": schema.named,
                "layouts": schema.layouts,
            },
            "classes": model.classes,
            "report": model.report,
            "recipe": model.recipe.model_dump(),
            "scalars": {name: part.item() for name, part in parts.items() if not part.ndim},
            "arrays": {name: {"type": _TYPE_NAMES[a.dtype], "shape": a.shape} for name, a in arrays.items()},
        },
        option=orjson.OPT_SERIALIZE_NUMPY,
    )
    pieces: list[Any] = [_PREFIX.pack(MAGIC, VERSION, len(header)), header]
    pieces += [array.reshape(-1).view(np.uint8) for array in arrays.values()]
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
    if version != VERSION:
        raise InvalidModel(
            f"The model file has format version {version}, and this boostd reads version {VERSION}. "
            "Upgrade boostd."
        )
    start = _PREFIX.size + header_size
    try:
        header = _Header.model_validate_json(bytes(content[_PREFIX.size : start]))
    except ValidationError as error:
        place = ".".join(str(part)[:30] for part in error.errors()[0]["loc"][:3])
        raise _damaged(f"its header is not valid{f' at {place}' if place else ''}") from None
    arrays = {name: np.asarray(value) for name, value in header.scalars.items()}
    ensemble = Ensemble.from_arrays(arrays | _read_arrays(header.arrays, content[start:]))
    model = Model(header.columns, ensemble, header.classes, header.report, header.recipe)
    _check(model)
    return model


def _read_arrays(listed: dict[str, _Array], content: memoryview) -> dict[str, NDArray[Any]]:
    sizes = [math.prod(array.shape) * _DTYPES[array.type].itemsize for array in listed.values()]
    if sum(sizes) != len(content):
        raise _damaged("its arrays are not of the sizes that its header gives")
    arrays, start = {}, 0
    for (name, array), size in zip(listed.items(), sizes, strict=True):
        # The copy is aligned, and lets the file go.
        raw = np.frombuffer(content[start : start + size], np.uint8).copy()
        arrays[name] = raw.view(_DTYPES[array.type]).reshape(array.shape)
        start += size
    return arrays


def _check(model: Model) -> None:
    """The ensemble has checked itself. What is left is whether the parts belong together."""
    schema, ensemble, classes = model.schema, model.ensemble, model.classes
    n_features = len(schema.features)
    _require(len(set(schema.names)) == n_features <= MAX_COLUMNS, "its features' names")
    _require(len(schema.players) == ensemble.n_columns, "its features and its trees")
    for feature in schema.features:
        _require(len(set(feature.categories)) == len(feature.categories), "a feature's categories")
        _require(feature.type == "categorical" or not feature.categories, "a feature's type and categories")
        _require(len(set(feature.parts)) == len(feature.parts), "a feature's parts")
        _require(feature.type == "datetime" or not feature.parts, "a feature's type and parts")
    for layout in schema.layouts:
        inside = all(0 <= position < layout.width for position in layout.positions)
        _require(inside and len(layout.positions) == n_features, "its features and their positions")
    try:
        _require(model.loss.is_classification == (classes is not None), "its loss and its classes")
    except (BoostdError, KeyError):
        raise _damaged("its loss is unknown, or does not suit its classes") from None
    n_classes = len(classes or ())
    _require(classes is None or 2 <= len(set(classes)) == n_classes <= MAX_CLASSES, "its classes")
    _require(all(-(2**63) <= c < 2**64 for c in classes or () if isinstance(c, int)), "its classes")
    _require(ensemble.n_outputs == outputs_for(n_classes), "its classes and its trees")
    _require(model.recipe.task == model.task, "its task and its classes")
    try:
        orjson.dumps([model.report, model.recipe.model_dump(), schema.layouts])
    except orjson.JSONEncodeError:
        raise _damaged("its report cannot be written as JSON") from None


def _require(holds: object, parts: str) -> None:
    if not holds:
        raise _damaged(f"{parts} do not fit together")


def _damaged(fault: str) -> InvalidModel:
    return InvalidModel(f"The model file is damaged: {fault}. Export it again, or restore it from a backup.")
