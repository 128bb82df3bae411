"""Why a model answers as it does: Shapley values of its raw scores, in the user's own columns."""

import math
from functools import cache
from itertools import count, islice

import numpy as np

from ..dtypes import Floats, Ints
from ..ensemble import Ensemble
from ..features import Derived
from ..inputs import NO_TEXTS, Texts, take_texts
from ..jit.threads import parallel_map
from .predictor import Predictor
from .tree_shap import ShapTrees, add_contributions, analyse_paths, scratch_for

_BLOCK = 128  # Rows swept together.
_MAX_CELLS = 2**22  # Nodes times rows of scratch, so that huge trees get narrower blocks.


class Explainer:
    """Made once per model; thread-safe. An input column and those derived from it share one Shapley value.

    The columns derived from a pair are a group of their own, as is each that is derived from more. Its
    contribution is then divided among its sources.
    """

    def __init__(self, ensemble: Ensemble) -> None:
        self._ensemble, self._predictor = ensemble, Predictor(ensemble)
        self._n_columns = ensemble.n_columns
        groups, self._joint = _groups(ensemble)
        feature_groups, self._n_groups = np.array(groups, np.int64), max(groups) + 1

        nodes, starts, outputs = ensemble.nodes, ensemble.tree_starts, ensemble.tree_outputs
        self._largest = int(np.diff(starts).max(initial=1))
        earlier = np.zeros(len(nodes), np.uint32)
        means, degrees = np.zeros(len(outputs)), np.zeros(len(outputs), np.int64)
        paths, reach = np.zeros((2, self._largest), np.int64), np.ones(self._largest)
        analyse_paths(nodes, starts, feature_groups, paths, reach, earlier, means, degrees)

        self._mean: Floats = ensemble.base + np.bincount(outputs, means, ensemble.n_outputs)
        self.base_value = ensemble.floored(self._mean)
        subsets = ensemble.subset_starts, ensemble.subset_words
        self._trees = tuple(
            ShapTrees(nodes, starts, outputs, *subsets, feature_groups, earlier, *_quadrature(degrees))
        )

    def contributions(self, X: Floats, threads: int = 1, texts: Texts = NO_TEXTS) -> Floats:
        """(rows, outputs, columns). With `base_value`, they sum to each row's raw scores."""
        result = np.empty((len(X), len(self.base_value), self._n_columns))
        block = max(1, min(_BLOCK, _MAX_CELLS // self._largest, math.ceil(len(X) / threads)))

        def work(start: int, stop: int) -> None:
            result[start:stop] = self._explain_block(X[start:stop], take_texts(texts, slice(start, stop)))

        parallel_map(work, len(X), threads, block)
        if (exposure := self._ensemble.exposure) is not None:
            result[:, 0, exposure] += np.log(X[:, exposure])
        if self._ensemble.floor is not None:
            self._shrink_to_floor(result[:, 0])
        return result

    def _shrink_to_floor(self, contributions: Floats) -> None:
        """Where the floor holds a row up, all its contributions shrink alike, so that they still add up."""
        raw = self._mean + contributions.sum(axis=1)
        free, held = raw - self._mean, self._ensemble.floored(raw) - self.base_value
        contributions *= np.divide(held, free, out=np.ones(len(raw)), where=free != 0)[:, None]

    def _explain_block(self, X: Floats, texts: Texts) -> Floats:
        columns = np.array(self._predictor.features(X, texts).T, order="C")
        shap_values = np.zeros((len(self.base_value), self._n_groups, len(X)))
        add_contributions(self._trees, columns, scratch_for(self._largest, len(X)), shap_values)
        result = shap_values[:, : self._n_columns].transpose(2, 0, 1)
        for each, groups in self._joint:
            shares = each.row_shares(X)[..., : len(groups), :]
            result[:, :, each.columns] += shap_values[:, groups].transpose(2, 0, 1) @ shares
        return result


def _groups(ensemble: Ensemble) -> tuple[list[int], list[tuple[Derived, list[int]]]]:
    """Each feature's group; and the groups of several sources, with the derived column that divides them."""
    groups, joint, numbers = list(range(ensemble.n_columns)), [], count(ensemble.n_columns)
    known = {frozenset([column]): column for column in groups}
    for each in ensemble.derived:
        sources = frozenset(each.columns)
        if len(sources) > 2:
            joint.append((each, list(islice(numbers, each.width))))
            groups += joint[-1][1]
            continue
        if sources not in known:
            known[sources] = next(numbers)
            joint.append((each, [known[sources]]))
        groups += [known[sources]] * each.width
    return groups, joint


def _quadrature(degrees: Ints) -> tuple[Floats, Ints]:
    """The quadrature points that the trees need, end to end, and each tree's span of them."""
    # On paths of n groups, n / 2 points are exact. The error of q points also falls as exp(-4 q² / n), so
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
