"""The directions in which the target rises: those of ridge regressions on all rows, and on neighbourhoods."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle

import numpy as np

from ...dtypes import Floats
from ...features import Projection
from .sample import Sample

_FEWEST_SOURCES, _MOST_SOURCES = 3, 40  # Arithmetic sees to a pair.
_WIDTH = 12
_NEIGHBOURHOODS, _FEWEST_NEIGHBOURS = (0.5, 0.25, 0.12), 80  # Shares of the rows.


def find_projection(sample: Sample) -> Iterator[Projection]:
    columns = sorted(sample.numeric(2, _MOST_SOURCES))
    if len(columns) < _FEWEST_SOURCES:
        return
    centres, scales = np.array([_centre_and_scale(sample.X[:, column]) for column in columns]).T.copy()
    projection = Projection(tuple(columns), centres, scales, np.zeros((len(columns), 0)))
    Z, targets = projection.standardised(sample.X), sample.targets.copy()
    sample.explain(np.flatnonzero(sample.levels), targets)

    directions = list(_ridge(Z, targets, sample.weight).T[: _WIDTH // 2])
    stretched = Z * np.sqrt(sample.strength[columns] + 1)  # Nearness counts most in the strong columns.
    for _, share in zip(range(len(directions), _WIDTH), cycle(_NEIGHBOURHOODS)):
        centre, size = sample.random.integers(len(Z)), max(_FEWEST_NEIGHBOURS, int(share * len(Z)))
        offsets = stretched - stretched[centre]
        rows = np.argsort(np.einsum("ij,ij->i", offsets, offsets), kind="stable")[:size]
        directions.append(_ridge(Z[rows], targets[rows], sample.weight[rows])[:, targets[centre].argmax()])
    yield replace(projection, weights=np.column_stack(directions))


def _centre_and_scale(values: Floats) -> tuple[float, float]:
    """The median, and what would be the standard deviation if the middle of the values were normal."""
    ordered = np.sort(values[np.abs(values) < 1e100]) if (np.abs(values) < 1e100).any() else np.zeros(1)
    low, median, high = ordered[np.array([1, 5, 9]) * len(ordered) // 10]
    return median, (high - low) / 2.5 or float(ordered.std()) or 1.0


def _ridge(Z: Floats, targets: Floats, weight: Floats) -> Floats:
    """Coefficients (columns, outputs)."""
    centred = Z - weight @ Z / weight.sum()
    weighted = centred.T * weight
    penalty = (0.02 * weight.sum() + 5) * np.eye(Z.shape[1])
    return np.asarray(np.linalg.solve(weighted @ centred + penalty, weighted @ targets), np.float64)
