"""Why a model answers as it does: Shapley values of its raw scores, in the user's own columns."""

import math
from functools import cache

import numpy as np

from ..dtypes import Floats, Ints
from ..ensemble import Ensemble
from ..jit.threads import spread
from .predictor import Predictor
from .tree_shap import Plan, credit_players, scratch_for, survey

_BLOCK = 128  # Rows swept together.
_MAX_CELLS = 2**22  # Nodes times rows of scratch, so that huge trees get narrower blocks.


class Explainer:
    """Made once per model; thread-safe. `players[column]` groups the columns that count as one.

    An encoding belongs to its column's player. That of a pair is a player of its own, whose contribution
    the two columns share evenly.
    """

    def __init__(self, ensemble: Ensemble, players: Ints) -> None:
        self._predictor = Predictor(ensemble)
        self._n_players = int(players.max()) + 1
        owners = [tuple(sorted({int(players[column]) for column in source})) for source in ensemble.sources]
        pairs = sorted({owner for owner in owners if len(owner) == 2})
        self._seats: dict[tuple[int, ...], int] = {
            pair: seat for seat, pair in enumerate(pairs, self._n_players)
        }
        feature_players = np.array([self._seats.get(owner, owner[0]) for owner in owners], np.int64)

        nodes, starts, outputs = ensemble.nodes, ensemble.tree_starts, ensemble.tree_outputs
        self._largest = int(np.diff(starts).max(initial=1))
        earlier = np.zeros(len(nodes), np.uint32)
        means, degrees = np.zeros(len(outputs)), np.zeros(len(outputs), np.int64)
        paths, reach = np.zeros((2, self._largest), np.int64), np.ones(self._largest)
        survey(nodes, starts, feature_players, paths, reach, earlier, means, degrees)

        self.base_value: Floats = ensemble.base + np.bincount(outputs, means, ensemble.n_outputs)
        subsets = ensemble.subset_starts, ensemble.subset_words
        self._plan = tuple(Plan(nodes, starts, outputs, *subsets, feature_players, earlier, *_rules(degrees)))

    def contributions(self, X: Floats, threads: int = 1) -> Floats:
        """(rows, outputs, players). With `base_value`, they sum to each row's raw scores."""
        result = np.empty((len(X), len(self.base_value), self._n_players))
        block = max(1, min(_BLOCK, _MAX_CELLS // self._largest, math.ceil(len(X) / threads)))

        def work(start: int, stop: int) -> None:
            result[start:stop] = self._explain_block(X[start:stop])

        spread(work, len(X), threads, block)
        return result

    def _explain_block(self, X: Floats) -> Floats:
        columns = np.array(self._predictor.features(X).T, order="C")
        credit = np.zeros((len(self.base_value), self._n_players + len(self._seats), len(X)))
        credit_players(self._plan, columns, scratch_for(self._largest, len(X)), credit)
        for pair, seat in self._seats.items():
            for player in pair:
                credit[:, player] += credit[:, seat] / 2
        return credit[:, : self._n_players].transpose(2, 0, 1)


def _rules(degrees: Ints) -> tuple[Floats, Ints]:
    """The quadrature points that the trees need, end to end, and each tree's span of them."""
    # On paths of n players, n / 2 points are exact. The error of q points also falls as exp(-4 q² / n), so
    # on very long paths 4 sqrt(n) of them leave nothing but rounding.
    needed = np.ceil(np.minimum(degrees / 2, 4 * np.sqrt(degrees))).astype(np.int64)
    sizes, rule = np.unique(needed, return_inverse=True)
    points = np.concatenate([np.zeros((0, 2)), *map(_gauss_legendre, sizes[sizes > 0])])
    stops = np.cumsum(sizes)[rule]
    return points, np.column_stack([stops - needed, stops])


@cache
def _gauss_legendre(n_points: int) -> Floats:
    """Points in (0, 1) and their weights, as (points, 2)."""
    points, weights = np.polynomial.legendre.leggauss(n_points)
    return np.column_stack([(points + 1) / 2, weights / 2])
