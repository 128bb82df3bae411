"""Refits, promotion, lineage and live drift, over HTTP."""

import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.serving import ROOT, until
from tests.lifecycle import QUICK, csv, customers, drifted, shuffled
from tests.support import TINY, metric, ok, refused, version_numbers

GOOD, FRESH = customers(1200), customers(1000, 1)


@pytest.fixture
def client(server):
    return server.client


def fit(client, model, frame, **query):
    return client.put(f"/models/{model}", **csv(frame, **{"target": "left"} | QUICK | query))


def events(client, model):
    return [
        (e["event"], e["version"], e["cause"]) for e in ok(client.get(f"/models/{model}/history"))["events"]
    ]


@pytest.mark.parametrize(("model", "bad"), [("shuffled", shuffled(GOOD)), ("cut", GOOD[:30])])
def test_a_useless_refit_does_not_go_live(client, model, bad):
    first = ok(fit(client, model, GOOD), 201)
    etag = client.get(f"/models/{model}").headers["etag"]
    detail = refused(fit(client, model, bad), 409, "no_skill")
    assert f"{first['validation']['log_loss']:.4g}" in detail
    assert f"from {len(bad):,} rows" in detail
    refused(fit(client, model, bad, inherit="false"), 409, "no_skill")
    assert (client.get(f"/models/{model}").headers["etag"], version_numbers(client, model)) == (etag, [1])

    assert not ok(fit(client, model, bad, activate="false"))["active"]
    assert ok(fit(client, model, bad, activate="true"))["active"]
    assert ok(fit(client, model, bad))["active"]  # There is no skill left to protect.


def test_activate_can_be_said_in_a_body_and_is_not_inherited(client):
    ok(fit(client, "said", GOOD), 201)
    body = {"X": json.loads(shuffled(GOOD).to_json(orient="records"))}
    assert not ok(client.put("/models/said", json=body | {"activate": False}))["active"]
    refused(client.put("/models/said", json=body | {"metadata": {"activate": True}}), 409, "no_skill")
    refused(client.put("/models/said?activate=false", json=body | {"activate": True}), 422)
    assert ok(client.put("/models/said", json=body | {"activate": True}))["active"]
    assert ok(fit(client, "said", GOOD, activate="true"))["active"]
    refused(client.put("/models/said", json=body), 409, "no_skill")
    assert ok(fit(client, "said", shuffled(GOOD), preset="classic"))["active"]  # It holds no rows out.


def test_if_better_serves_only_a_clearly_better_version(client):
    ok(fit(client, "promoted", GOOD[:60]), 201)
    refused(client.post("/models/promoted/compare", **csv(FRESH)), 409, "conflict")
    for frame in (GOOD[:60], GOOD):
        ok(fit(client, "promoted", frame, activate="false"))

    def compare(**query):
        return client.post("/models/promoted/compare", **csv(FRESH, **query))

    assert [
        (a["better"], a["activated"])
        for a in (ok(compare(versions="1,2", activate="if_better")), ok(compare()))
    ] == [
        (None, False),
        (3, False),
    ]
    assert "does not serve" in refused(compare(versions="2,3", activate="if_better"), 409)
    for versions, status in [("1,1", 422), ("1", 422), ("1,9", 404)]:
        refused(compare(versions=versions), status)
    assert ok(compare(activate="if_better"))["activated"]
    assert ok(client.post("/models/promoted/predict", **csv(FRESH[:1])))["version"] == 3
    assert events(client, "promoted")[-1] == ("served", 3, "compare")


@pytest.mark.parametrize("change", ["rollback", "delete"])
def test_if_better_gives_way_to_a_change_made_while_it_compared(server, change):
    client, model = server.client, f"raced-{change}"
    ok(fit(client, model, GOOD[:60]), 201)
    for _ in range(2):
        ok(fit(client, model, GOOD, activate="false"))
    request = csv(FRESH, versions="1,2", activate="if_better")

    def interrupted():
        yield request["content"][:100].encode()
        until(lambda: metric(client, "boostd_body_bytes"))  # The versions have been chosen.
        if change == "rollback":
            ok(client.post(f"/models/{model}/rollback", json={"version": 3}))
        else:
            ok(client.delete(f"/models/{model}/versions/2"), 204)
        yield request["content"][100:].encode()

    response = client.post(f"/models/{model}/compare", **request | {"content": interrupted()})
    assert "changed while" in refused(response, 409, "conflict")
    assert ok(client.get(f"/models/{model}"))["version"] == (3 if change == "rollback" else 1)


def test_a_version_has_its_data_s_fingerprint_and_its_own_metadata(client):
    notes = {"commit": "4f2a", "tags": ["é", 1]}
    first = ok(fit(client, "noted", GOOD, metadata=json.dumps(notes)), 201)
    sha256 = hashlib.sha256(csv(GOOD)["content"].encode()).hexdigest()
    assert (first["data"], first["metadata"]) == (
        {"sha256": sha256, "n_rows": 1200, "time_range": None},
        notes,
    )
    ok(fit(client, "noted", GOOD))
    assert [each["metadata"] for each in ok(client.get("/models/noted/versions"))["versions"]] == [notes, {}]
    copy = ok(
        client.post("/models/import", content=client.get("/models/noted/export?version=1").content), 201
    )
    assert (copy["data"], copy["metadata"]) == (first["data"], notes)

    same, noted, other = (
        ok(client.post("/models", json=TINY | more), 201)
        for more in ({}, {"metadata": notes}, {"y": [1, 0, 0, 1]})
    )
    assert same["data"] == noted["data"] != other["data"]
    assert noted["metadata"] == notes


@pytest.mark.parametrize("bad", ["text", [1], {"a": "x" * 5000}, {"a": json.loads("[" * 9 + "]" * 9)}])
def test_metadata_is_a_small_object(client, bad):
    assert "4,096 bytes" in refused(client.post("/models", json=TINY | {"metadata": bad}), 422)
    assert "4,096 bytes" in refused(
        client.post("/models", json=TINY, params={"metadata": json.dumps(bad)}), 422
    )


def test_history_and_scores_follow_the_versions(client):
    ok(fit(client, "lived", GOOD), 201)
    ok(fit(client, "lived", GOOD, activate="false"))
    scored = [
        ok(client.post("/models/lived/score", **csv(FRESH, **query)))
        for query in ({"record": "may\0", "version": 2}, {}, {"record": "june"})
    ]
    kept = ok(client.get("/models/lived/scores"))["scores"]
    assert [(s["name"], s["version"], s["metrics"]) for s in kept] == [
        ("may\0", 2, scored[0]["metrics"]),
        ("june", 1, scored[2]["metrics"]),
    ]
    assert ok(client.get("/models/lived/scores?version=1"))["scores"] == kept[1:]
    ok(client.post("/models/lived/rollback", json={"version": 2}))
    ok(client.delete("/models/lived/versions/1"), 204)
    assert ok(client.get("/models/lived/scores"))["scores"] == kept[:1]
    assert events(client, "lived") == [
        ("stored", 1, "fit"),
        ("served", 1, "fit"),
        ("stored", 2, "fit"),
        ("served", 2, "rollback"),
        ("deleted", 1, "delete"),
    ]


def test_deleting_a_model_leaves_nothing_of_its_data(client):
    frame = GOOD.assign(plan="secret-" + GOOD["plan"])
    request = csv(frame, target="left", **QUICK)
    request["headers"]["Idempotency-Key"] = "once"
    ok(client.put("/models/gone", **request), 201)
    assert "secret-" in refused(fit(client, "gone", frame, weight="plan"), 422)
    ok(client.post("/models/gone/score", **csv(frame, record="first")))
    ok(client.post("/models/gone/predict", **csv(frame)))
    until(lambda: 'model="gone"' in client.get("/metrics").text)
    assert client.get("/jobs?model=gone").text.count("secret-") > 3

    ok(client.delete("/models/gone"), 204)
    assert "secret-" not in client.get("/jobs?model=gone").text
    assert "deleted" in refused(client.put("/models/gone", **request), 404)
    refused(client.get("/models/gone/history"), 404)
    until(lambda: 'model="gone"' not in client.get("/metrics").text)
    ok(fit(client, "gone", GOOD), 201)
    assert (len(events(client, "gone")), ok(client.get("/models/gone/scores"))["scores"]) == (2, [])
    assert ok(client.get("/models/gone/drift"))["n_rows"] == 0


def test_a_score_uses_the_fitted_weight_column_when_it_is_there(client):
    train, rows = (each.assign(w=1 + 20 * (each["plan"] == "team")) for each in (GOOD, FRESH))
    ok(fit(client, "weighted", train, weight="w"), 201)

    def loss(**request):
        return ok(client.post("/models/weighted/score", **request))["metrics"]["log_loss"]

    weighted, plain = loss(**csv(rows, weight="w")), loss(**csv(FRESH))
    assert (
        loss(**csv(rows)) == loss(json={"X": json.loads(rows.to_json(orient="values"))}) == weighted != plain
    )
    assert loss(**csv(rows, weight="")) == plain


def test_models_can_be_searched(client):
    for model in ("Find_me", "find-you", "unfindable"):
        ok(client.put(f"/models/{model}", json=TINY), 201)
    for text, found in [("FIND", 3), ("d_", 1), ("-you", 1), ("%", 0), ("\0", 0)]:
        page = ok(client.get("/models", params={"search": text, "limit": 2}))
        assert (page["total"], len(page["models"])) == (found, min(2, found))


@pytest.mark.parametrize(
    ("route", "given", "advice"),
    [
        ("/models/advised/score", "seed=1", "It takes .*staged"),
        ("/models/advised/predict", "seed=1", "It takes .*threshold"),
        ("/models", "seed=1", "Did you mean 'random_state'"),
        ("/models", "class_weight=balanced", "`weight`"),
    ],
)
def test_advice_about_an_unknown_option_is_true(client, route, given, advice):
    client.put("/models/advised", json=TINY)
    detail = refused(client.post(f"{route}?{given}", json=TINY), 422)
    assert re.search(advice, detail), detail
    assert ("Did you mean" in detail) == ("Did you mean" in advice)


def test_live_drift_covers_every_route_worker_and_process(start_server):
    server = start_server("--workers", "2")
    client, dearer = server.client, customers(400, 2).assign(price=lambda f: f["price"] * 1.3)
    ok(fit(client, "live", GOOD), 201)
    assert ok(client.get("/models/live/drift"))["n_rows"] == 0
    records = json.loads(dearer.to_json(orient="records"))

    def predict(record):  # On a new connection, so that both processes get some.
        ok(client.post("/models/live/predict", json={"X": record}, headers={"Connection": "close"}))

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(predict, records[:100]))
    parquet = {
        "content": dearer[100:300].to_parquet(index=False),
        "headers": {"Content-Type": "application/x-parquet"},
    }
    ok(client.post("/models/live/predict_proba", **parquet))
    inputs = [
        each | {"shape": [100], "data": [record[each["name"]] for record in records[300:]]}
        for each in ok(client.get("/v2/models/live"))["inputs"]
    ]
    ok(client.post("/v2/models/live/infer", json={"inputs": inputs}))
    ok(client.post("/models/live/score", **csv(FRESH)))  # This is no traffic, and nor is the next.
    posted = ok(client.post("/models/live/drift", **csv(dearer)))

    assert drifted(posted) == {"price": "higher"}
    until(lambda: ok(client.get("/models/live/drift")) == posted, 20)
    until(lambda: re.search(r'boostd_drift_features\{model="live".*\} 1.0', client.get("/metrics").text))
    assert re.search(r'boostd_drift_distance\{feature="price"', client.get("/metrics").text)


def test_the_weekly_refit_runs_as_the_docs_have_it(server):
    walk = (ROOT / "docs/lifecycle.md").read_text().split("\n## ")[1]
    script = "\n".join(re.findall(r"```sh\n(.*?)```", walk, re.DOTALL))
    script = f'boostd() {{ "{sys.executable}" -m boostd "$@"; }}\n{script}'
    done = subprocess.run(
        ["sh", "-ec", script],
        cwd=ROOT,
        env=os.environ | {"BOOSTD_URL": server.url},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    for shown in ("Version 2 is clearly better, and now serves", "Version 2, 300 rows: no drift", "week-2"):
        assert shown in done.stdout
    assert ok(server.client.get("/models/weekly"))["metadata"] == {"week": "2"}


def test_thresholds_are_priced_on_the_held_out_rows(client):
    described = ok(fit(client, "priced", GOOD, threshold=0.333), 201)
    answer = ok(client.get("/models/priced/thresholds?cost_fp=1&cost_fn=9"))
    at = {each["threshold"]: each for each in answer["thresholds"]}
    (_, false_positives), (false_negatives, _) = matrix = described["validation"]["confusion_matrix"]
    assert answer["n_samples"] == sum(map(sum, matrix))
    assert at[0.333]["cost"] == false_positives + 9 * false_negatives
    assert at[0.333]["recall"] == pytest.approx(described["validation"]["recall"])
    assert at[answer["best_threshold"]]["cost"] == min(each["cost"] for each in at.values())
    assert answer["best_threshold"] < ok(client.get("/models/priced/thresholds"))["best_threshold"]

    ok(client.put("/models/unpriced", json=TINY), 201)
    assert "labelled rows" in refused(client.get("/models/unpriced/thresholds"), 409, "conflict")
    ok(client.put("/models/uncut", json=TINY | {"task": "regression"}), 201)
    refused(client.get("/models/uncut/thresholds"), 409, "wrong_task")
    refused(client.get("/models/priced/thresholds?cost_fp=0"), 422)


def test_rows_that_are_not_monitored_do_not_count_towards_drift(client):
    ok(fit(client, "tried", GOOD), 201)
    ok(client.post("/models/tried/predict", **csv(FRESH[:70], monitor="false")))
    ok(client.post("/models/tried/predict", **csv(FRESH[:5])))
    assert until(lambda: ok(client.get("/models/tried/drift"))["n_rows"]) == 5
