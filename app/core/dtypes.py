"""The array types that the core passes around."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import DTypeLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Rows = NDArray[np.uint32]
Indices = NDArray[np.signedinteger]
Bytes = NDArray[np.uint8]
Flags = NDArray[np.bool_]
Records = NDArray[np.void]
HISTOGRAM_BIN = np.dtype([("sum_gradients", np.int64), ("sum_hessians", np.int64)], align=True)
Histogram = NDArray[np.void]  # Of HISTOGRAM_BIN.
Record = Any  # One element of a structured array.

# A matrix of either order, as one type, so that kernels are compiled once: cells, row step, column step.
Matrix = tuple[Floats, int, int]


def record(*ints: str, floats: str = "") -> np.dtype[np.void]:
    """A structured dtype of int64 fields and then float64 ones, from names that are separated by spaces."""
    fields = [(name, "i8") for name in " ".join(ints).split()] + [(name, "f8") for name in floats.split()]
    return np.dtype(fields, align=True)


def as_matrix(X: Floats) -> Matrix:
    """Nothing is copied for a matrix in either order, nor for a run of its rows."""
    if X.flags.c_contiguous and X.flags.aligned:
        cells, steps = X.ravel(), (X.shape[1], 1)
    elif X.strides[0] == X.itemsize and X.strides[1] > 0 and X.flags.aligned:
        steps = 1, X.strides[1] // X.itemsize
        cells = as_strided(X, (steps[1] * (X.shape[1] - 1) + len(X),), (X.itemsize,))
    else:
        return as_matrix(X.copy())
    cells.flags.writeable = False
    return cells, *steps


def aligned(shape: tuple[int, ...], dtype: DTypeLike, make: Callable[..., Bytes] = np.zeros) -> NDArray[Any]:
    """An array that starts on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = make(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


def starts_of(sizes: Iterable[int]) -> Ints:
    """Where runs of these sizes start when laid end to end, and where the last one stops."""
    return np.cumsum([0, *sizes], dtype=np.int64)


def rounded(values: Floats, bits: int) -> Floats:
    """To so many significant bits. The rest would be noise, which does not compress."""
    fractions, exponents = np.frexp(values)
    return np.asarray(np.ldexp(np.rint(fractions * 2.0**bits), exponents - bits))
