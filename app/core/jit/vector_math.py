"""Rounding, exp and log in forms that vectorise, good to the last few bits. Loops that call libm do not."""

import math

from .compiler import step
from .intrinsics import from_bits, multiply_add, to_bits

_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_ROUNDER = 1.5 * 2.0**52  # Adding it rounds to a whole number, which lands in the low bits.
_EXP_SERIES = tuple(1 / math.factorial(n) for n in range(13, -1, -1))
_ATANH_SERIES = tuple(2 / n for n in range(19, 0, -2))
_SQRT_HALF = to_bits(math.sqrt(0.5))
_ROUNDER_BITS = to_bits(_ROUNDER)


@step
def as_float(n: int) -> float:
    """A whole number within ±2⁵¹. Before AVX-512, the usual conversion does not vectorise."""
    return from_bits(n + _ROUNDER_BITS) - _ROUNDER


@step
def nearest(x: float) -> int:
    """The nearest whole number, likewise."""
    return to_bits(x + _ROUNDER) - _ROUNDER_BITS


@step
def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
    """An even number of coefficients, the highest first. Taking them in pairs halves the chain of waits."""
    total = multiply_add(coefficients[0], x, coefficients[1])
    for at in range(2, len(coefficients), 2):
        total = multiply_add(total, x * x, multiply_add(coefficients[at], x, coefficients[at + 1]))
    return total


@step
def exp(x: float) -> float:
    """e to the x, with x held to ±700 so that the result is finite and positive."""
    x = -700.0 if x < -700.0 else 700.0 if x > 700.0 else x
    twos = nearest(x * (1 / math.log(2.0)))
    rest = x - as_float(twos) * _LN2_HIGH - as_float(twos) * _LN2_LOW
    return _polynomial(_EXP_SERIES, rest) * from_bits((twos + 1023) << 52)


@step
def log(x: float) -> float:
    """The natural logarithm of a positive x."""
    exponent = (to_bits(x) - _SQRT_HALF) >> 52
    mantissa = from_bits(to_bits(x) - (exponent << 52))
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    return _polynomial(_ATANH_SERIES, ratio * ratio) * ratio + as_float(exponent) * math.log(2.0)
