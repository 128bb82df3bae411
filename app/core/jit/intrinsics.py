"""The few machine instructions that Numba does not offer.

Each is a plain Python function, which runs when the JIT is off, and the LLVM code that stands for it.
"""

import functools
import os
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable
from numpy.typing import NDArray

from ..dtypes import Histogram, Ints
from .compiler import F

_I32, _I64 = ir.IntType(32), ir.IntType(64)
_PAIR = ir.VectorType(_I64, 2)
_atomic = threading.Lock()


def compiled_as(emit: Callable[..., Any], returns: Any = types.none) -> Callable[[F], F]:
    """Make kernels run what `emit(builder, *arguments)` builds, from pointers, int64s, float64s and vectors.

    If `returns` is a function of the arguments' types, `emit` is also told the type of its `result`.
    """
    is_fixed = isinstance(returns, types.Type)

    def unwrap(context: Any, builder: Any, kind: Any, value: Any) -> Any:
        if isinstance(kind, types.Array):
            return context.make_array(kind)(context, builder, value).data
        return context.cast(builder, value, kind, types.int64) if isinstance(kind, types.Integer) else value

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = (unwrap(context, builder, *each) for each in zip(signature.args, values, strict=True))
        told = {} if is_fixed else {"result": context.get_value_type(signature.return_type)}
        result = emit(builder, *arguments, **told)
        return context.get_dummy_value() if returns is types.none else result

    def register(function: F) -> F:
        typer = functools.wraps(function)(lambda *kinds: returns if is_fixed else returns(*kinds))
        type_callable(function)(lambda _: typer)
        lower_builtin(function, types.VarArg(types.Any))(lower)
        return function

    return register


def call(builder: Any, name: str, returns: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _emit_add_pair(builder: Any, pairs: Any, index: Any, first: Any, second: Any) -> None:
    cell = builder.gep(builder.bitcast(pairs, _PAIR.as_pointer()), [index])
    pair = builder.insert_element(builder.insert_element(_PAIR(None), first, _I32(0)), second, _I32(1))
    builder.store(builder.add(builder.load(cell, align=8), pair), cell, align=8)


@compiled_as(_emit_add_pair)
def add_pair(pairs: Histogram | Ints, index: int, first: int, second: int) -> None:
    """Add to both int64 of the histogram cell at `index` with one 16-byte instruction."""
    pairs.view(np.int64).reshape(-1, 2)[index] += first, second


def _emit_pick(builder: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    result = builder.select(condition, chosen, otherwise)
    result.set_metadata("unpredictable", builder.module.add_metadata([]))
    return result


@compiled_as(_emit_pick, types.int64)
def pick(condition: bool, chosen: int, otherwise: int) -> int:
    """A conditional move, for a condition so unpredictable that it must not become a branch."""
    return chosen if condition else otherwise


def _emit_prefetch(builder: Any, array: Any, index: Any) -> None:
    address = builder.bitcast(builder.gep(array, [index]), cgutils.voidptr_t)
    call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _I32(0), _I32(3), _I32(1))


@compiled_as(_emit_prefetch)
def prefetch(array: NDArray[Any], index: int) -> None:
    """Start loading `array.flat[index]`, which need not exist, into the cache."""


@compiled_as(lambda b, cells, index, n: b.atomic_rmw("add", b.gep(cells, [index]), n, "seq_cst"), types.int64)
def fetch_add(cells: Ints, index: int, amount: int) -> int:
    """Add to a cell that threads share, and return what it held."""
    with _atomic:
        cells[index] += amount
        return int(cells[index]) - amount


@compiled_as(lambda b, cells, index, n: b.atomic_rmw("max", b.gep(cells, [index]), n, "seq_cst"), types.int64)
def fetch_max(cells: Ints, index: int, value: int) -> int:
    """Raise a cell that threads share to at least `value`, and return what it held."""
    with _atomic:
        before = int(cells[index])
        cells[index] = max(before, value)
        return before


@compiled_as(
    lambda b, cells, index: b.load_atomic(b.gep(cells, [index]), "seq_cst", 8, typ=_I64), types.int64
)
def read_shared(cells: Ints, index: int) -> int:
    """Read a cell that another thread writes, along with all that it wrote before."""
    return int(cells[index])


@compiled_as(lambda builder: call(builder, "sched_yield", _I32))
def yield_core() -> None:
    """Let another thread have this core."""
    os.sched_yield()


@compiled_as(ir.IRBuilder.lshr, types.int64)
def shift_down(n: int, bits: int) -> int:
    """n >> bits for an n that is not negative. AVX2 has only this kind of shift for 64-bit numbers."""
    return n >> bits


@compiled_as(lambda builder, word: builder.ctpop(word), types.int64)
def count_ones(word: np.uint64) -> int:
    return int(word).bit_count()


@compiled_as(lambda builder, word: builder.cttz(word, cgutils.false_bit), types.int64)
def trailing_zeros(word: np.uint64) -> int:
    return (int(word) & -int(word)).bit_length() - 1 if word else 64


@compiled_as(lambda builder, word: builder.and_(word, builder.sub(word, _I64(1))), types.uint64)
def without_lowest(word: np.uint64) -> np.uint64:
    """The word with its lowest 1 cleared."""
    return np.uint64(int(word) & int(word) - 1)


@compiled_as(lambda builder, value: builder.bitcast(value, _I64), types.int64)
def to_bits(value: float) -> int:
    """A float's bits. They order non-negative floats, and integer maxima vectorise."""
    return int(np.float64(value).view(np.int64))


@compiled_as(lambda builder, bits: builder.bitcast(bits, ir.DoubleType()), types.float64)
def from_bits(bits: int) -> float:
    return float(np.int64(bits).view(np.float64))


@compiled_as(lambda builder, total, term: builder.fadd(total, term, flags=["reassoc", "nsz"]), types.float64)
def reorderable_add(total: float, term: float) -> float:
    """total + term, in a sum that may be spread over vector lanes. The same range gives the same bits."""
    return total + term


@compiled_as(lambda builder, a, b: builder.fmul(a, b, flags=["reassoc", "nsz"]), types.float64)
def reorderable_multiply(product: float, factor: float) -> float:
    """The same for a product."""
    return product * factor


@compiled_as(lambda builder, a, b, c: call(builder, "llvm.fmuladd.f64", a.type, a, b, c), types.float64)
def multiply_add(a: float, b: float, c: float) -> float:
    return a * b + c
