"""The array types that the core passes around."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Rows = NDArray[np.uint32]
Indices = NDArray[np.signedinteger]
Bytes = NDArray[np.uint8]
Flags = NDArray[np.bool_]
Records = NDArray[np.void]
PAIR = np.dtype([("gradient", np.int64), ("hessian", np.int64)], align=True)
Pairs = NDArray[np.void]
Record = Any  # One element of a structured array.

# A matrix of either order, as one type, so that kernels are compiled once: cells, row step, column step.
Matrix = tuple[Floats, int, int]


def as_matrix(X: Floats) -> Matrix:
    if not (X.flags.forc and X.flags.aligned):
        X = X.copy()
    cells = X.ravel(order="K")
    cells.flags.writeable = False
    return (cells, X.shape[1], 1) if X.flags.c_contiguous else (cells, 1, len(X))


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


def starts_of(sizes: Iterable[int]) -> Ints:
    """Where runs of these sizes start when laid end to end, and where the last one stops."""
    return np.cumsum([0, *sizes], dtype=np.int64)
