"""The preset `auto`, and the numbers that it reports."""

import numpy as np
import pytest
from sklearn import datasets
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from boostd.core.dataset import Dataset
from boostd.core.evaluation import baselines, metrics
from boostd.core.evaluation.cross_validation import evaluate
from boostd.core.losses import LOSSES, make_loss
from boostd.core.params import Params
from boostd.core.prediction.predictor import Predictor
from boostd.core.training import auto
from boostd.core.training.curves import loss_curve
from boostd.core.training.splits import RandomSplit
from boostd.errors import InvalidParams


@pytest.mark.parametrize(
    ("loss", "classes"),
    [
        *(
            (name, 2 * (Params(loss=name).task == "classification"))
            for name in LOSSES
            if name != "lambdarank"
        ),
        ("log_loss", 3),
    ],
)
def test_every_loss_gives_one_ordinary_model_with_honest_numbers(train, mixed, loss, classes):
    data, test = mixed(600, classes), mixed(4000, classes, seed=1)
    fitted = train(**data, loss=loss, weight=np.random.default_rng(0).uniform(0.5, 1.5, 600))
    fit, real = fitted.fit, fitted.loss.mean(test["y"], fitted.raw(test["X"]))
    assert fit.params["preset"] == "auto"
    assert len(fit.train_loss) == len(fit.validation_loss) == fitted.model.n_rounds + 1
    assert fitted.validation["loss"] == pytest.approx(real, rel=0.2)
    assert max(real, fitted.validation["loss"]) < 0.85 * fitted.baselines["constant"]["loss"]
    assert fitted.baselines["linear"]["loss"] < fitted.baselines["constant"]["loss"]


def test_the_training_curve_is_that_of_the_served_stages(train, mixed):
    data = mixed(300)
    fitted = train(**data)
    staged = [fitted.loss.mean(data["y"], raw) for raw in Predictor(fitted.model).staged_raw(data["X"])]
    assert fitted.fit.train_loss[1:] == pytest.approx(staged)


def test_a_curve_in_pieces_is_that_of_all_its_rows_on_any_threads(train, mixed):
    fitted, many = train(**mixed(300), preset="leafwise", n_estimators=5), mixed(150_000, seed=1)
    data = Dataset(many["X"], many["y"], weight=np.linspace(0.1, 2, 150_000))
    parts = [(fitted.model, rows) for rows in np.split(np.arange(len(data)), [100])]
    stages = Predictor(fitted.model).staged_raw(data.X)
    curve = loss_curve(parts, data, 2)
    assert curve[1:] == pytest.approx([fitted.loss.mean(data.y, raw, data.weight) for raw in stages])
    assert curve == loss_curve(parts, data, 1)


def test_pure_noise_shows_no_skill(train):
    reports = []
    for seed in range(12):
        random = np.random.default_rng(seed)
        X = np.column_stack(
            [random.normal(size=(200, 8)), random.integers(0, 25, 200), random.integers(0, 90, 200)]
        )
        reports.append(train(X, np.arange(200) % 2, 2, levels=[0] * 8 + [25, 90]).validation)
    assert np.mean([report["auc"] for report in reports]) == pytest.approx(0.5, abs=0.035)
    assert np.mean([report["log_loss"] for report in reports]) == pytest.approx(np.log(2) + 0.005, abs=0.008)


def test_given_parameters_are_kept(train, mixed):
    fitted = train(
        **mixed(500), preset="auto", n_estimators=7, max_leaves=3, learning_rate=0.2, min_samples_leaf=40
    )
    assert fitted.model.n_rounds == 7
    assert np.diff(fitted.model.tree_starts).max() == 5
    assert fitted.model.nodes["cover"].min() >= 40
    assert fitted.fit.params["learning_rate"] == 0.2


def test_a_posted_validation_set_replaces_the_folds(train, mixed):
    data, held = mixed(500), mixed(200, seed=1)
    fitted = train(**data, validation=(held["X"], held["y"]))
    assert fitted.fit.params["folds"] == 1
    assert fitted.validation["loss"] == pytest.approx(fitted.loss.mean(held["y"], fitted.raw(held["X"])))
    assert fitted.fit.validation_loss[-1] == pytest.approx(fitted.validation["loss"])


@pytest.mark.parametrize("shape", [(1_000, 20_000), (60_000, 700), (300_000, 5), (5_000_000, 50)])
def test_large_tables_keep_both_main_kinds_of_tree(shape):
    data = Dataset(np.broadcast_to(0.0, shape), np.arange(shape[0]) % 2.0, 2)
    plan = auto.plan_of(data, Params(), has_validation=False)
    assert [member.growth for member in plan.members] == ["best_first", "symmetric"]


def test_the_time_budget_is_kept_to(train, mixed):
    fitted = train(**mixed(500), time_budget=1e-9)
    assert fitted.model.n_rounds == 1
    assert "time budget" in fitted.fit.warnings[0]


def test_monotone_constraints_hold_in_the_blend(train, mixed):
    data = mixed(500)
    fitted = train(**data, monotone_constraints=[1, 1] + [0] * 6)
    grid = np.repeat(data["X"][:30], 50, axis=0)
    grid[:, 1] = np.tile(np.linspace(-3, 3, 50), 30)
    assert np.diff(fitted(grid).reshape(30, 50)).min() >= -1e-12
    assert fitted.model.importances()[1] > 0


@pytest.mark.parametrize("n_rows", [2, 3, 5, 19, 20, 21, 60])
@pytest.mark.parametrize("classes", [0, 2, 3])
def test_few_rows_and_lone_classes(train, n_rows, classes):
    y = np.minimum(np.arange(n_rows), max(1, classes - 1))
    fitted = train(np.arange(n_rows), y, classes and len(set(y)))
    assert np.isfinite([*fitted.fit.train_loss, *fitted.fit.validation_loss, fitted.validation["loss"]]).all()
    assert fitted.fit.train_loss[-1] <= fitted.fit.train_loss[0]


@pytest.mark.parametrize("preset", ["classic", "leafwise", "symmetric", "auto"])
@pytest.mark.parametrize("n_ids", [300, 2000])
def test_random_ids_gain_nothing(train, mixed, preset, n_ids):
    data, random = mixed(2000, 2), np.random.default_rng(0)
    data |= {
        "X": np.column_stack([data["X"], random.permutation(2000) % n_ids]),
        "levels": [*data["levels"], n_ids],
    }
    assert train(**data, preset=preset, n_estimators=30).model.importances()[-1] == 0


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_many_levels_are_learnt_without_leaking_the_target(train, classes):
    random = np.random.default_rng(0)
    x = random.integers(0, 30_000, 100_000)
    y = x % 3 + random.normal(size=len(x))
    y = np.digitize(y, [1, 2][: classes - 1]) if classes else y
    fitted = train(
        x, y, classes, levels=[30_000], preset="leafwise", n_estimators=30, validation_fraction=0.2
    )
    # A leak would show as a training loss far below the held-out one.
    assert fitted.fit.validation_loss[-1] < fitted.fit.train_loss[-1] < 0.95 * fitted.fit.train_loss[0]
    (encoding,) = fitted.model.derived
    assert (encoding.values[-1] == 0).all()  # Statistics are centred, so an unseen level has the prior.


def test_auto_finds_an_effect_that_only_a_pair_of_columns_has(train):
    random = np.random.default_rng(0)
    X = random.integers(0, 40, (12_000, 3))
    y = random.normal(size=(40, 40))[X[:, 0], X[:, 2]] + random.normal(size=len(X)) / 2
    fitted = train(X, y, levels=[40] * 3)
    assert fitted.validation["r2"] > 0.65
    assert fitted.model.importances()[[0, 2]].min() > 0.4
    assert (0, 2) in [encoding.columns for encoding in fitted.model.derived]


@pytest.mark.parametrize("load", [datasets.load_breast_cancer, datasets.load_wine, datasets.load_diabetes])
def test_the_linear_baseline_is_scikit_learns(load):
    X, y = load(return_X_y=True)
    classes = 0 if load is datasets.load_diabetes else len(set(y))
    data = Dataset(X, y.astype(float), classes)
    fold, loss = (
        RandomSplit().folds(data, 5, 0)[0],
        make_loss("log_loss" if classes else "squared_error", data.n_outputs),
    )
    theirs = make_pipeline(StandardScaler(), LogisticRegression() if classes else Ridge()).fit(
        X[fold.train], y[fold.train]
    )
    expected = (theirs.predict_proba if classes else theirs.predict)(X[fold.held])
    np.testing.assert_allclose(loss.link(baselines.linear(data, fold, loss, 0)), expected, atol=0.05)


def test_on_breast_cancer_the_linear_baseline_wins_and_the_evaluation_says_so():
    X, y = datasets.load_breast_cancer(return_X_y=True)
    answer = evaluate(Dataset(X, y.astype(float), 2), Params(preset="leafwise"), metrics.of_classes)
    accuracy = {result["name"]: result["metrics"]["accuracy"] for result in answer["results"]}
    assert answer["best"] == answer["results"][0]["name"] == "linear"
    assert answer["verdict"].startswith("A baseline wins")
    assert accuracy == pytest.approx(
        {"linear": 0.981, "boosting": 0.965, "forest": 0.960, "constant": 0.627}, abs=0.015
    )
    assert all(0 < result["std"]["log_loss"] < 0.2 for result in answer["results"])


@pytest.mark.parametrize(
    ("loss", "classes"), [("quantile", 0), ("poisson", 0), ("exponential", 2), ("log_loss", 4)]
)
def test_every_model_of_an_evaluation_beats_the_constant(mixed, loss, classes):
    data = mixed(600, classes)
    data = Dataset(
        data["X"], data["y"].astype(float), classes, np.linspace(1, 2, 600), np.array(data["levels"])
    )
    measure = metrics.of_classes if data.n_classes else metrics.of_numbers
    answer = evaluate(data, Params(loss=loss, n_estimators=40), measure, folds=3)
    losses = {result["name"]: result["metrics"]["loss"] for result in answer["results"]}
    constant = losses.pop("constant")
    assert losses.keys() == {"boosting", "linear", "forest"}
    assert max(losses.values()) < 0.95 * constant
    with pytest.raises(InvalidParams, match="from 2 to 50"):
        evaluate(data, Params(), measure, folds=1)
