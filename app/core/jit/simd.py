"""SIMD vectors: short arrays held in registers, for work that the compiler cannot vectorise by itself.

With the JIT off they are NumPy arrays. Integer vectors take + - & | ^ << ==, a signed >> and an unsigned >,
with a vector or a number of their own type on the right. Float vectors take + and *.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

from .cache import CPU_FEATURES
from .intrinsics import call, compiled_as

Vector = NDArray[Any]
WORD = 64  # Flags in a word.
CAN_LOOK_UP = "+avx512f" in CPU_FEATURES
TABLE_SIZE, LOOKUP_WIDTH = 64, 16  # The lengths of the vectors that `look_up` takes.

_I32 = ir.IntType(32)


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"vector of {count} {dtype}")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        lane = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(lane, kind.count))


def _shuffle(builder: Any, first: Any, second: Any, indices: Sequence[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_I32, len(indices))(list(indices)))


def _broadcast(builder: Any, value: Any, vector: Any) -> Any:
    if value.type == vector:
        return value
    first = builder.insert_element(vector(None), builder.trunc(value, vector.element), _I32(0))
    return _shuffle(builder, first, first, [0] * vector.count)


def _define(operation: Any, emit: Callable[..., Any], dtype: Any = None) -> None:
    def result(left: Any, right: Any) -> Any:
        return _VectorType(dtype or left.dtype, left.count) if isinstance(left, _VectorType) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, values[0], _broadcast(builder, values[1], values[0].type))

    type_callable(operation)(lambda _: result)
    lower_builtin(operation, _VectorType, types.Any)(lower)


_define(operator.add, lambda b, x, y: b.fadd(x, y) if x.type.element == ir.DoubleType() else b.add(x, y))
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.sub, ir.IRBuilder.sub)
_define(operator.and_, ir.IRBuilder.and_)
_define(operator.or_, ir.IRBuilder.or_)
_define(operator.xor, ir.IRBuilder.xor)
_define(operator.lshift, ir.IRBuilder.shl)
_define(operator.rshift, ir.IRBuilder.ashr)
_define(operator.eq, lambda builder, a, b: builder.icmp_unsigned("==", a, b), types.boolean)
_define(operator.gt, lambda builder, a, b: builder.icmp_unsigned(">", a, b), types.boolean)


def _address(builder: Any, array: Any, start: Any, vector: Any) -> Any:
    return builder.bitcast(builder.gep(array, [start]), vector.as_pointer())


def _loaded(array: Any, start: Any, count: Any) -> Any:
    return _VectorType(array.dtype, count.literal_value) if isinstance(count, types.Literal) else None


@compiled_as(lambda b, array, start, _, result: b.load(_address(b, array, start, result), align=1), _loaded)
def load(array: NDArray[Any], start: int, count: int) -> Vector:
    """A constant `count` of items, from `array.flat[start]` on."""
    return array.flat[start : int(start) + count]


@compiled_as(lambda b, array, start, vector: b.store(vector, _address(b, array, start, vector.type), align=1))
def store(array: NDArray[Any], start: int, vector: Vector) -> None:
    array.flat[start : int(start) + len(vector)] = vector


def _emit_join(builder: Any, *numbers: Any, result: Any) -> Any:
    vector = result(None)
    for place, number in enumerate(numbers):
        vector = builder.insert_element(vector, number, _I32(place))
    return vector


@compiled_as(_emit_join, lambda a, b, c, d: _VectorType(a, 4))
def join(a: float, b: float, c: float, d: float) -> Vector:
    """Four numbers as a vector. They then take one store, which beats the processor's own gather."""
    return np.array([a, b, c, d])


def _emit_interleave(builder: Any, first: Any, second: Any, result: Any) -> Any:
    order = [lane + side for lane in range(first.type.count) for side in (0, first.type.count)]
    return builder.bitcast(_shuffle(builder, first, second, order), result)


@compiled_as(_emit_interleave, lambda first, _: _VectorType(first.dtype, 2 * first.count))
def interleave(first: Vector, second: Vector) -> Vector:
    """Each lane of the first, followed by the same lane of the second."""
    return np.column_stack([first, second]).ravel()


def _emit_running_pairs(builder: Any, pairs: Any, result: Any) -> Any:
    for shift in (2, 4):
        lanes = [8] * shift + list(range(8 - shift))
        pairs = builder.add(pairs, _shuffle(builder, pairs, result(None), lanes))
    return pairs


@compiled_as(_emit_running_pairs, lambda pairs: pairs)
def running_pairs(pairs: Vector) -> Vector:
    """The running sums of four pairs of integers."""
    return pairs.reshape(4, 2).cumsum(axis=0).ravel()


@compiled_as(lambda b, pairs, result: _shuffle(b, pairs, pairs, [6, 7] * 4), lambda pairs: pairs)
def last_pair(pairs: Vector) -> Vector:
    """The last of four pairs, four times."""
    return np.tile(pairs[6:], 4)


@compiled_as(lambda b, flags, x, y, result: b.select(flags, _broadcast(b, x, result), y), lambda _, x, y: y)
def where(flags: Vector, chosen: Vector | np.unsignedinteger, otherwise: Vector) -> Vector:
    return np.where(flags, chosen, otherwise)


@compiled_as(lambda builder, flags: builder.bitcast(flags, ir.IntType(WORD)), types.uint64)
def pack(flags: Vector) -> np.uint64:
    """WORD flags as the bits of a number, the first one lowest."""
    return np.uint64(np.packbits(flags, bitorder="little").view("<u8")[0])


def _emit_look_up(builder: Any, table: Any, indices: Any, result: Any) -> Any:
    """One instruction picks 16 pieces of 32 bits out of 32. So look up each half of the floats."""
    pieces = builder.bitcast(table, ir.VectorType(_I32, 2 * table.type.count))
    indices = builder.zext(indices, ir.VectorType(_I32, LOOKUP_WIDTH))

    def among_32(first: int) -> Any:
        low, high = (_shuffle(builder, pieces, pieces, range(at, at + 32, 2)) for at in (first, first + 32))
        return call(builder, "llvm.x86.avx512.vpermi2var.d.512", low.type, low, indices, high)

    halves = [among_32(half) for half in (0, 1)]
    if table.type.count == TABLE_SIZE:
        is_late = builder.icmp_unsigned(">", indices, indices.type([31] * LOOKUP_WIDTH))
        halves = [builder.select(is_late, among_32(64 + half), halves[half]) for half in (0, 1)]
    return _emit_interleave(builder, halves[0], halves[1], result)


@compiled_as(_emit_look_up, lambda table, indices: _VectorType(table.dtype, LOOKUP_WIDTH))
def look_up(table: Vector, indices: Vector) -> Vector:
    """For TABLE_SIZE float64s, or half that, and LOOKUP_WIDTH uint8s. Only if CAN_LOOK_UP."""
    return table[indices]
