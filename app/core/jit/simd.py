"""Short arrays that live in vector registers, for work that the compiler cannot vectorise by itself.

With the JIT off they are NumPy arrays. Lanes of integers take + - & | ^ << ==, a signed >> and an unsigned >,
with lanes or a number of their own type on the right. Lanes of floats can be added.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

from .compiler import CPU_FEATURES
from .intrinsics import call, compiled_as

Lanes = NDArray[Any]
WORD = 64  # Flags in a word.
CAN_LOOK_UP = "+avx512bw" in CPU_FEATURES
TABLE, LOOKED_UP = 64, 32  # The lanes that `look_up` takes.

_I16, _I32 = ir.IntType(16), ir.IntType(32)


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"{count} lanes of {dtype}")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        lane = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(lane, kind.count))


def _shuffle(builder: Any, first: Any, second: Any, places: Sequence[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_I32, len(places))(list(places)))


def _in_every_lane(builder: Any, value: Any, vector: Any) -> Any:
    if value.type == vector:
        return value
    first = builder.insert_element(vector(None), builder.trunc(value, vector.element), _I32(0))
    return _shuffle(builder, first, first, [0] * vector.count)


def _define(operation: Any, emit: Callable[..., Any], dtype: Any = None) -> None:
    def result(left: Any, right: Any) -> Any:
        return _LanesType(dtype or left.dtype, left.count) if isinstance(left, _LanesType) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, values[0], _in_every_lane(builder, values[1], values[0].type))

    type_callable(operation)(lambda _: result)
    lower_builtin(operation, _LanesType, types.Any)(lower)


_define(operator.add, lambda b, x, y: b.fadd(x, y) if x.type.element == ir.DoubleType() else b.add(x, y))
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
    return _LanesType(array.dtype, count.literal_value) if isinstance(count, types.Literal) else None


@compiled_as(lambda b, array, start, _, result: b.load(_address(b, array, start, result), align=1), _loaded)
def load(array: NDArray[Any], start: int, count: int) -> Lanes:
    """A constant `count` of items, from `array.flat[start]` on."""
    return array.flat[start : int(start) + count]


@compiled_as(lambda b, array, start, lanes: b.store(lanes, _address(b, array, start, lanes.type), align=1))
def store(array: NDArray[Any], start: int, lanes: Lanes) -> None:
    array.flat[start : int(start) + len(lanes)] = lanes


def _emit_join(builder: Any, *numbers: Any, result: Any) -> Any:
    lanes = result(None)
    for place, number in enumerate(numbers):
        lanes = builder.insert_element(lanes, number, _I32(place))
    return lanes


@compiled_as(_emit_join, lambda a, b, c, d: _LanesType(a, 4))
def join(a: float, b: float, c: float, d: float) -> Lanes:
    """Scattered numbers as lanes. One store then does for four, and beats the processor's own gather."""
    return np.array([a, b, c, d])


def _emit_interleave(builder: Any, first: Any, second: Any, result: Any) -> Any:
    order = [lane + side for lane in range(first.type.count) for side in (0, first.type.count)]
    return builder.bitcast(_shuffle(builder, first, second, order), result)


@compiled_as(_emit_interleave, lambda first, _: _LanesType(first.dtype, 2 * first.count))
def interleave(first: Lanes, second: Lanes) -> Lanes:
    """Each lane of the first, followed by the same lane of the second."""
    return np.column_stack([first, second]).ravel()


@compiled_as(
    lambda b, flags, x, y, result: b.select(flags, _in_every_lane(b, x, result), y), lambda _, x, y: y
)
def where(flags: Lanes, chosen: Lanes | np.unsignedinteger, otherwise: Lanes) -> Lanes:
    return np.where(flags, chosen, otherwise)


@compiled_as(lambda builder, flags: builder.bitcast(flags, ir.IntType(WORD)), types.uint64)
def pack(flags: Lanes) -> np.uint64:
    """WORD flags as the bits of a number, the first one lowest."""
    return np.uint64(np.packbits(flags, bitorder="little").view("<u8")[0])


def _emit_look_up(builder: Any, table: Any, places: Any, result: Any) -> Any:
    """One instruction picks 32 pieces of 16 bits out of 64. So look up each quarter of the floats."""
    pieces, quarters = builder.bitcast(table, ir.VectorType(_I16, 4 * TABLE)), []
    places = builder.zext(places, ir.VectorType(_I16, LOOKED_UP))
    for quarter in range(4):
        low, high = (_shuffle(builder, pieces, pieces, range(at + quarter, at + 128, 4)) for at in (0, 128))
        quarters.append(call(builder, "llvm.x86.avx512.vpermi2var.hi.512", low.type, low, places, high))

    halves = ir.VectorType(_I32, LOOKED_UP)
    low, high = (_emit_interleave(builder, quarters[at], quarters[at + 1], halves) for at in (0, 2))
    return _emit_interleave(builder, low, high, result)


@compiled_as(_emit_look_up, lambda table, places: _LanesType(table.dtype, LOOKED_UP))
def look_up(table: Lanes, places: Lanes) -> Lanes:
    """Of TABLE float64s, those at LOOKED_UP uint8 places. Only for a machine that CAN_LOOK_UP."""
    return table[places]
