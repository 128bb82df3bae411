"""The arrays of a model file, end to end and compressed. Their sizes are known before any is unpacked."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from ..core.dtypes import Bytes
from ..core.ensemble import LEAF, NODE, WHOLE_NODE, Nodes

# A small file must not unpack into a huge model. Arrays that would pass these limits are stored as they are.
MOST_RATIO, MOST_UNPACKED = 16, 2**30

_DTYPES: dict[str, np.dtype[Any]] = {
    "f8": np.dtype("<f8"),
    "f4": np.dtype("<f4"),
    "i8": np.dtype("<i8"),
    "u4": np.dtype("<u4"),
    "node": NODE,  # Only in format 1.
    "node_planes": NODE,
}
_TYPE_NAMES = {dtype: name for name, dtype in _DTYPES.items()}
_ZSTD = pa.Codec("zstd", compression_level=1)


class Array(BaseModel):
    """An entry in the header's list of arrays."""

    type: Literal["f8", "f4", "i8", "u4", "node", "node_planes"]
    shape: Annotated[tuple[Annotated[int, Field(ge=0, lt=2**31)], ...], Field(min_length=1, max_length=2)]

    @property
    def n_bytes(self) -> int:
        return math.prod(self.shape) * (_DTYPES[self.type].itemsize + (self.type == "node_planes"))

    def read(self, stored: Bytes) -> NDArray[Any]:
        """A copy, which is aligned and lets the file go."""
        raw = _from_planes(stored) if self.type == "node_planes" else stored.copy()
        return raw.view(_DTYPES[self.type]).reshape(self.shape)


def describe(array: NDArray[Any]) -> dict[str, Any]:
    return {"type": _TYPE_NAMES[array.dtype], "shape": array.shape}


def pack(arrays: Mapping[str, NDArray[Any]]) -> bytes:
    parts = (_to_planes(array) if array.dtype == NODE else np.ravel(array) for array in arrays.values())
    plain = b"".join(part.view(np.uint8).data for part in parts)
    packed: bytes = _ZSTD.compress(plain, asbytes=True) if len(plain) <= MOST_UNPACKED else plain
    return packed if _may_be_packed(len(plain), len(packed)) else plain


def unpack(listed: Mapping[str, Array], content: memoryview) -> dict[str, NDArray[Any]] | None:
    """None if the content is not the arrays that are listed."""
    sizes = [array.n_bytes for array in listed.values()]
    if _may_be_packed(sum(sizes), len(content)):
        try:
            content = memoryview(_ZSTD.decompress(content, sum(sizes)))
        except OSError:
            return None
    if sum(sizes) != len(content):
        return None
    parts = np.split(np.frombuffer(content, np.uint8), np.cumsum(sizes, dtype=np.int64))
    return {name: array.read(part) for (name, array), part in zip(listed.items(), parts, strict=False)}


def _to_planes(nodes: Nodes) -> Bytes:
    """Which nodes are leaves, and then each byte of a node in turn: the splits' before the leaves'.

    Bytes that are alike then stand together, and compress a quarter better than whole nodes do.
    """
    planes = np.empty((1 + NODE.itemsize, len(nodes)), np.uint8)
    planes[0] = nodes["feature"] == LEAF
    ordered = nodes.view(WHOLE_NODE)[np.argsort(planes[0], kind="stable")]
    planes[1:] = ordered.view(np.uint8).reshape(-1, NODE.itemsize).T
    return planes.ravel()


def _from_planes(stored: Bytes) -> NDArray[np.void]:
    planes = stored.reshape(1 + NODE.itemsize, -1)
    nodes = np.empty(planes.shape[1], WHOLE_NODE)
    nodes[np.argsort(planes[0], kind="stable")] = planes[1:].T.copy().view(WHOLE_NODE).ravel()
    return nodes


def _may_be_packed(n_plain: int, n_packed: int) -> bool:
    return n_packed < n_plain <= min(MOST_RATIO * n_packed, MOST_UNPACKED)
