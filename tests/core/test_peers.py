"""The presets against the libraries whose algorithms they are."""

import numpy as np
import pytest
import xgboost
from sklearn import datasets
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor


def hastie(return_X_y):
    X, y = datasets.make_hastie_10_2(1560, random_state=0)
    return X, y > 0


def weighted(load):
    X, y = load(return_X_y=True)
    # scikit-learn breaks ties between splits at random; random weights leave none.
    return X, y, np.random.default_rng(0).uniform(0.5, 1.5, len(y))


@pytest.mark.parametrize(
    ("load", "loss"),
    [
        (datasets.load_breast_cancer, "log_loss"),
        (datasets.load_wine, "log_loss"),
        (hastie, "log_loss"),
        (hastie, "exponential"),
    ],
)
def test_classic_gives_scikit_learns_probabilities(train, load, loss):
    X, y, weight = weighted(load)
    theirs = GradientBoostingClassifier(loss=loss, random_state=0).fit(X, y, weight)
    ours = train(X, y, len(set(y)), weight, preset="classic", loss=loss)
    np.testing.assert_allclose(ours(X), theirs.predict_proba(X), rtol=0, atol=1e-6)
    assert ours.labels(X) == theirs.predict(X).tolist()


def test_classic_gives_scikit_learns_predictions_and_importances(train):
    X, y, weight = weighted(datasets.load_diabetes)
    theirs = GradientBoostingRegressor(random_state=0).fit(X, y, weight)
    ours = train(X, y, weight=weight, preset="classic")
    np.testing.assert_allclose(ours(X), theirs.predict(X), rtol=0, atol=1e-6)
    np.testing.assert_allclose(ours.fit.train_loss[1:], theirs.train_score_, rtol=1e-9)
    # Where two features part a node alike, either may get the gain.
    np.testing.assert_allclose(ours.model.importances(), theirs.feature_importances_, atol=0.01)


@pytest.mark.parametrize(
    ("classes", "objective"), [(0, "reg:squarederror"), (2, "binary:logistic"), (3, "multi:softprob")]
)
@pytest.mark.parametrize(
    "penalties",
    [
        {},
        {"reg_lambda": 25.0},
        {"reg_alpha": 4.0},
        {"gamma": 6.0},
        {"reg_lambda": 7.0, "reg_alpha": 2.0, "gamma": 3.0, "min_child_weight": 9.0},
    ],
)
def test_depthwise_gives_xgboosts_leaf_values(train, classes, objective, penalties):
    random = np.random.default_rng(1)
    X = random.integers(0, 40, (6000, 5)).astype(float)  # Few values, so that both have the same bins.
    y = np.sin(X[:, 0] / 5) + X[:, 1] * X[:, 2] / 400 + random.normal(size=len(X))
    y = np.digitize(y, [0.7, 1.9][: classes - 1]) if classes else y
    ours = train(X, y, classes, preset="depthwise", n_estimators=1, max_depth=4, **penalties)

    data = xgboost.DMatrix(X, y, base_margin=np.tile(ours.model.base, (len(X), 1)))
    params = {"objective": objective, "max_depth": 4, "nthread": 1, **penalties}
    theirs = xgboost.train(params | ({"num_class": 3} if classes == 3 else {}), data, 1)
    assert len(np.unique(ours.raw(X)[:, 0])) > 4
    np.testing.assert_allclose(
        ours.raw(X), theirs.predict(data, output_margin=True).reshape(len(X), -1), atol=2e-6
    )
