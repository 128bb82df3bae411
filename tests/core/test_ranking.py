import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import ndcg_score

from boostd.core.evaluation.metrics import Scored, of_rankings
from boostd.core.losses import Batch, LambdaRank

seeded = settings(max_examples=25, deadline=None, derandomize=True)


def queries(seed):
    """Shuffled rows of queries from 1 row to well past the places that are sorted."""
    random = np.random.default_rng(seed)
    groups = random.permutation(np.repeat([7, 3, 90, 4, 5], [1, 2, 9, 31, 70]))
    y = random.choice(4, len(groups), p=[0.6, 0.2, 0.1, 0.1]).astype(float)
    return y, random.uniform(0.5, 2, 91)[groups], groups, random.normal(size=len(groups))


def pair_losses(y, scores):
    """One query's loss as a function of its scores, with each pair weighed as at these ones."""
    places, gains = np.argsort(np.argsort(-scores)), 2**y - 1
    discounts = (places < 30) / np.log2(2 + places)
    best = (np.sort(gains)[::-1] / np.log2(2 + np.arange(len(y))))[:10].sum() or 1
    changes = np.subtract.outer(gains, gains).clip(0) * np.abs(np.subtract.outer(discounts, discounts)) / best
    pull = 2 * (changes / (1 + np.exp(np.subtract.outer(scores, scores)))).sum()
    scale = np.log2(1 + pull) / pull if pull else 0
    return lambda at: scale * (changes * np.logaddexp(0, -np.subtract.outer(at, at))).sum()


@seeded
@given(st.integers(0, 999))
def test_derivatives_match_finite_differences_over_all_pairs(seed):
    y, weight, groups, raw = queries(seed)
    batch = Batch.of(y, weight, raw[None])
    loss = LambdaRank().among(y, weight, groups)
    for start in range(0, len(y), 17):  # Pieces need not end where queries do.
        loss.derive(batch, start, min(start + 17, len(y)), loss.level)
    for rows in (groups == group for group in np.unique(groups)):
        at, total = raw[rows], pair_losses(y[rows], raw[rows])
        above, below = (np.array([total(at + step) for step in h * np.eye(len(at))]) for h in (1e-3, -1e-3))
        slopes, curvatures = (above - below) / 2e-3, (above - 2 * total(at) + below) / 1e-6
        np.testing.assert_allclose(batch.gradient[0, rows], weight[rows] * slopes, atol=1e-6)
        np.testing.assert_allclose(batch.hessian[0, rows], weight[rows] * curvatures, atol=1e-6)


@seeded
@given(st.integers(0, 999), st.sampled_from([0, 1, 1000]))
def test_ndcg_matches_scikit_learn_with_and_without_ties(seed, fineness):
    y, weight, groups, raw = queries(seed)
    y[groups == 7], raw = 0, (raw * fineness).round()
    counted = [groups == group for group in np.unique(groups) if y[groups == group].any()]
    found = of_rankings(Scored(LambdaRank(), y, raw[:, None], weight, groups))
    for name, k in (("ndcg", 10), ("ndcg_at_1", 1), ("ndcg_at_5", 5)):
        each = [ndcg_score([2 ** y[rows] - 1], [raw[rows]], k=k) for rows in counted]
        assert found[name] == pytest.approx(np.average(each, weights=[weight[rows][0] for rows in counted]))
    assert found["loss"] == pytest.approx(1 - found["ndcg"])


def test_a_query_of_half_a_million_rows_is_ranked():
    """All its pairs would be over 10¹¹."""
    raw = np.linspace(0, 1, 500_000)
    assert LambdaRank().mean((raw > 0.9) * 1.0, raw[:, None], None, np.zeros(len(raw), int)) == pytest.approx(
        0
    )


def test_ndcg_is_undefined_without_a_relevant_row():
    assert (
        of_rankings(Scored(LambdaRank(), np.zeros(4), np.ones((4, 1)), None, np.arange(4) // 2))["ndcg"]
        is None
    )
