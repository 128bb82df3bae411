import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import ndcg_score

from boostd.errors import InvalidData, InvalidParams, InvalidRequest
from boostd.modeling.answers import score
from boostd.modeling.native import dump_model, load_model
from boostd.modeling.training import evaluate_model, fit_model
from tests.interop.asking import ask, assert_onnx_agrees, cells, outputs
from tests.lifecycle import csv, payload
from tests.tables.helpers import as_json

RANKING = {"target": "y", "task": "ranking", "group": "query"}


def searches(n_queries, seed=0):
    """The rows of the queries are shuffled together. `ease` moves a whole query, and so orders nothing."""
    random = np.random.default_rng(seed)
    query = random.permutation(np.repeat(np.arange(n_queries), random.integers(2, 25, n_queries)))
    match, noise, luck = random.normal(size=(3, len(query)))
    ease = random.normal(size=n_queries)[query]
    y = np.digitize(match + ease + luck / 2, [0.5, 1.5, 2.5])
    return pd.DataFrame(
        {"query": [f"q{k}" for k in query], "match": match, "noise": noise, "ease": ease, "y": y}
    )


def ndcg(frame, scores):
    queries = [rows for _, rows in frame.assign(score=scores).groupby("query") if rows.y.any()]
    return np.mean([ndcg_score([2**rows.y - 1], [rows.score], k=10) for rows in queries])


FRAME, NEW = searches(120), searches(150, seed=1)
BEST = ndcg(NEW, NEW.match)


@pytest.fixture(scope="module")
def model():
    return load_model(dump_model(fit_model(payload(FRAME, **RANKING))))


def test_auto_ranks_shuffled_rows_and_reports_what_new_queries_get(model):
    described, found = model.describe(), score(model, payload(NEW), staged=True)
    assert (described["task"], described["split"]["kind"]) == ("ranking", "group")
    assert model.schema.names == ["match", "noise", "ease"]
    assert found["metrics"]["ndcg"] == pytest.approx(ndcg(NEW, outputs(model, NEW)))
    assert found["metrics"]["ndcg"] > BEST - 0.02
    assert found["stages"][-1] == found["metrics"]
    assert described["validation"]["ndcg"] == pytest.approx(ndcg(FRAME, FRAME.match), abs=0.03)
    assert described["baselines"]["constant"]["ndcg"] == pytest.approx(ndcg(FRAME, 0))
    assert described["skill"]["is_clear"]


@pytest.mark.parametrize("preset", ["classic", "leafwise", "depthwise", "symmetric"])
def test_every_preset_ranks(preset):
    model = fit_model(payload(FRAME, **RANKING, preset=preset, n_estimators="30", n_iter_no_change="10"))
    assert score(model, payload(NEW))["metrics"]["ndcg"] > BEST - 0.06


def test_a_file_sorted_by_relevance_shows_no_skill_in_noise():
    frame = FRAME.drop(columns="match").sort_values(["query", "y"], ascending=False)
    report = fit_model(payload(frame, **RANKING)).report
    assert report["validation"]["ndcg"] == pytest.approx(ndcg(frame, 0), abs=0.04)
    assert not report["skill"]["is_clear"]


def test_scores_are_explained_staged_and_exported(model):
    rows = NEW[["match", "noise", "ease"]][:100]
    scores, why = outputs(model, rows), ask("explain", model, rows)
    np.testing.assert_allclose(why["base_value"] + why["contributions"].sum(axis=1), scores, atol=1e-12)
    np.testing.assert_allclose(ask("staged_predict", model, rows)["stages"][-1], scores)
    assert_onnx_agrees(model, rows)


def test_a_validation_set_has_its_own_queries():
    request = as_json(X=cells(FRAME), **RANKING, params={"n_estimators": 10}, validation={"X": cells(NEW)})
    model = fit_model(request)
    assert model.report["validation"]["ndcg"] == pytest.approx(ndcg(NEW, outputs(model, NEW)))


def test_an_evaluation_ranks_by_ndcg():
    found = evaluate_model(payload(FRAME, **RANKING, folds=2))
    ndcgs = [result["metrics"]["ndcg"] for result in found["results"]]
    assert (found["metric"], found["results"][-1]["name"]) == ("ndcg", "constant")
    assert ndcgs == sorted(ndcgs, reverse=True)


def test_clicks_may_be_booleans_and_the_loss_implies_the_task():
    request = payload(
        FRAME.assign(y=FRAME.y > 0), target="y", group="query", loss="lambdarank", n_estimators="9"
    )
    assert score(fit_model(request), payload(NEW.assign(y=NEW.y > 0)))["metrics"]["ndcg"] > 0.9


@pytest.mark.parametrize(
    ("frame", "options", "error", "cause"),
    [
        (FRAME, {"group": ""}, InvalidRequest, "name it in `group`"),
        (FRAME, {"loss": "huber"}, InvalidParams, "is for regression"),
        (FRAME.assign(y=FRAME.y - 1), {}, InvalidData, "negative.*from 0 to 31"),
        (FRAME.assign(y=FRAME.y * 20), {}, InvalidData, "too high.*from 0 to 31"),
        (FRAME.assign(query=range(len(FRAME))), {}, InvalidData, "no order to learn"),
        (FRAME.assign(query=FRAME["query"].shift()), {}, InvalidData, "every row needs its query"),
    ],
)
def test_refusals_name_their_cause(frame, options, error, cause):
    with pytest.raises(error, match=cause):
        fit_model(payload(frame, **RANKING | options))


def test_scoring_needs_the_queries(model):
    renamed = NEW.rename(columns={"query": "search"})
    with pytest.raises(InvalidRequest, match="name it in `group`"):
        score(model, payload(renamed))
    assert score(model, payload(renamed, group="search")) == score(model, payload(NEW))


def test_refits_are_guarded_and_compared_over_http(server):
    client, shuffled = server.client, FRAME.assign(y=np.random.default_rng(0).permutation(FRAME.y))
    assert client.put("/models/search", **csv(FRAME, **RANKING)).is_success
    assert client.put("/models/search", **csv(shuffled)).json()["code"] == "no_skill"
    assert client.put("/models/search", **csv(shuffled, activate="false")).json()["task"] == "ranking"
    compared = client.post("/models/search/compare", **csv(NEW)).json()
    assert (compared["better"], compared["n_independent"]) == (1, 150)
    assert compared["results"][0]["value"] == pytest.approx(1 - compared["results"][0]["metrics"]["ndcg"])
