"""Sets of a block's rows, with one bit for each row, and the bit planes of a byte for each row.

In a set, bit b of byte i stands for row b × SET_BYTES + i. Plane b of some bytes is the set of the rows whose
byte has bit b. So a block's bytes and their eight planes take the same memory.
"""

import numpy as np

from ..dtypes import Bytes
from ..features.bin_mapper import BLOCK
from ..jit.compiler import step
from ..jit.simd import Vector, load, store

SET_ROWS = 2 * BLOCK  # Rows that are predicted together. With fewer, each split waits for the last.
SET_BYTES = SET_ROWS // 8


@step
def load_set(sets: Bytes, index: int) -> Vector:
    return load(sets, int(index) * SET_BYTES, SET_BYTES)


@step
def store_set(sets: Bytes, index: int, rows: Vector) -> None:
    store(sets, index * SET_BYTES, rows)


@step
def no_rows(sets: Bytes) -> Vector:
    return load_set(sets, 0) & np.uint8(0)


@step
def transpose(sets: Bytes, first: int) -> None:
    """Turn the eight sets from `first` on from a byte for each row into their planes, or back."""
    for distance, low_bits in ((1, 0b01010101), (2, 0b00110011), (4, 0b00001111)):
        for pair in range(4):  # A fixed count unrolls.
            at = first + pair + (pair & -distance)
            a, b = load_set(sets, at), load_set(sets, at + distance)
            differ = (a >> np.uint8(distance) ^ b) & np.uint8(low_bits)
            store_set(sets, at, a ^ differ << np.uint8(distance))
            store_set(sets, at + distance, b ^ differ)
