"""A typical value for each feature: a row to start from, though it is nobody's."""

from itertools import chain

from ..tables.schema import Schema
from ..tables.types import Feature
from .drift.profile import BINS, MISSING, Profile

_MIDDLE = slice(BINS // 2 - 2, BINS // 2 + 1)  # The edges of the two bins around the median.
_SLACK = 2e-6  # The edges of a value that many rows share lie just beside it.
_TIME_STEPS = (86400, 3600, 60, 1)


def typical_values(schema: Schema, profile: Profile | None) -> list[str | float | None]:
    """The commonest category, a round value near the median, or an exposure of 1. Otherwise None."""
    return [
        1.0 if column == schema.exposure else _typical(feature, profile, column)
        for column, feature in enumerate(schema.features)
    ]


def _typical(feature: Feature, profile: Profile | None, column: int) -> str | float | None:
    is_mostly_missing = profile and profile.counts[column, MISSING] > profile.counts[column].sum() / 2
    if feature.type == "text" or is_mostly_missing:
        return None
    if feature.n_levels:
        return feature.show(0)
    if profile is None:
        return None
    low, median, high = profile.edges[_MIDDLE, column].tolist()
    if feature.type == "datetime":
        roundest_first = ((median + step / 2) // step * step for step in _TIME_STEPS)
    else:
        roundest_first = (float(f"{median:.{digits}e}") for digits in range(7))
    slack = _SLACK * abs(median) + 1e-290
    near = (value for value in chain([0.0], roundest_first) if low - slack <= value <= high + slack)
    return feature.show(next(near, median))
