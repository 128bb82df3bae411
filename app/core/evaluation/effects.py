"""Partial dependence: the mean raw score of the training rows, had they all held one value in a column.

No rows are needed. At a split on another column, a tree's own counts say how many went each way. Only a
column that is derived from this one and others needs values of the others, and a few typical ones serve.
"""

import numpy as np
from numpy.typing import NDArray

from ..dtypes import Flags, Floats, Ints
from ..ensemble import LEAF, Ensemble, Nodes
from ..features.derived import Expander
from ..jit.compiler import kernel
from ..prediction.traversal import goes_left
from ..prediction.tree_shap import left_share


def partial_dependence(
    ensemble: Ensemble, column: int, values: Floats, others: Floats | None = None
) -> Floats:
    """Raw scores (values, outputs). The column is not text. An exposure is 1, unless it is the column.

    `others` are rows that stand for the training rows. Without them, only this column's own splits count.
    """
    own = [each for each in ensemble.derived if column in each.columns]
    if others is None or all(len(each.columns) == 1 for each in own):
        own = [each for each in own if len(each.columns) == 1]
        others = np.full((1, ensemble.n_columns), np.nan)
    X = np.tile(others, (len(values), 1))
    if ensemble.exposure is not None:
        X[:, ensemble.exposure] = 1.0
    X[:, column] = np.repeat(values, len(others))
    is_own = [each in own for each in ensemble.derived for _ in range(each.width)]
    is_fixed = np.array([*(np.arange(X.shape[1]) == column), *is_own])
    features = np.full((len(X), len(is_fixed)), np.nan)
    features[:, is_fixed] = np.column_stack([X[:, column], Expander(X.shape[1], own)(X)[:, X.shape[1] :]])

    raw, starts = ensemble.start(X), ensemble.tree_starts
    reach, subsets = np.ones(np.diff(starts).max(initial=1)), (ensemble.subset_starts, ensemble.subset_words)
    _add_means(ensemble.nodes, starts, ensemble.tree_outputs, *subsets, is_fixed, features, reach, raw)
    return ensemble.floored(raw.reshape(len(values), len(others), -1).mean(axis=1))


@kernel
def _add_means(
    nodes: Nodes,
    starts: Ints,
    outputs: Ints,
    subset_starts: Ints,
    subset_words: NDArray[np.uint32],
    is_fixed: Flags,
    features: Floats,
    reach: Floats,
    raw: Floats,
) -> None:
    """Add each tree's mean for each row of `features` to `raw`. `reach` is scratch for the nodes' shares."""
    for index in range(len(outputs)):
        tree = nodes[starts[index] : starts[index + 1]]
        for row in range(len(features)):
            for at in range(len(tree)):
                node = tree[at]
                feature, left = node["feature"], node["left"]
                if feature == LEAF:
                    raw[row, outputs[index]] += reach[at] * node["value"]
                    continue
                share = left_share(tree, left)
                if is_fixed[feature]:
                    share = (
                        1.0 if goes_left(node, features[row, feature], subset_starts, subset_words) else 0.0
                    )
                reach[left], reach[left + 1] = reach[at] * share, reach[at] * (1 - share)
