"""The arrays of a model file, end to end and compressed. Their sizes are known before any is unpacked."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from ..core.ensemble import NODE

# A small file must not unpack into a huge model. Arrays that would pass these limits are stored as they are.
MOST_RATIO, MOST_UNPACKED = 16, 2**30

_DTYPES: dict[str, np.dtype[Any]] = {
    "f8": np.dtype("<f8"),
    "f4": np.dtype("<f4"),
    "i8": np.dtype("<i8"),
    "u4": np.dtype("<u4"),
    "node": NODE,
}
_TYPE_NAMES = {dtype: name for name, dtype in _DTYPES.items()}
_ZSTD = pa.Codec("zstd", compression_level=1)


class Array(BaseModel):
    """An entry in the header's list of arrays."""

    type: Literal["f8", "f4", "i8", "u4", "node"]
    shape: Annotated[tuple[Annotated[int, Field(ge=0, lt=2**31)], ...], Field(min_length=1, max_length=2)]


def describe(array: NDArray[Any]) -> dict[str, Any]:
    return {"type": _TYPE_NAMES[array.dtype], "shape": array.shape}


def pack(arrays: Mapping[str, NDArray[Any]]) -> bytes:
    plain = b"".join(np.ravel(array).view(np.uint8).data for array in arrays.values())
    packed: bytes = _ZSTD.compress(plain, asbytes=True) if len(plain) <= MOST_UNPACKED else plain
    return packed if _may_be_packed(len(plain), len(packed)) else plain


def unpack(listed: Mapping[str, Array], content: memoryview) -> dict[str, NDArray[Any]] | None:
    """None if the content is not the arrays that are listed."""
    sizes = [math.prod(array.shape) * _DTYPES[array.type].itemsize for array in listed.values()]
    if _may_be_packed(sum(sizes), len(content)):
        try:
            content = memoryview(_ZSTD.decompress(content, sum(sizes)))
        except OSError:
            return None
    if sum(sizes) != len(content):
        return None
    arrays, start = {}, 0
    for (name, array), size in zip(listed.items(), sizes, strict=True):
        # The copy is aligned, and lets the file go.
        raw = np.frombuffer(content[start : start + size], np.uint8).copy()
        arrays[name] = raw.view(_DTYPES[array.type]).reshape(array.shape)
        start += size
    return arrays


def _may_be_packed(n_plain: int, n_packed: int) -> bool:
    return n_packed < n_plain <= min(MOST_RATIO * n_packed, MOST_UNPACKED)
