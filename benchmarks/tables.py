"""Seeded synthetic tables with interactions, skewed columns and noise."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Table:
    X: np.ndarray
    y: np.ndarray
    n_classes: int
    levels: np.ndarray  # Categories in each column; 0 for a numeric one.

    def take(self, rows):
        return Table(self.X[rows], self.y[rows], self.n_classes, self.levels)

    def split(self, n_held):
        """Training rows, and the last `n_held` rows."""
        return self.take(slice(-n_held)), self.take(slice(-n_held, None))


def synthetic(n_rows, n_columns, n_classes=2, *, zeros=0.0, categories=(), seed=0):
    """`zeros` is the share of cells that are 0; `categories` gives the levels of the last columns."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, n_columns))
    if zeros:
        X[random.random(X.shape) < zeros] = 0
    levels = np.array([0] * (n_columns - len(categories)) + list(categories))
    codes = {
        column: (levels[column] * random.random(n_rows) ** 2).astype(int) for column in np.flatnonzero(levels)
    }
    for column, code in codes.items():
        X[:, column] = random.normal(size=levels[column])[code]

    scores = random.normal(size=(max(1, n_classes), n_rows)) * (1 - zeros) ** 0.5
    for score in scores:
        for term in range(max(4, 24 // len(scores))):
            a, b = X[:, random.integers(n_columns)], X[:, random.integers(n_columns)]
            score += random.normal() * (a, a * b / 2, np.sin(2 * a), (a > 0.5) * b)[term % 4]
    X[:, 1::4] = np.expm1(X[:, 1::4])
    for column, code in codes.items():
        X[:, column] = code
    return Table(X, (scores.argmax(axis=0) if n_classes else scores[0]).astype(float), n_classes, levels)
