"""Sampling rows and features. Each random number is a hash of its purpose, so threads cannot change it."""

from ..dtypes import Bytes, Ints, Rows
from ..jit.compiler import kernel, span, step

_LOW_32 = 2**32 - 1


@step
def random_below(seed: int, n: int) -> int:
    """A number in range(n), for n under 2³². No product overflows, which the compiler takes for granted."""
    bits = (seed ^ seed >> 32) & _LOW_32
    bits = (bits ^ bits >> 16) * 0x21F0AAAD & _LOW_32
    bits = (bits ^ bits >> 15) * 0x735A2D97 & _LOW_32
    return ((bits ^ bits >> 15) >> 1) * n >> 31


@kernel
def sample_rows(seed: int, wanted: int, in_sample: Bytes, rows: Rows) -> None:
    """Sample `wanted` rows uniformly. Flag them in `in_sample` (rows,), and list them in order in `rows`."""
    count, left = 0, len(in_sample)
    for row in span(0, len(in_sample)):
        take = random_below(seed + left, left) < wanted - count
        in_sample[row], rows[count] = take, row
        count, left = count + take, left - 1


@step
def sample_features(seed: int, wanted: int, feature_order: Ints, allowed: Bytes) -> None:
    """Flag `wanted` random features in `allowed` (features,), by a partial shuffle of `feature_order`."""
    for feature in span(0, len(allowed)):
        allowed[feature] = 0
    for index in range(wanted):
        other = index + random_below(seed + index, len(feature_order) - index)
        feature_order[index], feature_order[other] = feature_order[other], feature_order[index]
        allowed[feature_order[index]] = 1
