"""The client against a real service, beside the estimators."""

import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import numpy as np
import pandas as pd
import polars as pl
import pytest

import boostd
from benchmarks.serving import ROOT, free_port
from boostd import BoostdWarning, Classifier, Client, Regressor, errors
from tests.support import SLOW

pytestmark = pytest.mark.filterwarnings("ignore::boostd.BoostdWarning")

CHURN = ROOT / "examples/churn.csv"
FRAME = pd.read_csv(CHURN, parse_dates=["joined"], dtype={"plan": "category"})
X, Y = FRAME.drop(columns="churn"), FRAME["churn"]
QUICK = {"preset": "leafwise", "n_estimators": 10}


@pytest.fixture(scope="module")
def client(server):
    with Client(server.url, key="") as connected:
        yield connected


def test_a_frame_gives_the_same_bits_in_process_through_the_client_and_exported(client):
    frame = X.assign(note=[f"Customer {k} wrote that the answer was {y}" for k, y in enumerate(Y.shift())])
    weights = np.arange(len(X)) % 4
    model = Classifier().fit(frame, Y, weights)
    client.fit("remote", frame, Y, weights)
    client.upload("local", model)
    expected = model.predict_proba(frame)
    assert (client.predict_proba("remote", frame) == expected).all()
    assert (client.predict_proba("local", pl.from_pandas(frame)) == expected).all()
    assert (boostd.load(client.download("remote")).predict_proba(frame) == expected).all()
    assert (client.predict("remote", frame) == model.predict(frame)).all()
    labelled = frame.assign(churn=Y)  # The upload knows its target by the name of y.
    assert client.score("local", labelled)["metrics"] == model.measure(frame, Y)["metrics"]


@pytest.mark.parametrize("kind", [np.float32, np.int64])
def test_an_array_gives_the_same_bits_and_options_mean_the_same(client, kind):
    rows = (np.random.default_rng(0).normal(size=(400, 4)) * 9).astype(kind)
    y, groups = rows[:, 0] * 1.5 + rows[:, 1], np.arange(400) // 5
    options = QUICK | {
        "drop": [-1],
        "monotone_constraints": [1, 0, 0],
        "max_depth": None,
        "max_features": 1.0,
    }
    options |= {"validation_fraction": np.float64(0.3), "metadata": {"by": "a&b=c"}}
    model = Regressor(**options).fit(rows, y, groups=groups)
    described = client.fit(f"array-{kind.__name__}", rows, y, groups=groups, **options)
    assert (described["params"], described["metadata"]) == (model.describe()["params"], {"by": "a&b=c"})
    assert (client.predict(described["id"], rows[:, :3]) == model.predict(rows)).all()
    assert np.array_equal(client.predict_interval(described["id"], rows[:, :3]), model.predict_interval(rows))


def test_a_models_life_reaches_every_route(server, tmp_path):
    asked = []
    with Client(server.url, key="") as client:
        client._connection.http.event_hooks["request"].append(asked.append)
        assert client.is_live()
        assert client.is_ready()
        assert len(client.preview(FRAME)["columns"]) == 7
        assert client.evaluate(X, Y, folds=2, **QUICK)["folds"] == 2
        client.fit("life", FRAME[:100], target="churn", **QUICK)
        job = client.fit("life", FRAME[:600], activate=False, wait=False)
        assert client.wait(job["id"])["version"] == 2
        assert [each["id"] for each in client.jobs(model="life", limit=1)][::2] == [job["id"]]
        assert client.compare("life", FRAME[600:], versions=(1, 2))["better"] == 2
        stale = client.etag("life")
        assert client.rollback("life", 2, if_match=stale)["active"]
        with pytest.raises(errors.PreconditionFailed):
            client.delete("life", if_match=stale)

        chances = client.predict_proba("life", CHURN)
        assert (client.staged_predict_proba("life", X)[-1] == chances).all()
        assert (client.staged_predict("life", X)[-1] == client.predict("life", X)).all()
        assert client.explain("life", X)["contributions"].shape == X.shape
        assert client.effects("life", "plan")["feature"] == "plan"
        assert client.ask("life", "predict", X[:1], keep="plan").json()["kept"] == {"plan": [X["plan"][0]]}
        client.score("life", FRAME, record="all")
        assert [score["name"] for score in client.scores("life")] == ["all"]
        assert not client.drift("life", X[:600])["drifted"]
        assert client.drift("life", hours=1)["version"] == 2
        assert client.schema("life")["classes"] == client.describe("life", 1)["classes"] == ["no", "yes"]
        assert "boostd_" in client.metrics()

        client.fit("costs", FRAME, target="churn", validation_fraction=0.3, **QUICK)
        assert 0 < client.thresholds("costs", cost_fp=1, cost_fn=9)["best_threshold"] < 0.5

        client.download("life", tmp_path / "life.boostd")
        assert client.upload("life", tmp_path / "life.boostd")["version"] == 3
        client.delete_version("life", 1)
        assert [each["version"] for each in client.versions("life")] == [2, 3]
        assert client.history("life")[-1]["event"] == "deleted"
        client.delete("life")
        assert client.models(search="life") == []
        slow = client.fit(None, SLOW["X"], SLOW["y"], wait=False, **SLOW["params"])
        assert client.cancel(slow["id"])["status"] == "cancelled"
        with pytest.raises(errors.Cancelled):
            client.wait(slow["id"])

    reached = "\n".join(f"{request.method.lower()} {request.url.path}" for request in asked)
    paths = server.client.get("/openapi.json").json()["paths"]
    routes = [f"{method} {path}" for path in paths for method in paths[path] if not path.startswith("/v2")]
    assert [r for r in routes if not re.search(f"^{re.sub('{.*?}', '[^/]+', r)}$", reached, re.M)] == []


def test_errors_and_warnings_are_the_services_own(client):
    with pytest.raises(errors.NotFound, match="no model 'absent'") as caught:
        client.predict("absent", X)
    assert (caught.value.code, caught.value.status) == ("not_found", 404)
    assert caught.value.request_id
    with pytest.raises(errors.InvalidData, match="Did you mean 'churn'"):
        client.fit("typo", FRAME, target="chrun")
    with pytest.raises(errors.InvalidRequest, match="cannot be a model's id"):
        client.delete("other/versions/1")
    with pytest.warns(BoostdWarning, match="constant columns: 'flat'"):
        client.fit("warned", X.assign(flat=1), Y, **QUICK)
    with pytest.warns(BoostdWarning, match="unseen categories"):
        client.predict("warned", X.assign(flat=1, region="moon"))
    with Client(f"127.0.0.1:{free_port()}") as nowhere, pytest.raises(errors.Unreachable):
        nowhere.models()


@pytest.fixture
def flaky(server):
    """A proxy that passes each fit on, but answers the first two with 503 and 429."""
    refusals = [429, 503]

    class Proxy(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            answer = server.client.request(self.command, self.path, content=body, headers=dict(self.headers))
            if self.command == "PUT" and refusals:
                answer = httpx.Response(refusals.pop(), headers={"Retry-After": "0"})
            self.send_response(answer.status_code)
            for name in answer.headers.keys() & {"content-type", "retry-after"}:
                self.send_header(name, answer.headers[name])
            self.end_headers()
            self.wfile.write(answer.content)

        do_GET = do_PUT = relay

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever).start()
        yield f"http://127.0.0.1:{proxy.server_port}"
        proxy.shutdown()


def test_a_retry_never_fits_twice(client, flaky):
    with Client(flaky, key="") as patient:
        assert patient.fit("retried", X, Y, **QUICK)["version"] == 1
    assert len(client.jobs(model="retried")) == 1


def test_retries_come_to_an_end(flaky):
    with Client(flaky, key="", retries=1) as hasty, pytest.raises(boostd.BoostdError) as caught:
        hasty.fit("refused", X, Y, **QUICK)
    assert caught.value.retry_after == 0
