"""The estimators among scikit-learn's own tools."""

import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import parametrize_with_checks

from benchmarks.serving import ROOT
from boostd import Classifier, Ranker, Regressor
from boostd.core.params import Params
from boostd.modeling.requests import FitOptions

pytestmark = pytest.mark.filterwarnings("ignore::boostd.BoostdWarning")

X = pd.read_csv(ROOT / "examples/churn.csv", parse_dates=["joined"])
Y = X.pop("churn")
OF_NUMBERS, OF_CLASSES = {"quantile", "tweedie_power", "exposure"}, {"positive", "threshold"}
WEIGHTS_ARE_NOT_COPIES = {
    f"check_sample_weight_equivalence_on_{kind}_data": "Folds, bins and leaf sizes count rows, not weights."
    for kind in ("dense", "sparse")
}


@parametrize_with_checks([Classifier(), Regressor()], expected_failed_checks=lambda _: WEIGHTS_ARE_NOT_COPIES)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("kind", "of_other_tasks"),
    [(Classifier, OF_NUMBERS), (Regressor, OF_CLASSES), (Ranker, OF_NUMBERS | OF_CLASSES)],
)
def test_every_parameter_and_option_is_a_keyword(kind, of_other_tasks):
    wanted = {*Params.model_fields, *FitOptions.model_fields, "n_jobs"} - {"task", "inherit"} - of_other_tasks
    assert set(inspect.signature(kind).parameters) == wanted == set(kind().get_params())


def test_a_search_takes_numpy_values_and_weights():
    grid = {"n_estimators": np.array([1, 30]), "learning_rate": np.array([0.1], np.float32)}
    search = GridSearchCV(
        Classifier(preset="leafwise"), grid, cv=2, scoring="neg_log_loss", error_score="raise"
    )
    search.fit(X, Y, sample_weight=np.arange(len(X)) % 3 + 1)
    assert search.best_estimator_.describe()["n_iterations"] == 30


def test_a_pipeline_hands_over_sparse_rows():
    pipeline = make_pipeline(OneHotEncoder(handle_unknown="ignore"), Classifier(preset="leafwise"))
    assert cross_val_score(pipeline, X[["plan", "support_calls"]], Y, cv=2, scoring="roc_auc").min() > 0.6


def test_a_depth_of_none_is_no_limit():
    depths = [
        Classifier(preset="classic", n_estimators=1, **given).fit(X, Y).describe()["params"]["max_depth"]
        for given in ({}, {"max_depth": None})
    ]
    assert depths == [3, None]


def test_a_pickle_keeps_the_model_and_a_clone_does_not():
    model = Classifier(preset="leafwise", drop=["region"]).fit(X, Y)
    assert (pickle.loads(pickle.dumps(model)).predict_proba(X) == model.predict_proba(X)).all()
    assert clone(model).get_params() == model.get_params()
    assert not hasattr(clone(model), "feature_importances_")
