"""From a round's float gradients to the fixed-point pairs that histograms add up."""

from app.core.dtypes import Record
from app.core.machine.elementary import nearest
from app.core.machine.intrinsics import fetch_add, from_bits, tally, to_bits
from app.core.machine.jit import span, step
from app.core.trees.workspace import Workspace

_SUM_BITS = 50  # So that every sum is exact as a float too.


@step
def count_of(hessian: int, count_bits: int) -> int:
    """The number of rows in a pair."""
    return hessian & ((1 << count_bits) - 1)


@step
def measure_part(w: Workspace, part: int) -> None:
    output = w.now[0]["output"]
    gradient, curvature = w.batch.gradient[output], w.curvatures[output % len(w.curvatures)]
    size = weight = 0.0
    for i in span(w.part_starts[part], min(w.part_starts[part + 1], w.layout.n_train)):
        size = tally(size, abs(gradient[i]))
        weight = tally(weight, curvature[i] if len(curvature) else 1.0)
    w.leaf_sums[part, 0, 0], w.leaf_sums[part, 0, 1] = size, weight


@step
def _scale(total: float, bits: int, most: int) -> float:
    """The power of two, up to 2^most, that brings `total` just under 2^bits. Scaling by it loses nothing."""
    return from_bits((1023 + min(bits + 1022 - (to_bits(total) >> 52), most)) << 52)


@step
def choose_scales(w: Workspace) -> None:
    """After `measure_part`: use all the bits that a sum over every row leaves room for."""
    now, rules = w.now[0], w.rules[0]
    size = weight = 0.0
    for sums in w.leaf_sums:
        size, weight = size + sums[0, 0], weight + sums[0, 1]
    now["gradient_scale"] = by_gradient = _scale(size, _SUM_BITS, 900)
    now["hessian_scale"] = _scale(weight, min(_SUM_BITS, 61 - now["count_bits"]), 200)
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
def quantise_part(w: Workspace, part: int) -> None:
    """Fill in the part's pairs, and add those that were drawn to the counters."""
    now, pairs, drawn = w.now[0], w.pairs, w.drawn
    gradient, curvature = w.batch.gradient[now["output"]], w.curvatures[now["output"] % len(w.curvatures)]
    by_gradient, by_hessian, bits = now["gradient_scale"], now["hessian_scale"], now["count_bits"]
    total_g = total_h = 0
    for i in span(w.part_starts[part], min(w.part_starts[part + 1], w.layout.n_train)):
        g = nearest(gradient[i] * by_gradient)
        # Rounded up, so that no set of rows has a hessian of 0 to divide by.
        h = (nearest((curvature[i] if len(curvature) else 1.0) * by_hessian) + 1) << bits | 1
        pairs[i]["gradient"], pairs[i]["hessian"] = g, h
        total_g, total_h = total_g + (g if drawn[i] else 0), total_h + (h if drawn[i] else 0)
    fetch_add(w.counters, 0, total_g)
    fetch_add(w.counters, 1, total_h)
