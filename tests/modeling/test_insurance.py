"""The losses for counts and amounts, exposure, and targets that are never negative."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.metrics import mean_tweedie_deviance

from boostd.errors import InvalidData, InvalidParams, InvalidRequest
from boostd.interop.formats import import_model
from boostd.modeling.answers import score
from boostd.modeling.native import dump_model, load_model
from boostd.modeling.preview import preview
from boostd.modeling.training import evaluate_model, fit_model
from tests.interop.asking import ask, assert_onnx_agrees, cells, outputs
from tests.lifecycle import csv, payload
from tests.tables.helpers import as_json

POWERS = {"poisson": 1, "tweedie": 1.5, "gamma": 2}


def policies(n, loss="poisson", rate=0.6, seed=0):
    """Region has enough levels for target statistics. It says much about the exposure, and little else."""
    random = np.random.default_rng(seed)
    age, region = random.normal(size=n), random.integers(0, 40, n)
    years = random.uniform(0.5, 1, n) * np.where(region % 2, 2, 0.2)
    mean = rate * years * np.exp(0.5 * age)
    counts = random.poisson(mean)
    y = {"poisson": counts, "tweedie": random.gamma(counts, 900), "gamma": random.gamma(3, 300 * mean)}[loss]
    return pd.DataFrame({"age": age, "years": years, "region": [f"r{k}" for k in region], "y": y})


def fitted(frame, previous=None, **options):
    return fit_model(payload(frame, **{"target": "y", "exposure": "years"} | options), previous)


@pytest.fixture(scope="module", params=POWERS)
def case(request):
    frame = policies(1500, request.param)
    return request.param, frame, load_model(dump_model(fitted(frame, loss=request.param)))


@pytest.mark.parametrize("preset", ["auto", "classic", "leafwise", "depthwise", "symmetric"])
@pytest.mark.parametrize("loss", POWERS)
def test_predictions_add_up_to_the_training_total(loss, preset):
    frame = policies(3000, loss, rate=0.03).assign(w=lambda frame: 1 + (frame.age > 0))
    model = fitted(frame, loss=loss, preset=preset, weight="w", n_estimators="30")
    assert outputs(model, frame) @ frame.w == pytest.approx(frame.y @ frame.w, rel=1e-6)
    if preset != "auto":
        last = score(model, payload(frame))["metrics"]["loss"]
        assert model.report["history"]["train_loss"][-1] == pytest.approx(last)


def test_poisson_under_auto_meets_its_total_without_an_exposure():
    frame = policies(4000, rate=0.05)
    model = fit_model(payload(frame, target="y", loss="poisson"))
    assert outputs(model, frame).sum() == pytest.approx(frame.y.sum(), rel=0.01)


def test_predictions_are_in_proportion_to_the_exposure_everywhere(case):
    _, frame, model = case
    for rows in (frame[:3], frame[:200]):
        predicted = outputs(model, rows)
        np.testing.assert_allclose(outputs(model, rows.assign(years=3 * rows.years)), 3 * predicted)
        np.testing.assert_allclose(ask("staged_predict", model, rows)["stages"][-1], predicted)
        why = ask("explain", model, rows)
        np.testing.assert_allclose(np.exp(why["base_value"] + why["contributions"].sum(axis=1)), predicted)
        np.testing.assert_allclose(why["contributions"][:, 1], np.log(rows.years))
    assert_onnx_agrees(model, frame[:200])
    assert model.describe()["exposure"] == "years"


def test_no_column_is_derived_from_the_exposure_even_where_that_would_gain():
    frame = policies(1500)
    frame["y"] = np.random.default_rng(0).poisson(3 * frame.years * np.exp(frame.age * frame.years / 2))
    model, rows = fitted(frame, loss="poisson"), frame[:200]
    np.testing.assert_allclose(outputs(model, rows.assign(years=3 * rows.years)), 3 * outputs(model, rows))


def test_held_out_figures_are_those_of_new_rows(case):
    loss, _, model = case
    new = policies(20_000, loss, seed=1)
    found, predicted = score(model, payload(new))["metrics"], outputs(model, new)
    assert found["deviance"] == pytest.approx(mean_tweedie_deviance(new.y, predicted, power=POWERS[loss]))
    assert found["actual_over_expected"] == pytest.approx(new.y.sum() / predicted.sum())
    held, baselines = model.report["validation"], model.report["baselines"]
    assert held["deviance"] == pytest.approx(found["deviance"], rel=0.1)
    assert model.report["history"]["validation_loss"][-1] == pytest.approx(held["loss"], rel=0.02)
    flat = mean_tweedie_deviance(new.y, new.years * new.y.sum() / new.years.sum(), power=POWERS[loss])
    assert baselines["constant"]["deviance"] == pytest.approx(flat, rel=0.1)
    assert baselines["linear"]["deviance"] == pytest.approx(held["deviance"], rel=0.1)
    assert model.describe()["feature_importances"][0] > 0.7  # The region only stands in for the exposure.


def test_an_evaluation_gives_every_model_the_exposure():
    request = payload(policies(1200), target="y", exposure="years", loss="poisson", folds=2)
    for result in evaluate_model(request)["results"]:
        assert result["metrics"]["actual_over_expected"] == pytest.approx(1, abs=0.15)
        assert result["metrics"]["r2"] > 0.15


def test_a_preview_takes_an_exposure_without_a_loss():
    assert preview(payload(policies(100), target="y", exposure="years"))["split"]["kind"] == "random"


def test_a_validation_set_has_its_own_exposures():
    frame, new = policies(500, "tweedie"), policies(300, "tweedie", seed=1)
    params = {"loss": "tweedie", "tweedie_power": 1.2, "n_estimators": 20}
    request = as_json(
        X=cells(frame), target="y", exposure="years", params=params, validation={"X": cells(new)}
    )
    model = fit_model(request)
    expected = mean_tweedie_deviance(new.y, outputs(model, new), power=1.2)
    assert model.report["validation"]["deviance"] == pytest.approx(expected)
    assert model.report["history"]["validation_loss"][-1] == pytest.approx(expected / 2)


def test_a_refit_keeps_the_exposure_and_the_power():
    frame = policies(300, "tweedie")
    first = fitted(frame, loss="tweedie", tweedie_power="1.3", n_estimators="5")
    second = fit_model(payload(frame[["y", "region", "age", "years"]]), first.recipe)
    assert (second.describe()["exposure"], second.loss.level) == ("years", 1.3)
    assert fit_model(payload(frame, loss="poisson"), first.recipe).loss.name == "poisson"
    assert fit_model(payload(frame, loss="huber", exposure=""), first.recipe).ensemble.exposure is None


@pytest.mark.parametrize("years", [0, -1, None, 1e99])
def test_a_bad_exposure_is_refused_by_its_place(years):
    frame = policies(50).drop(columns="region")
    model = fitted(frame, loss="poisson", n_estimators="2")
    frame.loc[2, "years"] = years
    for attempt in (
        lambda: fitted(frame, loss="poisson"),
        lambda: outputs(model, frame),
        lambda: outputs(model, frame[:3].astype(object).where(frame.notna(), None)),
        lambda: outputs(model, frame[["age", "years"]].to_numpy()),
    ):
        with pytest.raises(InvalidData, match=r"column ('years'|1), .*exposure"):
            attempt()


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"loss": "gamma"}, InvalidData, "gamma loss needs targets above 0"),
        ({"task": "regression"}, InvalidParams, "`exposure` is for the losses"),
        ({"loss": "poisson", "tweedie_power": "1.5"}, InvalidParams, "set `loss` to 'tweedie'"),
        ({"loss": "tweedie", "tweedie_power": "2"}, InvalidParams, "less than 2"),
        ({"loss": "poisson", "weight": "years"}, InvalidRequest, "needs no `weight`"),
        ({"loss": "poisson", "monotone_constraints": "years:-1"}, InvalidParams, "rise with the exposure"),
        ({"loss": "poisson", "drop": "age,region"}, InvalidData, "No column is left"),
    ],
)
def test_refusals_name_their_cause(options, error, cause):
    with pytest.raises(error, match=cause):
        fitted(policies(50), **options)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
@pytest.mark.parametrize("loss", POWERS)
def test_an_imported_model_is_refitted_with_its_objective(library, loss):
    frame = policies(200, "gamma").drop(columns="region")
    X, power = frame[["age", "years"]], {"tweedie_variance_power": 1.3} if loss == "tweedie" else {}
    if library == "lightgbm":
        params = {"objective": loss, "verbose": -1, "num_threads": 1} | power
        file = lightgbm.train(params, lightgbm.Dataset(X, frame.y), 3).model_to_string().encode()
    else:
        params = {"objective": f"{'count' if loss == 'poisson' else 'reg'}:{loss}", "nthread": 1} | power
        file = bytes(xgboost.train(params, xgboost.DMatrix(X, frame.y), 3).save_raw("json"))
    imported = load_model(dump_model(import_model(file, library)))
    params = fit_model(payload(frame, target="y"), imported.recipe).report["params"]
    assert (params["preset"], params["loss"], params.get("tweedie_power")) == (
        "auto",
        loss,
        1.3 if power else None,
    )


def houses(n, seed):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(n, 5)), columns=list("abcde"))
    return X.assign(y=np.exp(11 + X.sum(axis=1) * 0.8 + random.normal(0, 0.3, n)))


def test_prices_are_never_predicted_negative_and_explanations_still_add_up():
    frame, new = houses(600, 0), houses(1000, 1)
    model = load_model(dump_model(fit_model(payload(frame, target="y"))))
    predicted, why = outputs(model, new), ask("explain", model, new)
    assert predicted.min() == model.describe()["floor"] == pytest.approx(frame.y.min() / 2)
    assert outputs(model, new.iloc[[predicted.argmin()]]) == predicted.min()
    assert np.min(ask("staged_predict", model, new)["stages"]) > 0
    np.testing.assert_allclose(why["base_value"] + why["contributions"].sum(axis=1), predicted)
    assert "floor" in why["warnings"][0]
    assert_onnx_agrees(model, new.drop(columns="y"))


def test_a_target_with_a_negative_value_has_no_floor():
    frame = houses(100, 0)
    assert fit_model(payload(frame.assign(y=frame.y - frame.y.median()), target="y")).ensemble.floor is None


def test_exposure_over_http(server):
    frame, client = policies(400), server.client
    for rounds in (1, 30):
        options = {
            "target": "y",
            "loss": "poisson",
            "exposure": "years",
            "n_estimators": rounds,
            "max_depth": 1,
        }
        assert client.put("/models/claims", **csv(frame, **options)).is_success
    assert (
        client.post("/models/claims/compare", **csv(policies(3000, seed=1), versions="1,2")).json()["better"]
        == 2
    )
    columns = {"age": [0.0, 0.0], "years": [1.0, 0.25], "region": ["r1", "r1"]}
    inputs = [
        {"name": name, "shape": [2], "datatype": "BYTES" if name == "region" else "FP64", "data": data}
        for name, data in columns.items()
    ]
    year, quarter = client.post("/v2/models/claims/infer", json={"inputs": inputs}).json()["outputs"][0][
        "data"
    ]
    assert year == pytest.approx(4 * quarter)
    refused = client.post("/models/claims/predict", json={"X": columns | {"years": [1, 0]}})
    assert refused.status_code == 422
    assert "must be above 0" in refused.json()["detail"]
