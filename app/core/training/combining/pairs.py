"""Screening the arithmetic on pairs of columns for what the columns alone leave unexplained."""

from collections.abc import Iterator
from itertools import combinations, product

import numpy as np

from ...features.arithmetic import DEVIATION, PRODUCT, RATIO, SUM, Arithmetic
from ...features.derived import Expander
from .sample import Sample, coarse_codes

_NUMBERS, _LEAST_VALUES = 14, 5
_COMPARED_NUMBERS, _CATEGORIES = 6, 4  # For deviations from a category's mean.
_MOST_LEVELS, _PRIOR_ROWS = 250, 3.0
_KEPT, _SHORTLIST = 20, 60
_LEAST_GAIN = 9.0  # Chance gives a gain of 0, with a standard deviation of about 5.


def find_arithmetic(sample: Sample) -> Iterator[Arithmetic]:
    """The best first, at most one for each pair. Each is judged on what those before it have left."""
    if not (candidates := list(_candidates(sample))):
        return
    sources = sorted({column for each in candidates for column in each.columns})
    on_sources = [
        Arithmetic(tuple(map(sources.index, each.columns)), each.operation, each.terms) for each in candidates
    ]
    values = Expander(len(sources), on_sources)(sample.X[:, sources])
    codes, residuals = coarse_codes(values)[len(sources) :], sample.residuals.copy()

    best_of_pair: dict[tuple[int, ...], int] = {}
    for index in np.argsort(-sample.gains(codes, residuals), kind="stable").tolist():
        best_of_pair.setdefault(candidates[index].columns, index)
    shortlist = list(best_of_pair.values())[:_SHORTLIST]
    for _ in range(min(_KEPT, len(shortlist))):
        gains = sample.gains(codes[shortlist], residuals)
        if gains.max() < _LEAST_GAIN:
            return
        best = shortlist.pop(gains.argmax())
        sample.take_out(codes[[best]], residuals)
        yield candidates[best]


def _candidates(sample: Sample) -> Iterator[Arithmetic]:
    numbers = sample.numeric(_LEAST_VALUES, _NUMBERS)
    means, deviations = {}, {}
    for column in numbers:
        values = sample.X[:, column]
        is_known = np.abs(values) < 1e100
        means[column] = values[is_known].sum() / max(1, is_known.sum())
        deviations[column] = np.where(is_known, values - means[column], 0.0)
    spreads = {column: max(own.std(), 1e-100) for column, own in deviations.items()}

    for a, b in combinations(numbers, 2):
        yield from (Arithmetic.of(a, b, operation) for operation in (RATIO, PRODUCT))
        diagonal = spreads[a] / spreads[b]  # These two turn the axes by 45 degrees, as suits coordinates.
        yield from (Arithmetic.of(a, b, SUM, [factor]) for factor in (-1.0, diagonal, -diagonal))

    for a, b in product(numbers[:_COMPARED_NUMBERS], sample.categorical(_CATEGORIES)):
        n_levels = min(sample.levels[b], _MOST_LEVELS)
        sums, counts = (
            np.bincount(sample.codes[b], each, n_levels + 2)[2 : n_levels + 2]
            for each in (deviations[a], None)
        )
        yield Arithmetic.of(a, b, DEVIATION, means[a] + np.append(sums / (counts + _PRIOR_ROWS), 0.0))
