"""Weighted sums of many numeric columns, which let a tree cut across the axes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..dtypes import Floats
from ..graph import Graph
from ..inputs import NO_TEXTS, Texts
from ..jit.compiler import kernel, span
from .derived import Derived

_REACH = 3.0  # A standardised value is squashed to within this, so that no outlier decides a sum.
_FAR = 1e100  # Its square is still finite.


@dataclass(frozen=True, eq=False)
class Projection(Derived):
    """Each source is standardised and squashed before it is weighted. A missing one counts as its centre."""

    kind = "projection"
    centres: Floats  # (sources,)
    scales: Floats  # (sources,), above 0.
    weights: Floats  # (sources, width)

    @property
    def width(self) -> int:
        return int(self.weights.shape[1])

    def compute(self, X: Floats, texts: Texts = NO_TEXTS) -> Floats:
        sums = np.zeros((len(X), self.width))
        _add_products(self.standardised(X), self.weights, sums)
        return sums

    def standardised(self, X: Floats) -> Floats:
        values = np.ascontiguousarray(X[:, self.columns])
        _standardise(values, self.centres, self.scales)
        return values

    def shares(self) -> Floats:
        return _as_shares(np.abs(self.weights).T)

    def row_shares(self, X: Floats) -> Floats:
        """A sum is credited to the sources that moved it the way that it went, by how far each did."""
        terms = self.standardised(X)[:, None, :] * self.weights.T
        return _as_shares(np.maximum(terms * np.sign(terms.sum(axis=2, keepdims=True)), 0))

    def export(self, graph: Graph, values: Mapping[int, str], names: Sequence[str]) -> str:
        sources = graph.op("Concat", *(values[column] for column in self.columns), axis=1)
        z = graph.op("Div", graph.op("Sub", sources, self.centres), self.scales)
        z = graph.op("Min", graph.op("Max", graph.op("Where", graph.op("IsNaN", z), 0.0, z), -_FAR), _FAR)
        squash = graph.op("Sqrt", graph.op("Add", graph.op("Div", graph.op("Mul", z, z), _REACH**2), 1.0))
        return graph.op("MatMul", graph.op("Div", z, squash), self.weights)

    def is_valid(self) -> bool:
        parts = self.centres, self.scales, self.weights
        return bool(
            all(part.dtype.str == "<f8" and np.isfinite(part).all() for part in parts)
            and self.centres.shape == self.scales.shape == self.weights.shape[:-1] == (len(self.columns),)
            and self.weights.size
            and self.scales.min() > 0
            and np.abs(self.weights).max() < _FAR
        )


def _as_shares(parts: Floats) -> Floats:
    """Along the last axis. Parts that are all 0 share evenly."""
    parts = np.where(parts.any(axis=-1, keepdims=True), parts, 1.0)
    return np.asarray(parts / parts.sum(axis=-1, keepdims=True))


@kernel
def _standardise(values: Floats, centres: Floats, scales: Floats) -> None:
    """In place, for `values` (rows, sources)."""
    for row in span(0, len(values)):
        for source in span(0, len(centres)):
            z = (values[row, source] - centres[source]) / scales[source]
            z = min(max(z, -_FAR), _FAR) if z == z else 0.0
            values[row, source] = z / np.sqrt(z * z / _REACH**2 + 1)


@kernel
def _add_products(values: Floats, weights: Floats, sums: Floats) -> None:
    """sums += values @ weights. Unlike BLAS, this gives a row the same bits alone as among others."""
    for row in span(0, len(values)):
        for source in span(0, len(weights)):
            value = values[row, source]
            for output in span(0, weights.shape[1]):
                sums[row, output] += value * weights[source, output]
