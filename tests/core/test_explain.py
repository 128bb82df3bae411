from itertools import combinations
from math import comb

import numpy as np
import pytest

from boostd.core.ensemble import LEAF, NUMERIC
from boostd.core.prediction.explainer import Explainer
from boostd.core.prediction.predictor import Predictor
from tests.core.handmade import assemble, leaves, random_ensemble, random_rows


def goes_left(ensemble, node, x):
    if np.isnan(x):
        return node["missing_left"]
    if node["subset"] == NUMERIC:
        return x <= node["value"]
    words = ensemble.subset_words[slice(*ensemble.subset_starts[node["subset"] :][:2])]
    return words[int(x) // 32] >> int(x) % 32 & 1 if 0 <= x < 32 * len(words) else node["unseen_left"]


def expected_raw(ensemble, row, known):
    """Follow the row at splits on known features, and the training weight at the others."""

    def descend(tree, at):
        node = tree[at]
        if node["feature"] == LEAF:
            return node["value"]
        left = node["left"]
        if known[node["feature"]]:
            return descend(tree, left if goes_left(ensemble, node, row[node["feature"]]) else left + 1)
        share = float(tree[left]["cover"]) / float(node["cover"]) if node["cover"] else 0.5
        return share * descend(tree, left) + (1 - share) * descend(tree, left + 1)

    values = [descend(tree, 0) for tree in np.split(ensemble.nodes, ensemble.tree_starts[1:-1])]
    return ensemble.base + np.bincount(ensemble.tree_outputs, values)


def brute_force(ensemble, row):
    owners = [frozenset(source) for source in ensemble.sources]
    everyone = set(owners)
    worth = {
        frozenset(team): expected_raw(ensemble, row, [owner in team for owner in owners])
        for size in range(len(everyone) + 1)
        for team in combinations(everyone, size)
    }
    values = np.zeros((ensemble.n_outputs, ensemble.n_columns))
    for team in worth:
        for joiner in everyone - team:
            gain = (worth[team | {joiner}] - worth[team]) / len(everyone) / comb(len(everyone) - 1, len(team))
            values[:, list(joiner)] += gain[:, None] / len(joiner)
    return worth[frozenset()], values


@pytest.mark.parametrize("seed", range(6))
def test_contributions_are_the_shapley_values(seed):
    rng = np.random.default_rng(seed)
    ensemble = random_ensemble(rng, "log_loss", n_outputs=(1, 3)[seed % 2], max_splits=20)
    X = random_rows(rng, 5)
    explainer = Explainer(ensemble)
    for row, found in zip(Predictor(ensemble).features(X), explainer.contributions(X), strict=True):
        base_value, values = brute_force(ensemble, row)
        np.testing.assert_allclose(explainer.base_value, base_value, atol=1e-12)
        np.testing.assert_allclose(found, values, atol=1e-12)


def test_contributions_add_up_and_depend_on_neither_batch_nor_threads():
    rng = np.random.default_rng(0)
    ensemble, X = random_ensemble(rng, "log_loss", 3, n_rounds=20, max_splits=60), random_rows(rng, 301)
    explainer = Explainer(ensemble)
    together = explainer.contributions(X)
    np.testing.assert_allclose(explainer.base_value + together.sum(2), Predictor(ensemble).raw(X), atol=1e-11)
    np.testing.assert_array_equal(explainer.contributions(np.asfortranarray(X), threads=3), together)
    np.testing.assert_array_equal([explainer.contributions(row[None])[0] for row in X], together)
    assert explainer.contributions(X[:0]).shape == (0, 3, 5)


@pytest.mark.parametrize("depth", [1, 2, 63, 64, 65, 900])
@pytest.mark.parametrize("share", [0.5, 0.999])
def test_a_deep_conjunction_is_shared_evenly(depth, share):
    """The tree gives 1 if every column is positive. By symmetry, each column earns the same."""
    tree = leaves([0.0] * 2 * depth + [1.0])
    splits = tree[:-1:2]
    splits["feature"], splits["left"] = np.arange(depth), np.arange(1, 2 * depth, 2)
    tree["cover"][1::2], tree["cover"][2::2] = 1000 * (1 - share), 1000 * share
    explainer = Explainer(assemble([tree], depth))
    np.testing.assert_allclose(explainer.base_value, share**depth, rtol=1e-10)
    np.testing.assert_allclose(
        explainer.contributions(np.ones((2, depth))), (1 - share**depth) / depth, rtol=1e-9
    )


@pytest.mark.parametrize("trees", [[], [leaves([2.0]), leaves([3.0])]])
def test_a_model_without_splits_is_all_base_value(trees):
    explainer = Explainer(assemble(trees, 2, base=[1.0]))
    assert explainer.base_value == [6.0 if trees else 1.0]
    np.testing.assert_array_equal(explainer.contributions(np.ones((3, 2))), np.zeros((3, 1, 2)))
