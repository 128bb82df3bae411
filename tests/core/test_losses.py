import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as theirs

from boostd.core.evaluation.metrics import (
    Scored,
    calibration,
    confusion_matrix,
    likeliest,
    of_classes,
    of_numbers,
)
from boostd.core.losses import LOSSES, Batch, make_loss
from boostd.core.losses.quantiles import leaf_quantiles

EVERY_LOSS = [
    *(make_loss(name, level=kind.levels[0] + 0.7) for name, kind in LOSSES.items() if not kind.compares_rows),
    make_loss("log_loss", 4),
]
every_loss = pytest.mark.parametrize("loss", EVERY_LOSS, ids=lambda loss: type(loss).__name__)
seeded = settings(max_examples=20, deadline=None, derandomize=True)


def sample(loss, seed, n=40):
    random = np.random.default_rng(seed)
    y = (
        random.integers(0, max(2, loss.n_outputs), n)
        if loss.task == "classification"
        else random.poisson(2.0, n) + (not loss.targets.closed)
    )
    return y.astype(float), random.uniform(0.5, 2, n), random.normal(size=(n, loss.n_outputs)) * 2


@every_loss
@seeded
@given(seed=st.integers(0, 999))
def test_derivatives_match_finite_differences(loss, seed):
    y, weight, raw = sample(loss, seed)
    batch = Batch.of(y, weight, raw.T)
    parameter = (
        loss.parameter(batch, 0, len(y)) * 1.001
    )  # Off the kink at the residual that sets Huber's threshold.
    loss.derive(batch, 0, len(y), parameter)
    factor = 2 if loss.name == "squared_error" else 1
    for output in range(loss.n_outputs):
        below, above = (
            Batch.of(y, weight, (raw + shift * np.eye(loss.n_outputs)[output]).T) for shift in (-1e-6, 1e-6)
        )
        slopes = [
            loss.derive(above, i, i + 1, parameter) - loss.derive(below, i, i + 1, parameter)
            for i in range(len(y))
        ]
        np.testing.assert_allclose(
            factor * batch.gradient[output], np.array(slopes) / 2e-6, rtol=1e-6, atol=1e-7
        )
        if loss.has_newton_step:
            np.testing.assert_allclose(
                batch.hessian[output], (above.gradient - below.gradient)[output] / 2e-6, rtol=1e-6, atol=1e-7
            )


@every_loss
def test_the_start_is_the_best_constant(loss):
    y, weight, _ = sample(loss, 0, 300)
    start = np.tile(loss.start(y, weight), (len(y), 1))
    parameter = loss.parameter(Batch.of(y, weight, start.T), 0, len(y))
    totals = [
        loss.derive(Batch.of(y, weight, (start + shift * np.eye(loss.n_outputs)[0]).T), 0, len(y), parameter)
        for shift in (0, -0.05, 0.05)
    ]
    assert totals[0] < min(totals[1:])


def test_probabilities_keep_their_precision_in_the_tails():
    margins = np.linspace(-690, 690, 2001)
    expected = [[1 / (1 + math.exp(m)), 1 / (1 + math.exp(-m))] for m in margins]
    np.testing.assert_allclose(make_loss("log_loss").link(margins[:, None]), expected, rtol=1e-14)
    assert make_loss("log_loss").mean(np.zeros(2001), margins[:, None]) == pytest.approx(
        np.logaddexp(0, margins).mean(), rel=1e-14
    )
    assert make_loss("log_loss", 3).link(np.array([[1e9, 0, 1e9]])) == pytest.approx(
        np.array([[0.5, 0, 0.5]])
    )


def test_ties_between_classes():
    assert likeliest(np.array([[0.0], [-1e-300]])).tolist() == [1, 0]
    assert likeliest(np.array([[0.0, 1.0, 1.0]])).tolist() == [1]


@settings(max_examples=200, deadline=None, derandomize=True)
@given(
    st.integers(0, 9999),
    st.integers(3, 200),
    st.sampled_from([0.01, 0.25, 0.5, 0.93]),
    st.booleans(),
    st.sampled_from([2, 9, 999]),
)
def test_leaf_quantiles_match_numpy(seed, n, level, is_weighted, distinct):
    random = np.random.default_rng(seed)
    values, leaf = random.integers(0, distinct, n).astype(float), random.permutation(n).astype(np.int32) % 3
    weight = random.integers(1, 5, n).astype(float) if is_weighted else np.ones(n)
    expected = [
        np.quantile(values[leaf == i], level, weights=weight[leaf == i], method="inverted_cdf")
        for i in range(3)
    ]
    assert leaf_quantiles(values, weight if is_weighted else weight[:0], leaf, 3, level).tolist() == expected


@pytest.mark.parametrize("n_outputs", [1, 4])
def test_classification_metrics_match_scikit_learn(n_outputs):
    loss = make_loss("log_loss", n_outputs)
    y, weight, raw = sample(loss, 0, 500)
    raw = raw.round() + 0.1 if n_outputs == 1 else raw
    p, by = loss.link(raw), {"sample_weight": weight}
    ranked, truth = (p[:, 1], y) if n_outputs == 1 else (p, np.eye(4)[y.astype(int)])
    log_loss = theirs.log_loss(y, p, **by)
    assert of_classes(Scored(loss, y, raw, weight)) == pytest.approx(
        {
            "loss": log_loss,
            "log_loss": log_loss,
            "accuracy": theirs.accuracy_score(y, p.argmax(axis=1), **by),
            "auc": theirs.roc_auc_score(truth, ranked, **by),
            "average_precision": theirs.average_precision_score(truth, ranked, **by),
            "brier": theirs.brier_score_loss(y, p, **by),
        }
    )
    np.testing.assert_allclose(
        confusion_matrix(Scored(loss, y, raw, weight), likeliest(raw)),
        theirs.confusion_matrix(y, p.argmax(axis=1), **by),
    )


@pytest.mark.parametrize("loss", [make_loss("poisson"), make_loss("gamma"), make_loss("tweedie", level=1.2)])
def test_regression_metrics_match_scikit_learn(loss):
    y, weight, raw = sample(loss, 0)
    scored, by = (y, np.exp(raw[:, 0])), {"sample_weight": weight}
    assert of_numbers(Scored(loss, y, raw, weight)) == pytest.approx(
        {
            "loss": theirs.mean_tweedie_deviance(*scored, **by, power=loss.power) / 2,
            "deviance": theirs.mean_tweedie_deviance(*scored, **by, power=loss.power),
            "actual_over_expected": (weight @ y) / (weight @ scored[1]),
            "rmse": theirs.root_mean_squared_error(*scored, **by),
            "mae": theirs.mean_absolute_error(*scored, **by),
            "r2": theirs.r2_score(*scored, **by),
        }
    )


def test_undefined_metrics_are_none():
    assert of_classes(Scored(make_loss("log_loss"), np.ones(3), np.ones((3, 1))))["auc"] is None
    assert of_numbers(Scored(make_loss("squared_error"), np.full(3, 0.1), np.ones((3, 1))))["r2"] is None


def test_the_calibration_curve_sets_what_happened_beside_what_was_claimed():
    odds = np.log(np.repeat([0.25 / 0.75, 0.95 / 0.05], [4, 2]))
    curve = calibration(Scored(make_loss("log_loss"), np.array([0, 0, 0, 1, 0, 1.0]), odds[:, None]))
    assert curve == {"predicted": pytest.approx([0.25, 0.95]), "observed": [0.25, 0.5], "count": [4, 2]}
