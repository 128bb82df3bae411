"""From a round's float gradients to the fixed-point pairs that histograms add up.

A row's *pair* is two int64: its gradient, and its hessian shifted above a count of 1. Integer sums are
exact, so subtracting histograms never drifts, and any division of the work among threads gives the same
bits. Long pairs are not stored: making one costs little beside the histogram's stores.

On a large table, pairs start out *short*: 15 bits each, measured from the largest. One is kept in four bytes,
a run of them sums in one word, and a histogram of such words is half the size. As soon as they blur something
that a tree needs, that tree is grown again with long pairs, and so are its output's later ones.
"""

from typing import NamedTuple

import numpy as np

from ..dtypes import Floats, Record
from ..jit.compiler import span, step
from ..jit.intrinsics import fetch_add, from_bits, prefetch, shift_down, tally, to_bits
from ..jit.simd import Lanes, join, store
from ..jit.vector_math import nearest
from .workspace import Workspace

_SUM_BITS = 50  # So that every sum is exact as a float too.
_SHORT_BITS = 15
_HEADROOM = 1 + 2**-_SHORT_BITS  # Or the steepest gradient could round up to one more bit.
RUN_BITS = 11  # A word sums fewer than 2 to this power rows.
_LOW_BITS = _SHORT_BITS + 2 * RUN_BITS  # In a word, the hessian and the count lie under the gradient.
_FAINT_SHARE = 1 / 256  # Of the rows. More with a hessian of one unit would mislead the limits on a leaf.
_BLUR = 1024  # Squared units. Rounding alone gives a split's gain a few, and real differences millions.


class PairMaker(NamedTuple):
    gradient: Floats
    curvature: Floats  # Empty for all 1.
    gradient_scale: float
    hessian_scale: float
    count_bits: int


@step
def pair_of(maker: PairMaker, row: int | np.uint32) -> tuple[int, int]:
    curvature = maker.curvature[row] if len(maker.curvature) else 1.0
    # Rounded up, so that no set of rows has a hessian of 0 to divide by.
    hessian = max(1, nearest(curvature * maker.hessian_scale + 0.5))
    return nearest(maker.gradient[row] * maker.gradient_scale), hessian << (maker.count_bits & 63) | 1


@step
def word_of(kept: int) -> int:
    """A kept short pair in one word."""
    return (kept >> 16 << _LOW_BITS) + ((kept & 0xFFFF) << RUN_BITS) + 1


@step
def pairs_in(words: Lanes, count_bits: int) -> tuple[Lanes, Lanes]:
    hessians, counts = (words & 2**_LOW_BITS - 1) >> RUN_BITS, words & 2**RUN_BITS - 1
    return words >> _LOW_BITS, hessians << (count_bits & 63) | counts


@step
def prefetch_pair(maker: PairMaker, row: int) -> None:
    prefetch(maker.gradient, row)
    if len(maker.curvature):
        prefetch(maker.curvature, row)


@step
def pair_maker(w: Workspace) -> PairMaker:
    now = w.now[0]
    return PairMaker(
        w.batch.gradient[now["output"]],
        w.curvatures[now["output"] % len(w.curvatures)],
        now["gradient_scale"],
        now["hessian_scale"],
        now["count_bits"],
    )


@step
def count_of(hessian: int, count_bits: int) -> int:
    """The number of rows in a pair."""
    return hessian & ((1 << count_bits) - 1)


@step
def measure_part(w: Workspace, part: int) -> None:
    gradient, curvature = pair_maker(w)[:2]
    size = weight = 0.0
    steepest = heaviest = 0
    for i in span(w.part_starts[part], min(w.part_starts[part + 1], w.layout.n_train)):
        g, h = abs(gradient[i]), curvature[i] if len(curvature) else 1.0
        size, weight = tally(size, g), tally(weight, h)
        steepest, heaviest = max(steepest, to_bits(g)), max(heaviest, to_bits(h))
    store(w.leaf_sums[part], 0, join(size, weight, from_bits(steepest), from_bits(heaviest)))


@step
def _scale(total: float, bits: int, most: int) -> float:
    """The power of two, up to 2^most, that brings `total` just under 2^bits. Scaling by it loses nothing."""
    return from_bits((1023 + min(bits + 1022 - (to_bits(total) >> 52), most)) << 52)


@step
def choose_scales(w: Workspace) -> None:
    """After `measure_part`: use all the bits that a sum over every row leaves room for, or short ones."""
    now, rules = w.now[0], w.rules[0]
    size = weight = steepest = heaviest = 0.0
    for sums in w.leaf_sums:
        size, weight = size + sums[0, 0], weight + sums[0, 1]
        steepest, heaviest = max(steepest, sums[0, 2]), max(heaviest, sums[0, 3])
    by_gradient = _scale(size, _SUM_BITS, 900)
    by_curvature = _scale(weight, min(_SUM_BITS, 61 - now["count_bits"]), 200)
    if now["short"]:
        by_gradient = min(by_gradient, _scale(steepest * _HEADROOM, _SHORT_BITS, 900))
        by_curvature = min(by_curvature, _scale(heaviest, _SHORT_BITS, 200))
    now["gradient_scale"], now["hessian_scale"] = by_gradient, by_curvature
    by_hessian = now["hessian_scale"] / (rules["damping"] if rules["newton"] else 1.0)
    now["min_hessian"], now["l2"] = rules["min_hessian"] * by_hessian, rules["l2"] * by_hessian
    now["l1"] = rules["l1"] * by_gradient
    now["min_gain"] = rules["min_gain"] * by_gradient / by_hessian * by_gradient


@step
def real_gain(gain: float, now: Record) -> float:
    """A gain in units of `gain_unit` squared, which keeps it within float32 for targets of any size."""
    unit = now["gradient_scale"] * now["gain_unit"]
    real: float = min(gain * now["hessian_scale"] / unit / unit, 1e30)
    return real


@step
def total_part(w: Workspace, part: int) -> None:
    """Add to the counters the pairs of the part's drawn rows, and its faint hessians. Keep short pairs."""
    maker, drawn, kept, short = pair_maker(w), w.drawn, w.short_pairs, w.now[0]["short"]
    total_g = total_h = n_faint = 0
    for i in span(w.part_starts[part], min(w.part_starts[part + 1], w.layout.n_train)):
        g, h = pair_of(maker, i)
        total_g, total_h = total_g + (g if drawn[i] else 0), total_h + (h if drawn[i] else 0)
        if short:
            kept[i] = g << 16 | shift_down(h, maker.count_bits)
        n_faint += h < 2 << maker.count_bits
    fetch_add(w.counters, 0, total_g)
    fetch_add(w.counters, 1, total_h)
    fetch_add(w.counters, 2, n_faint)


@step
def check_hessians(w: Workspace) -> None:
    """After `total_part`."""
    w.now[0]["blurred"] |= w.counters[2] > _FAINT_SHARE * w.layout.n_train


@step
def check_gain(w: Workspace, branch: Record, gain: float) -> None:
    """Note if rounding could have chosen the split that a branch is about to take."""
    bits = w.now[0]["count_bits"]
    w.now[0]["blurred"] |= gain * (branch["hessian"] >> bits) < _BLUR * count_of(branch["hessian"], bits)
