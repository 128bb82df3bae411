"""Intervals, the positive class, thresholds and reasons, through a running service."""

import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from boostd.core.dataset import Dataset
from boostd.core.evaluation.effects import partial_dependence
from boostd.core.params import Params
from boostd.core.prediction.predictor import Predictor
from boostd.core.training.fitting import fit
from boostd.tables.payload import ARROW, CSV, PARQUET
from tests.interop.asking import run_onnx
from tests.support import ok, refused


def prices(n, seed):
    """The noise is skewed, and five times as wide where `risk` is high."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"size": random.uniform(0, 3, n), "risk": random.uniform(0, 1, n)})
    X["town"] = random.choice(["north", "south"], n)
    y = 4 * X["size"] + 3 * (X["town"] == "south") + random.exponential(np.where(X["risk"] > 0.5, 2.5, 0.5))
    return {"X": X.to_dict("list"), "y": y.tolist()}


def loans(n, seed):
    random = np.random.default_rng(seed)
    debt, noise = random.normal(size=(2, n))
    y = np.where(random.random(n) < 1 / (1 + np.exp(2.5 - 1.5 * debt)), "bad", "good")
    return {"X": {"debt": debt.tolist(), "noise": noise.tolist()}, "y": y.tolist()}


NEW_PRICES, NEW_LOANS = prices(6000, 1), loans(3000, 1)
LOANS = {"X": NEW_LOANS["X"]}


@pytest.fixture(scope="module")
def ask(server):
    client = server.client
    ok(client.put("/models/price", json=prices(3000, 0)), 201)
    ok(client.put("/models/good", json=loans(1500, 0)), 201)
    rising = {"params": {"monotone_constraints": {"debt": 1}}, "positive": "bad", "threshold": 0.2}
    ok(client.put("/models/bad", json=loans(1500, 0) | rising), 201)
    return lambda path, body, status=200: ok(client.post(f"/models/{path}", json=body), status)


@pytest.mark.parametrize("level", [0.5, 0.9, 0.99])
def test_intervals_cover_their_share_of_easy_and_of_hard_rows(ask, level):
    answer = ask(f"price/predict?interval={level}", {"X": NEW_PRICES["X"]})
    lower, point, upper = (np.array(answer[key]) for key in ("lower", "predictions", "upper"))
    is_inside, is_hard = (
        (lower <= NEW_PRICES["y"]) & (NEW_PRICES["y"] <= upper),
        np.array(NEW_PRICES["X"]["risk"]) > 0.5,
    )
    assert ((lower >= 0) & (lower <= point) & (point <= upper)).all()
    assert is_inside.mean() == pytest.approx(level, abs=0.025)
    assert min(is_inside[is_hard].mean(), is_inside[~is_hard].mean()) > level - 0.15 * (1 - level) - 0.01
    assert (upper - lower)[is_hard].mean() > 3 * (upper - lower)[~is_hard].mean()
    assert ask(f"price/score?interval={level}", NEW_PRICES)["coverage"] == pytest.approx(is_inside.mean())


def test_a_level_beyond_the_evidence_is_wider_and_says_so(ask):
    row = {"X": {"size": 2, "risk": 0.9, "town": "north"}}
    usual, extreme = (ask("price/predict", row | {"interval": level}) for level in (0.99, 0.999999))
    assert extreme["upper"] > usual["upper"]
    assert (usual["warnings"], "extrapolated" in extreme["warnings"][0]) == ([], True)
    assert "lower" not in ask("price/predict", row)


def test_a_version_without_intervals_says_how_to_get_them(server, ask):
    request, rows = prices(300, 0) | {"params": {"preset": "leafwise"}}, {"X": prices(3, 1)["X"]}
    ok(server.client.put("/models/plain", json=request), 201)
    assert "validation_fraction" in ask("plain/predict?interval=0.9", rows, 422)["detail"]
    ok(server.client.put("/models/plain", json=request | {"params": {"validation_fraction": 0.3}}))
    assert len(ask("plain/predict?interval=0.9", rows)["lower"]) == 3
    assert "classifier" in ask("good/predict?interval=0.9", LOANS, 422)["detail"]
    assert "interval" in ask("price/predict?interval=90", rows, 422)["detail"]


def test_each_figure_says_which_class_it_is_for(ask):
    good, other, bad = (
        ask(path, NEW_LOANS) for path in ("good/score", "good/score?positive=bad", "bad/score")
    )
    assert [each["positive_class"] for each in (good, other, bad)] == ["good", "bad", "bad"]
    assert good["metrics"]["average_precision"] > 0.9 > 0.6 > bad["metrics"]["average_precision"]
    assert [each["average_precision"] for each in good["by_class"]] == [
        other["metrics"]["average_precision"],
        good["metrics"]["average_precision"],
    ]
    assert other["metrics"]["log_loss"] == pytest.approx(good["metrics"]["log_loss"])
    assert other["confusion_matrix"] == good["confusion_matrix"]
    assert sum(bad["confusion_matrix"][0]) == NEW_LOANS["y"].count("bad")


def test_constraints_explanations_and_effects_speak_of_the_positive_class(server, ask):
    rows = {"X": {"debt": [-2, 0, 2], "noise": [0, 0, 0]}}
    answer, reasons = ask("bad/predict_proba", rows), ask("bad/explain", rows)
    chances = np.array(answer["probabilities"])[:, answer["classes"].index("bad")]
    assert answer["classes"] == ["bad", "good"]
    assert chances[0] < chances[1] < 0.2 < chances[2]
    assert (reasons["positive_class"], reasons["raw"]) == (
        "bad",
        pytest.approx(np.log(chances / (1 - chances))),
    )
    effect = ok(server.client.get("/models/bad/effects?feature=debt"))["predictions"]
    assert effect == sorted(effect)
    assert effect[-1] > 10 * effect[0]


def test_a_stored_threshold_is_used_everywhere_unless_a_request_gives_its_own(server, ask):
    client, chances = server.client, np.array(ask("bad/predict_proba", LOANS)["probabilities"])[:, 0]
    expected = np.where(chances >= 0.2, "bad", "good").tolist()
    assert ask("bad/predict", LOANS)["predictions"] == expected
    assert ask("bad/score", NEW_LOANS)["metrics"]["accuracy"] == np.mean(np.array(expected) == NEW_LOANS["y"])
    inputs = [{"name": k, "datatype": "FP64", "shape": [len(v)], "data": v} for k, v in LOANS["X"].items()]
    assert ok(client.post("/v2/models/bad/infer", json={"inputs": inputs}))["outputs"][0]["data"] == expected
    exported = run_onnx(client.get("/models/bad/export?format=onnx").content, pd.DataFrame(LOANS["X"]))
    assert exported["predict"].tolist() == expected
    np.testing.assert_allclose(exported["predict_proba"][:, 0], chances)
    assert (
        ask("bad/predict", LOANS | {"threshold": 0.4})["predictions"].count("bad") == (chances >= 0.4).sum()
    )
    assert ask("bad/score?threshold=0", NEW_LOANS)["metrics"]["recall"] == 1

    staged = ok(client.put("/models/bad?activate=false", json=loans(200, 2)))
    assert (staged["positive_class"], staged["threshold"]) == ("bad", 0.2)
    assert ok(client.put("/models/bad?activate=false&threshold=", json=loans(200, 2)))["threshold"] is None


def test_the_best_threshold_is_the_cheapest_of_all(ask):
    answer = ask("bad/score?cost_fp=1&cost_fn=9", NEW_LOANS)
    chances, is_bad = (
        np.array(ask("bad/predict_proba", LOANS)["probabilities"])[:, 0],
        np.array(NEW_LOANS["y"]) == "bad",
    )

    def cost(threshold):
        return ((chances >= threshold) & ~is_bad).sum() + 9 * ((chances < threshold) & is_bad).sum()

    assert cost(answer["best_threshold"]) == min(map(cost, chances))
    assert answer["best_threshold"] == pytest.approx(0.1, abs=0.06)
    assert [each["cost"] for each in answer["thresholds"]] == [
        cost(each["threshold"]) for each in answer["thresholds"]
    ]


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("/models?positive=ugly", loans(60, 0), "'bad', 'good'"),
        ("/models?threshold=0.2", prices(60, 0), "two classes"),
        ("/models/bad/score?cost_fp=1", loans(60, 0), "go together"),
        ("/models/price/score?cost_fp=1&cost_fn=2", prices(60, 0), "two classes"),
    ],
)
def test_bad_options_name_their_cause(server, ask, path, body, cause):
    assert cause in refused(server.client.post(path, json=body), 422)


def test_the_largest_contributions_come_by_name_and_add_up(ask):
    rows = {"X": prices(20, 3)["X"]}
    whole, top = ask("price/explain", rows), ask("price/explain?top=2", rows)
    for contributions, reasons, rest in zip(whole["contributions"], top["top"], top["rest"], strict=True):
        ranked = sorted(zip(whole["features"], contributions, strict=True), key=lambda pair: -abs(pair[1]))
        assert [(each["feature"], each["contribution"]) for each in reasons] == ranked[:2]
        assert rest == pytest.approx(ranked[2][1])


def test_effects_show_the_true_shape(server, ask):
    size, town = (ok(server.client.get(f"/models/price/effects?feature={name}")) for name in ("size", "Town"))
    assert size["predictions"] == pytest.approx(4 * np.array(size["values"]) + 3, abs=0.5)
    assert dict(zip(town["values"], town["predictions"], strict=True)) == pytest.approx(
        {"north": 7.5, "south": 10.5}, abs=0.3
    )
    assert "Did you mean 'size'" in refused(server.client.get("/models/price/effects?feature=sise"), 422)


def test_partial_dependence_is_the_mean_over_the_training_rows():
    """On a full grid the columns are independent, so the trees' own counts give the mean exactly."""
    X = np.array(np.meshgrid(range(6), range(5), range(4)), float).reshape(3, -1).T
    ensemble = fit(Dataset(X, X[:, 0] * X[:, 1] + X[:, 2] ** 2), Params.parse({"n_estimators": 20})).ensemble
    means = [
        Predictor(ensemble).raw(np.column_stack([np.full(len(X), k), X[:, 1:]])).mean() for k in range(6)
    ]
    assert partial_dependence(ensemble, 0, np.arange(6.0))[:, 0] == pytest.approx(means)


READERS = {
    CSV: pd.read_csv,
    PARQUET: pd.read_parquet,
    ARROW: lambda file: pa.ipc.open_stream(file).read_pandas(),
}


@pytest.mark.parametrize("media_type", READERS)
@pytest.mark.parametrize(
    ("path", "column", "pick"),
    [
        ("price/predict?interval=0.8&", "upper", lambda answer: answer["upper"]),
        ("price/staged_predict?", "round_2", lambda answer: answer["stages"][1]),
        ("price/explain?", "risk", lambda answer: [row[1] for row in answer["contributions"]]),
        (
            "price/explain?top=1&",
            "contribution_1",
            lambda answer: [row[0]["contribution"] for row in answer["top"]],
        ),
        ("bad/predict_proba?", "bad", lambda answer: [row[0] for row in answer["probabilities"]]),
        ("bad/staged_predict_proba?", "round_1.good", lambda answer: [row[1] for row in answer["stages"][0]]),
    ],
)
def test_every_answer_for_rows_comes_as_a_table(server, ask, media_type, path, column, pick):
    rows = {"X": {"id": ["a", "b", "c"]} | prices(3, 1)["X"] | loans(3, 1)["X"]}
    response = server.client.post(f"/models/{path}keep=id", json=rows, headers={"Accept": media_type})
    table = READERS[media_type](io.BytesIO(response.content))
    assert response.headers["content-type"].startswith(media_type)
    assert table["id"].tolist() == ["a", "b", "c"]
    assert table[column].tolist() == pytest.approx(pick(ask(path, rows)))


def test_a_client_that_accepts_nothing_gets_406(server, ask):
    refused(server.client.post("/models/bad/predict", json=LOANS, headers={"Accept": "*/*;q=0"}), 406)
