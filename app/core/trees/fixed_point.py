"""Quantizing gradients and hessians to the fixed-point integers that histograms add up.

A row becomes two int64: its gradient, and its hessian shifted above a count of 1. So every sum of hessians
also holds its number of rows, in the low `count_bits`. Integer sums are exact: subtracting histograms never
drifts, and any division of the work among threads gives the same bits. These values are not stored, as
computing them costs little beside the histogram's stores.

A large table starts in *low precision*, with 15 bits for each value. A row is then stored in four bytes, a
run of rows sums in one word, and a histogram of such words is half the size. If rounding could have changed a
tree, that tree is grown again in full precision, and so are the later trees of its output.
"""

from typing import NamedTuple

import numpy as np

from ..dtypes import Floats, Record
from ..jit.compiler import span, step
from ..jit.intrinsics import fetch_add, from_bits, prefetch, reorderable_add, shift_down, to_bits
from ..jit.simd import Vector, join, store
from ..jit.vector_math import nearest
from .workspace import GRADIENT, HESSIAN, N_TINY_HESSIANS, Workspace

_SUM_BITS = 50  # So that every sum is exact as a float too.
_LOW_PRECISION_BITS = 15
_HEADROOM = 1 + 2**-_LOW_PRECISION_BITS  # Or the steepest gradient could round up to one more bit.
RUN_BITS = 11  # A word sums fewer than 2 to this power rows.
_GRADIENT_SHIFT = _LOW_PRECISION_BITS + 2 * RUN_BITS  # In a word, the hessian and the count lie below.
_MAX_TINY_SHARE = 1 / 256  # With more rows whose hessian is one unit, the limits on a leaf would be misled.
_ROUNDING_GAIN = 1024  # In squared units. Rounding alone gives a gain of a few, and real signal millions.


class Quantizer(NamedTuple):
    """What `quantize` reads: one output's gradients and hessians (rows,), and their scale factors."""

    gradients: Floats
    hessians: Floats  # Empty for all 1.
    gradient_scale: float
    hessian_scale: float
    count_bits: int


@step
def quantize(quantizer: Quantizer, row: int | np.uint32) -> tuple[int, int]:
    """A row's fixed-point gradient, and its fixed-point hessian with a count of 1."""
    real = quantizer.hessians[row] if len(quantizer.hessians) else 1.0
    # Rounded up, so that no set of rows has a hessian of 0 to divide by.
    hessian = max(1, nearest(real * quantizer.hessian_scale + 0.5))
    gradient = nearest(quantizer.gradients[row] * quantizer.gradient_scale)
    return gradient, hessian << (quantizer.count_bits & 63) | 1


@step
def to_word(packed: int) -> int:
    """Spread a row of `Gradients.packed` over one int64, so that each field has room for a run's sum."""
    return (packed >> 16 << _GRADIENT_SHIFT) + ((packed & 0xFFFF) << RUN_BITS) + 1


@step
def from_words(words: Vector, count_bits: int) -> tuple[Vector, Vector]:
    """Unpack sums of `to_word` into sums of gradients, and of hessians with their counts."""
    hessians, counts = (words & 2**_GRADIENT_SHIFT - 1) >> RUN_BITS, words & 2**RUN_BITS - 1
    return words >> _GRADIENT_SHIFT, hessians << (count_bits & 63) | counts


@step
def prefetch_row(quantizer: Quantizer, row: int) -> None:
    prefetch(quantizer.gradients, row)
    if len(quantizer.hessians):
        prefetch(quantizer.hessians, row)


@step
def quantizer_of(ws: Workspace) -> Quantizer:
    state = ws.state[0]
    return Quantizer(
        ws.batch.gradient[state["output"]],
        ws.gradients.split_hessians[state["output"] % len(ws.gradients.split_hessians)],
        state["gradient_scale"],
        state["hessian_scale"],
        state["count_bits"],
    )


@step
def count_of(hessian: int, count_bits: int) -> int:
    """The number of rows in a sum of fixed-point hessians."""
    return hessian & ((1 << count_bits) - 1)


@step
def measure_part(ws: Workspace, part: int) -> None:
    """Write the sums and maxima of a part's absolute gradients and hessians to `magnitudes[part]`."""
    gradient, hessians = quantizer_of(ws)[:2]
    sum_g = sum_h = 0.0
    max_g = max_h = 0
    for i in span(ws.part_starts[part], min(ws.part_starts[part + 1], ws.layout.n_train)):
        g, h = abs(gradient[i]), hessians[i] if len(hessians) else 1.0
        sum_g, sum_h = reorderable_add(sum_g, g), reorderable_add(sum_h, h)
        max_g, max_h = max(max_g, to_bits(g)), max(max_h, to_bits(h))
    store(ws.gradients.magnitudes, 4 * part, join(sum_g, sum_h, from_bits(max_g), from_bits(max_h)))


@step
def _scale_factor(total: float, bits: int, most: int) -> float:
    """The power of two, up to 2^most, that brings `total` just under 2^bits. Scaling by it loses nothing."""
    return from_bits((1023 + min(bits + 1022 - (to_bits(total) >> 52), most)) << 52)


@step
def choose_scale_factors(ws: Workspace) -> None:
    """Read `magnitudes`, and write to `state` the largest safe scale factors and the scaled penalties."""
    state, params = ws.state[0], ws.params[0]
    sum_g = sum_h = max_g = max_h = 0.0
    for part in ws.gradients.magnitudes:
        part_sum_g, part_sum_h, part_max_g, part_max_h = part
        sum_g, sum_h = sum_g + part_sum_g, sum_h + part_sum_h
        max_g, max_h = max(max_g, part_max_g), max(max_h, part_max_h)
    by_gradient = _scale_factor(sum_g, _SUM_BITS, 900)
    by_split_hessian = _scale_factor(sum_h, min(_SUM_BITS, 61 - state["count_bits"]), 200)
    if state["low_precision"]:
        by_gradient = min(by_gradient, _scale_factor(max_g * _HEADROOM, _LOW_PRECISION_BITS, 900))
        by_split_hessian = min(by_split_hessian, _scale_factor(max_h, _LOW_PRECISION_BITS, 200))
    state["gradient_scale"], state["hessian_scale"] = by_gradient, by_split_hessian
    by_hessian = state["hessian_scale"] / (params["damping"] if params["newton"] else 1.0)
    state["min_hessian"], state["l2"] = params["min_hessian"] * by_hessian, params["l2"] * by_hessian
    state["category_l2"], state["l1"] = params["category_l2"] * by_hessian, params["l1"] * by_gradient
    state["min_gain"] = params["min_gain"] * by_gradient / by_hessian * by_gradient


@step
def real_gain(gain: float, state: Record) -> float:
    """A gain in units of `gain_unit` squared, which keeps it within float32 for targets of any size."""
    unit = state["gradient_scale"] * state["gain_unit"]
    real: float = min(gain * state["hessian_scale"] / unit / unit, 1e30)
    return real


@step
def quantize_part(ws: Workspace, part: int) -> None:
    """Add a part's sampled rows to `gradients.totals`. In low precision, also fill `gradients.packed`."""
    quantizer, in_sample, packed = quantizer_of(ws), ws.partition.in_sample, ws.gradients.packed
    low_precision = ws.state[0]["low_precision"]
    total_g = total_h = n_tiny = 0
    for i in span(ws.part_starts[part], min(ws.part_starts[part + 1], ws.layout.n_train)):
        g, h = quantize(quantizer, i)
        total_g, total_h = total_g + (g if in_sample[i] else 0), total_h + (h if in_sample[i] else 0)
        if low_precision:
            packed[i] = g << 16 | shift_down(h, quantizer.count_bits)
        n_tiny += h < 2 << quantizer.count_bits
    fetch_add(ws.gradients.totals, GRADIENT, total_g)
    fetch_add(ws.gradients.totals, HESSIAN, total_h)
    fetch_add(ws.gradients.totals, N_TINY_HESSIANS, n_tiny)


@step
def check_hessians(ws: Workspace) -> None:
    """Set `too_coarse` if `quantize_part` counted too many hessians that round to a single unit."""
    ws.state[0]["too_coarse"] |= ws.gradients.totals[N_TINY_HESSIANS] > _MAX_TINY_SHARE * ws.layout.n_train


@step
def check_gain(state: Record, node: Record, gain: float) -> None:
    """Set `too_coarse` if the gain of a node's split is so small that rounding could have chosen it."""
    hessian, bits = node["sum_hessians"], state["count_bits"]
    state["too_coarse"] |= gain * (hessian >> bits) < _ROUNDING_GAIN * count_of(hessian, bits)
