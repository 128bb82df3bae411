"""The best split of one feature, from its cumulative histogram.

With gradient sum G and hessian sum H, a leaf's score is G² / (H + λ), and a split's gain is its children's
scores less its parent's. Sums and gains here are in fixed-point units.

`sums[i]` is the left side of a split at position i, and `bins[i]` is that position's bin. Position 0 holds
the missing values. To send them right, their sums `skip_g` and `skip_h` are taken off every left side. A
nonzero `seed` asks for one random position in place of the best. `best` is a SPLIT_INFO, updated in place.
"""

from typing import NamedTuple

import numpy as np

from ..dtypes import Floats, Histogram, Ints, Record
from ..jit.compiler import span, step
from ..jit.intrinsics import add_pair, from_bits, multiply_add, pick, shift_down, to_bits
from ..jit.vector_math import as_float
from .fixed_point import count_of
from .sampling import random_below
from .workspace import BY_SET

INVALID = -1.0
ALL_BINS = 2**32 - 1
_POSITION_MASK = 2**17 - 1  # Replaces a gain's lowest bits, so that one maximum finds both.
_FEW_POSITIONS = 16  # Computing so few gains is as quick as ruling them out.
_SLACK = 1e4  # In squared units. With the 0.999 in `_may_reach`, it covers a rounding error of 3 units.


class SplitContext(NamedTuple):
    """A node's sums and score, and the limits and penalties on splitting it by one feature."""

    sum_gradients: int
    sum_hessians: int
    count_bits: int
    min_leaf: int
    direction: float  # The feature's monotone constraint: -1, 0 or 1.
    l1: float
    l2: float
    min_hessian: float
    score: float
    min_gain: float


@step
def shrink(gradient: float, l1: float) -> float:
    """Soft thresholding: move a gradient sum towards 0 by the L1 penalty."""
    return gradient - (l1 if gradient > l1 else -l1 if gradient < -l1 else gradient) if l1 else gradient


@step
def context_of(node: Record, feature: Record, params: Record, state: Record) -> SplitContext:
    gradient, hessian, bits = node["sum_gradients"], node["sum_hessians"], state["count_bits"]
    score = shrink(float(gradient), state["l1"]) ** 2 / (float(hessian >> bits) + state["l2"])
    # A gain of 0, give or take rounding, is allowed: XOR's first split has no more.
    least = state["min_gain"] if state["min_gain"] > 0 else -1e-12 * score
    # Only the children bear the further penalty, so a set of categories must gain enough to make up for it.
    l1, l2 = state["l1"], state["l2"] + (state["category_l2"] if feature["categorical"] else 0.0)
    min_hessian, min_leaf, direction = state["min_hessian"], params["min_leaf"], float(feature["monotone"])
    return SplitContext(gradient, hessian, bits, min_leaf, direction, l1, l2, min_hessian, score, least)


@step
def gain_of(ctx: SplitContext, gradient: int, hessian: int) -> float:
    """The gain of a split with these sums on its left, or INVALID. Row counts are left to the caller."""
    left_g, left_h = as_float(gradient), as_float(shift_down(hessian, ctx.count_bits))
    right_g, right_h = float(ctx.sum_gradients) - left_g, float(ctx.sum_hessians >> ctx.count_bits) - left_h
    valid = (left_h >= ctx.min_hessian) & (right_h >= ctx.min_hessian)
    left_g, right_g = shrink(left_g, ctx.l1), shrink(right_g, ctx.l1)
    left_h, right_h = left_h + ctx.l2, right_h + ctx.l2
    left, right = left_g * right_h, right_g * left_h  # The leaves' steps, negated, over one denominator.
    gain = (left_g * left + right_g * right) / (left_h * right_h) - ctx.score
    valid &= (gain >= ctx.min_gain) & (ctx.direction * (left - right) >= 0)
    return (gain if gain > 0 else 0.0) if valid else INVALID


@step
def _count(ctx: SplitContext, hessian: int) -> int:
    return count_of(hessian, ctx.count_bits)


@step
def has_enough_rows(ctx: SplitContext, hessian: int) -> bool:
    """Whether a split with this hessian sum on its left gives both sides `min_leaf` rows."""
    return ctx.min_leaf <= _count(ctx, hessian) <= _count(ctx, ctx.sum_hessians) - ctx.min_leaf


@step
def _first_reaching(ctx: SplitContext, sums: Histogram, count: int) -> int:
    """The first position past 0 whose cumulative row count is at least `count`, or len(sums)."""
    at, size = 0, len(sums)
    while size > 1:
        middle = at + (size >> 1)
        at = pick(_count(ctx, sums[np.uint64(middle)]["sum_hessians"]) < count, middle, at)
        size -= size >> 1
    return at + 1


@step
def _valid_positions(ctx: SplitContext, sums: Histogram, skip_h: int) -> tuple[int, int]:
    """The start and stop of the positions that give both sides `min_leaf` rows."""
    skip = _count(ctx, skip_h)
    most = _count(ctx, ctx.sum_hessians) - ctx.min_leaf
    return _first_reaching(ctx, sums, ctx.min_leaf + skip), _first_reaching(ctx, sums, most + skip + 1)


@step
def _may_reach(ctx: SplitContext, sums: Histogram, skip_g: int, skip_h: int, gain: float) -> bool:
    """A quick test, without division, that rules out most features. Every rounding errs towards yes.

    With λ added to each side's H, and their sum T, the two scores come to G²/T + (Gₗ - Hₗ G/T)² T / (Hₗ Hᵣ).
    """
    l2 = int(min(ctx.l2, 2.0**49))
    total, offset = float((ctx.sum_hessians >> ctx.count_bits) + 2 * l2), l2 - (skip_h >> ctx.count_bits)
    slope = ctx.sum_gradients / total
    bar = 0.999 * ((gain + ctx.score) * (1 - 1e-9) - ctx.sum_gradients * slope) / total
    reached = 0
    for i in span(0, len(sums)):
        left_h = as_float(shift_down(sums[i]["sum_hessians"], ctx.count_bits) + offset)
        excess = multiply_add(-slope, left_h, as_float(sums[i]["sum_gradients"] - skip_g))
        reached |= ~to_bits(multiply_add(excess, excess, multiply_add(bar * left_h, left_h - total, _SLACK)))
    return reached < 0


@step
def _best_position(
    ctx: SplitContext, sums: Histogram, skip_g: int, skip_h: int, seed: int, to_beat: float
) -> tuple[float, int]:
    """The best gain and its position, the lowest among equals. A gain below `to_beat` may be INVALID."""
    start, stop = _valid_positions(ctx, sums, skip_h)
    if seed and start < stop:
        start += random_below(seed, stop - start)
        stop = start + 1
    if stop - start > _FEW_POSITIONS and not _may_reach(ctx, sums[start:stop], skip_g, skip_h, to_beat):
        return INVALID, 0
    best, rank = -1, _POSITION_MASK - start
    for i in span(start, stop):
        gain = gain_of(ctx, sums[i]["sum_gradients"] - skip_g, sums[i]["sum_hessians"] - skip_h)
        best = max(best, to_bits(gain) & ~_POSITION_MASK | rank)
        rank -= 1
    if best < 0:
        return INVALID, 0
    return from_bits(best & ~_POSITION_MASK), _POSITION_MASK - (best & _POSITION_MASK)


@step
def beats(gain: float, feature: int, best: Record) -> bool:
    return bool(gain > best["gain"] or (gain == best["gain"] and feature < best["feature"]))


@step
def find_threshold(
    ctx: SplitContext, feature: int, sums: Histogram, bins: Ints, seed: int, best: Record
) -> None:
    """Update `best` if a threshold beats it. Missing values are tried on the right and then on the left."""
    has_missing = sums[0]["sum_hessians"] != 0
    for missing_left in range(1 + has_missing):
        skip_g, skip_h = (0, 0) if missing_left else (sums[0]["sum_gradients"], sums[0]["sum_hessians"])
        gain, at = _best_position(ctx, sums, skip_g, skip_h, seed, best["gain"])
        if gain >= 0 and beats(gain, feature, best):
            above = _first_reaching(ctx, sums, _count(ctx, sums[at]["sum_hessians"]) + 1)
            best["gain"], best["feature"], best["threshold"] = gain, feature, bins[at]
            best["next_bin"] = bins[above] if above < len(sums) else 0
            best["left_bins"], best["unseen_bins"] = missing_left, 0 if has_missing else 1
            best["left_gradients"] = sums[at]["sum_gradients"] - skip_g
            best["left_hessians"] = sums[at]["sum_hessians"] - skip_h


@step
def find_category_set(
    ctx: SplitContext,
    feature: int,
    sums: Histogram,
    bins: Ints,
    seed: int,
    best: Record,
    ordered: Histogram,
    order: Ints,
) -> None:
    """Update `best` if a set of categories beats it. `ordered` and `order` are scratch.

    With the categories sorted by their leaf values, the best set is a prefix (Fisher, 1958).
    """
    if _gain_bound(ctx, sums) < best["gain"]:  # Usually true, and far quicker than sorting.
        return
    count, seen = 0, 0
    for at in range(len(sums)):
        gradient, hessian = bin_sums(sums, at)
        if hessian:
            count, seen, to = count + 1, seen | 1 << bins[at], count + 1
            while to > 1:  # Insertion sort.
                g, h = ordered[to - 1]["sum_gradients"], ordered[to - 1]["sum_hessians"]
                if not _sort_key(ctx, g, h) > _sort_key(ctx, gradient, hessian):
                    break
                ordered[to]["sum_gradients"], ordered[to]["sum_hessians"], order[to] = g, h, order[to - 1]
                to -= 1
            ordered[to]["sum_gradients"], ordered[to]["sum_hessians"] = gradient, hessian
            order[to] = bins[at]
    for to in range(2, count + 1):
        add_pair(ordered, to, ordered[to - 1]["sum_gradients"], ordered[to - 1]["sum_hessians"])
    gain, at = _best_position(ctx, ordered[: count + 1], 0, 0, seed, best["gain"])
    if gain >= 0 and beats(gain, feature, best):
        best["gain"], best["feature"], best["threshold"] = gain, feature, BY_SET
        best["left_bins"], best["unseen_bins"] = 0, ALL_BINS ^ seen
        for to in range(1, at + 1):
            best["left_bins"] |= 1 << order[to]
        best["left_gradients"] = ordered[at]["sum_gradients"]
        best["left_hessians"] = ordered[at]["sum_hessians"]


@step
def _gain_bound(ctx: SplitContext, sums: Histogram) -> float:
    """What a leaf for each bin would gain without penalties, rounded up. No split in two gains more."""
    total = 0.0
    for at in range(len(sums)):
        gradient, hessian = bin_sums(sums, at)
        total += float(gradient) ** 2 / ((hessian >> ctx.count_bits) + 1e-100)
    return total * (1 + 1e-9) - ctx.score


@step
def bin_sums(sums: Histogram, at: int) -> tuple[int, int]:
    """One bin's own gradient and hessian sums, from cumulative ones."""
    if at == 0:
        return sums[0]["sum_gradients"], sums[0]["sum_hessians"]
    upto, before = sums[at], sums[at - 1]
    return upto["sum_gradients"] - before["sum_gradients"], upto["sum_hessians"] - before["sum_hessians"]


@step
def _sort_key(ctx: SplitContext, gradient: int, hessian: int) -> float:
    return gradient / ((hessian >> ctx.count_bits) + ctx.l2)


@step
def add_level_gains(
    ctx: SplitContext, categorical: bool, has_missing: bool, sums: Histogram, seed: int, totals: Floats
) -> None:
    """Add a node's gains to its level's `totals` (missing right or left, bins). Categories go singly.

    A valid split adds at least 1e-300, so a total above 0 means that some node can take it.
    """
    if categorical:
        for at in range(len(sums)):
            gradient, hessian = bin_sums(sums, at)
            if has_enough_rows(ctx, hessian):
                totals[0, at] += max(gain_of(ctx, gradient, hessian) + 1e-300, 0.0)
        return
    for missing_left in range(1 + has_missing):
        skip_g, skip_h = (0, 0) if missing_left else (sums[0]["sum_gradients"], sums[0]["sum_hessians"])
        start, stop = _valid_positions(ctx, sums, skip_h)
        if seed:
            only = 1 + random_below(seed, len(sums) - 2 + has_missing)
            start, stop = max(start, only), min(stop, only + 1)
        total = totals[missing_left]
        for i in span(start, stop):
            gain = gain_of(ctx, sums[i]["sum_gradients"] - skip_g, sums[i]["sum_hessians"] - skip_h)
            total[i] += gain + 1e-300 if gain >= 0 else 0.0


@step
def find_level_split(feature: int, info: Record, totals: Floats, best: Record) -> None:
    """Update `best` if a split in `totals` (2, bins) beats it, and zero `totals` for the next level."""
    for missing_left in range(2):
        top, total = 0, totals[missing_left]
        for at in range(info["n_bins"]):
            top = max(top, to_bits(total[at]) & ~_POSITION_MASK | _POSITION_MASK - at)
            total[at] = 0.0
        gain, at = from_bits(top & ~_POSITION_MASK), _POSITION_MASK - (top & _POSITION_MASK)
        if gain > 0 and beats(gain, feature, best):
            best["gain"], best["feature"] = gain, feature
            if info["categorical"]:
                best["threshold"], best["left_bins"] = BY_SET, 1 << at
                best["unseen_bins"] = ALL_BINS ^ info["seen_bins"]
            else:
                best["threshold"], best["left_bins"] = at, missing_left
                best["unseen_bins"] = 1 - info["seen_bins"]
                best["next_bin"] = at + 1 if at + 1 < info["n_bins"] else 0
