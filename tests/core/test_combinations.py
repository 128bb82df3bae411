"""Columns that `auto` derives from several others, and the preset `best`."""

import numpy as np
import pytest

from boostd.core.dataset import Dataset
from boostd.core.evaluation.effects import partial_dependence
from boostd.core.features import Arithmetic, Encoding, Projection
from boostd.core.features.arithmetic import DEVIATION, RATIO, SUM
from boostd.core.params import Params
from boostd.core.prediction.explainer import Explainer
from boostd.core.prediction.predictor import Predictor
from boostd.core.training import auto, combining
from boostd.core.training.fitting import fit

KINDS = ("arithmetic", "projection", "subsets")


def table(name, n=1500, seed=0):
    """The target is a function of one combination. The last two columns are noise."""
    random, fixed = np.random.default_rng(seed), np.random.default_rng(99)
    X, levels = random.normal(size=(n, 8)), [0] * 8
    if name == "ratio":
        X[:, 1] = np.exp(2 * X[:, 1])
        X[:, 0] = X[:, 1] * random.uniform(1, 2, n)
        signal = 3 * X[:, 0] / X[:, 1]
    elif name == "rotated":
        X[:, 1] *= 100
        signal = np.sin(2 * (X[:, 0] + X[:, 1] / 100))
    elif name == "deviation":
        X[:, 1], levels[1] = random.integers(0, 20, n), 20
        signal, X[:, 0] = np.sign(X[:, 0]), X[:, 0] + 10 * fixed.normal(size=20)[X[:, 1].astype(int)]
    elif name == "oblique":
        signal = np.sign(X[:, :6].sum(axis=1))
    else:
        X[:, :3] = codes = random.integers(0, 5, (n, 3))
        X[:, 0] *= 1000
        signal = fixed.normal(size=(5, 5, 5))[tuple(codes.T)]
    return {"X": X, "y": signal + random.normal(size=n) / 10 - 10, "levels": levels}


def found(data, n_train=None, monotone=None):
    data = Dataset(data["X"], data["y"], levels=np.array(data["levels"]), monotone=monotone)
    return combining.find(data, np.arange(len(data)), n_train or len(data), KINDS, 0)


@pytest.mark.parametrize(
    ("name", "operation"), [("ratio", RATIO), ("rotated", SUM), ("deviation", DEVIATION)]
)
def test_the_pair_that_matters_is_found_first(name, operation):
    first = found(table(name))["arithmetic"][0].derived
    assert (sorted(first.columns), first.operation[0]) == ([0, 1], operation)


def test_the_subset_that_matters_is_found():
    assert (0, 1, 2) in [each.derived.columns for each in found(table("subset"))["subsets"]]


def test_held_out_targets_have_no_say_in_any_value():
    data = table("subset")
    other = data | {"y": np.append(data["y"][:1000], -data["y"][1000:])}
    ours, theirs = (np.hstack([e.features for k in KINDS for e in found(d, 1000)[k]]) for d in (data, other))
    np.testing.assert_array_equal(ours, theirs)


def test_a_constrained_column_is_combined_with_no_other():
    kinds = found(table("ratio"), monotone=np.array([1] + [0] * 7))
    sources = {column for own in kinds.values() for each in own for column in each.derived.columns}
    assert 1 in sources
    assert 0 not in sources


@pytest.fixture(scope="module", params=["ratio", "deviation", "oblique"])
def case(request, train):
    data = table(request.param)
    return train(**data), data, table(request.param, seed=1)


def test_auto_is_far_ahead_of_trees_alone_and_reports_the_truth(train, case):
    fitted, data, test = case
    ours, alone = (
        np.std(each(test["X"]) - test["y"]) for each in (fitted, train(**data, preset="symmetric"))
    )
    assert ours < 0.8 * alone
    assert fitted.validation["rmse"] == pytest.approx(ours, rel=0.25)


def test_explanations_add_up_and_pass_over_noise(case):
    fitted, X = case[0], case[2]["X"][:200].copy()
    X[::7, 0], X[::11, 1] = np.nan, 0
    explainer = Explainer(fitted.model)
    contributions = explainer.contributions(X)
    np.testing.assert_allclose(explainer.base_value + contributions.sum(axis=2), fitted.raw(X), atol=1e-9)
    for sizes in (np.abs(contributions[:, 0]).mean(axis=0), fitted.model.importances()):
        assert sizes[-2:].max() < sizes[:2].min() / 3
    np.testing.assert_array_equal(explainer.contributions(X[3:4]), contributions[3:4])


def test_a_row_scores_the_same_alone_and_in_stages(case):
    fitted, X = case[0], case[2]["X"][:50]
    np.testing.assert_array_equal(np.vstack([fitted.raw(row[None]) for row in X]), fitted.raw(X))
    np.testing.assert_array_equal([*Predictor(fitted.model).staged_raw(X)][-1], fitted.raw(X))


def test_an_effect_goes_through_the_derived_columns(train):
    data = table("oblique")
    fitted, X, values = train(**data), data["X"][:300], np.array([-1.5, 0.0, 1.5])
    expected = [fitted(np.column_stack([np.full(300, value), X[:, 1:]])).mean() for value in values]
    assert expected[2] - expected[0] > 0.7
    assert partial_dependence(fitted.model, 0, values, X)[:, 0] == pytest.approx(expected, abs=0.1)


def test_values_that_training_never_saw():
    X = np.array([[6, 0, np.inf], [6, 2, np.nan], [6, -1, 1e308], [6, np.nan, 1], [6, 1e12, 0]], np.float64)
    np.testing.assert_array_equal(Arithmetic.of(0, 1, RATIO).compute(X)[:, 0], [np.nan, 3, -6, np.nan, 6e-12])
    np.testing.assert_array_equal(Arithmetic.of(0, 1, DEVIATION, [1, 2, 4]).compute(X)[:, 0], [5, 2, 2, 2, 2])
    projection = Projection((2,), np.ones(1), np.ones(1), np.ones((1, 1)))
    assert projection.compute(X)[:4, 0] == pytest.approx([3, 0, 3, 0])
    key = (8 << 42) + (2 << 21)
    assert Encoding((0, 1, 2), np.array([key]), np.array([[1.0], [0]])).compute(X)[:, 0].tolist() == [
        1,
        0,
        0,
        0,
        0,
    ]


def test_best_blends_more_members_and_shows_progress_to_the_end(mixed):
    data, seen = mixed(300, 2), []
    data = Dataset(data["X"], data["y"].astype(float), 2, levels=np.array(data["levels"]))
    params = Params(preset="best", n_estimators=10)
    result = fit(data, params, progress=seen.append)
    shares = [member["share"] for member in result.params["members"]]
    assert (len(shares), sum(shares)) == (12, pytest.approx(1))
    assert [now.round for now in seen] == list(range(1, len(seen) + 1))
    assert all(now.round <= now.rounds for now in seen)
    assert seen[-1].round == seen[-1].rounds
    assert len(result.train_loss) == len(result.validation_loss) == result.ensemble.n_rounds + 1

    def cancel(now):
        if now.round == len(seen) - 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(data, params, progress=cancel)


def test_best_without_time_stops_after_its_first_turn(train, mixed):
    fitted = train(**mixed(300), preset="best", time_budget=1e-9)
    assert len(fitted.fit.params["members"]) == fitted.model.n_rounds == 1


@pytest.mark.parametrize("n_classes", [0, 3, 30, 700])
@pytest.mark.parametrize("time_budget", [None, 1e6])
def test_no_member_of_best_passes_the_limit_on_nodes(n_classes, time_budget):
    data = Dataset(np.zeros((5000, 5)), np.arange(5000.0) % max(n_classes, 2), n_classes)
    assert len(auto.plan_of(data, Params(preset="best", time_budget=time_budget), False).turns) >= 3


def test_best_shows_no_skill_on_noise(train):
    X = np.random.default_rng(0).normal(size=(3, 200, 6)).round(1) * 10
    losses = [train(own, np.arange(200) % 2, 2, preset="best").validation["log_loss"] for own in X]
    assert np.mean(losses) > np.log(2) - 0.002
