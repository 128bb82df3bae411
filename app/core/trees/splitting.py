"""The best split of one feature, from its running sums.

With gradient sum G and hessian sum H, a leaf's score is G² / (H + λ), and a split's gain is its
children's scores less its parent's. Gains here are in the units of the fixed-point pairs.
"""

from typing import NamedTuple

import numpy as np

from ..dtypes import Floats, Ints, Pairs, Record
from ..jit.compiler import span, step
from ..jit.intrinsics import accumulate_pairs, from_bits, multiply_add, pick, shift_down, to_bits
from ..jit.vector_math import as_float
from .fixed_point import count_of
from .sampling import draw
from .workspace import BY_SET

INVALID = -1.0
ALL_BINS = 2**32 - 1
_PLACE = 2**17 - 1  # A gain's lowest bits give way to its place, so one maximum finds both.
_FEW_PLACES = 16  # Judging them is as quick as ruling them out.
_SLACK = 1e4  # Squared units. With a thousandth off the bar, it covers an error of 3 units.


class Judge(NamedTuple):
    """What is needed to judge the splits of one branch on one feature."""

    gradient: int
    hessian: int
    count_bits: int
    min_leaf: int
    direction: float
    l1: float
    l2: float
    min_hessian: float
    score: float
    least_gain: float


@step
def shrink(gradient: float, l1: float) -> float:
    return gradient - (l1 if gradient > l1 else -l1 if gradient < -l1 else gradient) if l1 else gradient


@step
def judge_of(branch: Record, direction: int, rules: Record, now: Record) -> Judge:
    gradient, hessian, bits = branch["gradient"], branch["hessian"], now["count_bits"]
    score = shrink(float(gradient), now["l1"]) ** 2 / (float(hessian >> bits) + now["l2"])
    # A gain of 0, give or take rounding, is allowed: XOR's first split has no more.
    least = now["min_gain"] if now["min_gain"] > 0 else -1e-12 * score
    return Judge(
        gradient,
        hessian,
        bits,
        rules["min_leaf"],
        float(direction),
        now["l1"],
        now["l2"],
        now["min_hessian"],
        score,
        least,
    )


@step
def gain_of(j: Judge, gradient: int, hessian: int) -> float:
    """The gain of sending this pair left, or INVALID. Row counts are left to the caller."""
    left_g, left_h = as_float(gradient), as_float(shift_down(hessian, j.count_bits))
    right_g, right_h = float(j.gradient) - left_g, float(j.hessian >> j.count_bits) - left_h
    valid = (left_h >= j.min_hessian) & (right_h >= j.min_hessian)
    left_g, right_g = shrink(left_g, j.l1), shrink(right_g, j.l1)
    left_h, right_h = left_h + j.l2, right_h + j.l2
    left, right = left_g * right_h, right_g * left_h  # The leaves' steps, negated, over one denominator.
    gain = (left_g * left + right_g * right) / (left_h * right_h) - j.score
    valid &= (gain >= j.least_gain) & (j.direction * (left - right) >= 0)
    return (gain if gain > 0 else 0.0) if valid else INVALID


@step
def _count(j: Judge, hessian: int) -> int:
    return count_of(hessian, j.count_bits)


@step
def has_room(j: Judge, hessian: int) -> bool:
    """Whether sending this pair left gives both sides enough rows."""
    return j.min_leaf <= _count(j, hessian) <= _count(j, j.hessian) - j.min_leaf


@step
def _first_with(j: Judge, sums: Pairs, count: int) -> int:
    """The first place past 0 whose running count is at least `count`, or len(sums)."""
    at, size = 0, len(sums)
    while size > 1:
        at = pick(_count(j, sums[np.uint64(at + (size >> 1))]["hessian"]) < count, at + (size >> 1), at)
        size -= size >> 1
    return at + 1


@step
def _roomy_places(j: Judge, sums: Pairs, less_h: int) -> tuple[int, int]:
    """The run of places where both sides have enough rows, when the left side lacks the pair `less`."""
    less = _count(j, less_h)
    return _first_with(j, sums, j.min_leaf + less), _first_with(
        j, sums, _count(j, j.hessian) - j.min_leaf + less + 1
    )


@step
def _may_reach(j: Judge, sums: Pairs, less_g: int, less_h: int, gain: float) -> bool:
    """A quick test, without division, that rules out most features. Every rounding errs towards yes.

    With λ added to each side's H, and their sum T, the two scores come to G²/T + (Gₗ - Hₗ G/T)² T / (Hₗ Hᵣ).
    """
    l2 = int(min(j.l2, 2.0**49))
    total, offset = float((j.hessian >> j.count_bits) + 2 * l2), l2 - (less_h >> j.count_bits)
    slope = j.gradient / total
    bar = 0.999 * ((gain + j.score) * (1 - 1e-9) - j.gradient * slope) / total
    reached = 0
    for i in span(0, len(sums)):
        left_h = as_float(shift_down(sums[i]["hessian"], j.count_bits) + offset)
        excess = multiply_add(-slope, left_h, as_float(sums[i]["gradient"] - less_g))
        reached |= ~to_bits(multiply_add(excess, excess, multiply_add(bar * left_h, left_h - total, _SLACK)))
    return reached < 0


@step
def _best_place(
    j: Judge, sums: Pairs, less_g: int, less_h: int, seed: int, rival: float
) -> tuple[float, int]:
    """The best gain and its place, the lowest among equals. It may be INVALID if it is below `rival`.

    With a seed, only one place is tried.
    """
    start, stop = _roomy_places(j, sums, less_h)
    if seed and start < stop:
        start += draw(seed, stop - start)
        stop = start + 1
    if stop - start > _FEW_PLACES and not _may_reach(j, sums[start:stop], less_g, less_h, rival):
        return INVALID, 0
    best, rank = -1, _PLACE - start
    for i in span(start, stop):
        best = max(
            best,
            to_bits(gain_of(j, sums[i]["gradient"] - less_g, sums[i]["hessian"] - less_h)) & ~_PLACE | rank,
        )
        rank -= 1
    return (from_bits(best & ~_PLACE), _PLACE - (best & _PLACE)) if best >= 0 else (INVALID, 0)


@step
def beats(gain: float, feature: int, best: Record) -> bool:
    return bool(gain > best["gain"] or (gain == best["gain"] and feature < best["feature"]))


@step
def try_cuts(j: Judge, feature: int, sums: Pairs, bins: Ints, seed: int, best: Record) -> None:
    """Improve `best` by a threshold, with missing values tried on the right and then on the left."""
    has_missing = sums[0]["hessian"] != 0
    for missing_left in range(1 + has_missing):
        less_g, less_h = (0, 0) if missing_left else (sums[0]["gradient"], sums[0]["hessian"])
        gain, place = _best_place(j, sums, less_g, less_h, seed, best["gain"])
        if gain >= 0 and beats(gain, feature, best):
            above = _first_with(j, sums, _count(j, sums[place]["hessian"]) + 1)
            best["gain"], best["feature"], best["cut"] = gain, feature, bins[place]
            best["above"] = bins[above] if above < len(sums) else 0
            best["left_bins"], best["free_bins"] = missing_left, 0 if has_missing else 1
            best["gradient"], best["hessian"] = (
                sums[place]["gradient"] - less_g,
                sums[place]["hessian"] - less_h,
            )


@step
def try_sets(
    j: Judge, feature: int, sums: Pairs, bins: Ints, seed: int, best: Record, ordered: Pairs, order: Ints
) -> None:
    """Improve `best` by a set of levels. Ordered by their steps, the best set is a prefix (Fisher, 1958)."""
    if _gain_of_parting_all(j, sums) < best["gain"]:  # Mostly so, and far quicker than sorting.
        return
    count, seen = 0, 0
    for place in range(len(sums)):
        gradient, hessian = pair_at(sums, place)
        if hessian:
            count, seen, at = count + 1, seen | 1 << bins[place], count + 1
            while at > 1 and _slope(j, ordered[at - 1]["gradient"], ordered[at - 1]["hessian"]) > _slope(
                j, gradient, hessian
            ):
                ordered[at]["gradient"], ordered[at]["hessian"], order[at] = (
                    ordered[at - 1]["gradient"],
                    ordered[at - 1]["hessian"],
                    order[at - 1],
                )
                at -= 1
            ordered[at]["gradient"], ordered[at]["hessian"], order[at] = gradient, hessian, bins[place]
    accumulate_pairs(ordered, 1, count + 1)
    gain, place = _best_place(j, ordered[: count + 1], 0, 0, seed, best["gain"])
    if gain >= 0 and beats(gain, feature, best):
        best["gain"], best["feature"], best["cut"] = gain, feature, BY_SET
        best["left_bins"], best["free_bins"] = 0, ALL_BINS ^ seen
        for at in range(1, place + 1):
            best["left_bins"] |= 1 << order[at]
        best["gradient"], best["hessian"] = ordered[place]["gradient"], ordered[place]["hessian"]


@step
def _gain_of_parting_all(j: Judge, sums: Pairs) -> float:
    """What a leaf for each bin would gain without penalties, rounded up. No split in two gains more."""
    total = 0.0
    for place in range(len(sums)):
        gradient, hessian = pair_at(sums, place)
        total += float(gradient) ** 2 / ((hessian >> j.count_bits) + 1e-100)
    return total * (1 + 1e-9) - j.score


@step
def pair_at(sums: Pairs, place: int) -> tuple[int, int]:
    """One bin's own pair."""
    if place == 0:
        return sums[0]["gradient"], sums[0]["hessian"]
    return sums[place]["gradient"] - sums[place - 1]["gradient"], sums[place]["hessian"] - sums[place - 1][
        "hessian"
    ]


@step
def _slope(j: Judge, gradient: int, hessian: int) -> float:
    return gradient / ((hessian >> j.count_bits) + j.l2)


@step
def add_level_gains(
    j: Judge, categorical: bool, has_missing: bool, sums: Pairs, seed: int, totals: Floats
) -> None:
    """Add a branch's gains to its level's: by the side of missing values and the cut, or by single level.

    A valid split adds at least a speck, so that a total above 0 means that some branch can take it.
    """
    if categorical:
        for place in range(len(sums)):
            gradient, hessian = pair_at(sums, place)
            if has_room(j, hessian):
                totals[0, place] += max(gain_of(j, gradient, hessian) + 1e-300, 0.0)
        return
    for missing_left in range(1 + has_missing):
        less_g, less_h = (0, 0) if missing_left else (sums[0]["gradient"], sums[0]["hessian"])
        start, stop = _roomy_places(j, sums, less_h)
        if seed:
            only = 1 + draw(seed, len(sums) - 2 + has_missing)
            start, stop = max(start, only), min(stop, only + 1)
        total = totals[missing_left]
        for i in span(start, stop):
            gain = gain_of(j, sums[i]["gradient"] - less_g, sums[i]["hessian"] - less_h)
            total[i] += gain + 1e-300 if gain >= 0 else 0.0


@step
def try_level(feature: int, described: Record, totals: Floats, best: Record) -> None:
    """Improve `best` by the split with the most gain over a whole level, and clear `totals` for the next."""
    for missing_left in range(2):
        top, total = 0, totals[missing_left]
        for place in range(described["n_bins"]):
            top = max(top, to_bits(total[place]) & ~_PLACE | _PLACE - place)
            total[place] = 0.0
        gain, place = from_bits(top & ~_PLACE), _PLACE - (top & _PLACE)
        if gain > 0 and beats(gain, feature, best):
            best["gain"], best["feature"] = gain, feature
            if described["categorical"]:
                best["cut"], best["left_bins"], best["free_bins"] = (
                    BY_SET,
                    1 << place,
                    ALL_BINS ^ described["seen"],
                )
            else:
                best["cut"], best["left_bins"], best["free_bins"] = place, missing_left, 1 - described["seen"]
                best["above"] = place + 1 if place + 1 < described["n_bins"] else 0
