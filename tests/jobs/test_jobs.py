import json
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.serving import until
from tests.support import (
    ASYNC,
    SLOW,
    TINY,
    answer,
    ended,
    labelled,
    noise,
    ok,
    refused,
    start_job,
    succeeded,
    training,
    version_numbers,
)


@pytest.fixture
def client(server):
    return server.client


def test_a_job_ends_with_the_description_and_the_whole_curve(client):
    accepted = client.put("/models/patient", json=noise(n_estimators=30), headers=ASYNC)
    job = ended(client, ok(accepted, 202)["id"])
    assert accepted.headers["location"] == f"/jobs/{job['id']}"
    assert (job["status"], job["error"]) == ("succeeded", None)
    assert job["result"] == ok(client.get("/models/patient"))
    assert job["progress"]["history"]["train_loss"][-30:] == job["result"]["history"]["train_loss"][1:]
    assert ok(client.get("/jobs?model=patient&status=succeeded"))["jobs"] == [job]
    assert ok(client.delete(f"/jobs/{job['id']}")) == job


def test_a_long_curve_is_thinned(client):
    job = ended(client, start_job(client, "long-curve", noise(100, n_estimators=2000)))
    rounds = job["progress"]["history"]["round"]
    assert 256 <= len(rounds) <= 513
    assert rounds == sorted(set(rounds))
    assert rounds[-1] == 2000


def test_a_failed_job_holds_the_fault(client):
    job = ended(client, start_job(client, "hopeless", TINY | {"y": [1, 1, 1, 1]}))
    assert (job["status"], job["result"], job["error"]["status"]) == ("failed", None, 422)
    refused(client.get("/models/hopeless"), 404)


def test_an_evaluation_waits_or_runs_as_a_job(client):
    request = noise(200, n_estimators=5) | {"folds": 2}
    direct = ok(client.post("/evaluations", json=request))
    job = ended(client, ok(client.post("/evaluations", json=request, headers=ASYNC), 202)["id"])
    assert [each["metrics"] for each in job["result"]["results"]] == [
        each["metrics"] for each in direct["results"]
    ]
    assert {each["name"] for each in direct["results"]} == {"boosting", "linear", "forest", "constant"}


def test_events_follow_a_job_to_its_cancellation_and_the_old_model_stays(client):
    ok(client.put("/models/watched", json=TINY), 201)
    before, job, rounds = answer(client, "watched"), start_job(client, "watched"), []
    with client.stream("GET", f"/jobs/{job}/events") as stream:
        assert stream.headers["content-type"].startswith("text/event-stream")
        for line in filter(None, stream.iter_lines()):
            event = json.loads(line.removeprefix("data: "))
            if event["progress"] and event["progress"]["round"] not in rounds:
                rounds.append(event["progress"]["round"])
            if len(rounds) == 3:
                ok(client.delete(f"/jobs/{job}"))
    assert rounds == sorted(rounds)
    assert event["status"] == "cancelled"
    assert answer(client, "watched") == before


def test_fits_of_one_id_take_effect_in_the_order_of_acceptance(client):
    slow = start_job(client, "ordered", noise(n_estimators=500))
    quick = start_job(client, "ordered", labelled("last"))
    assert [ended(client, job)["result"]["version"] for job in (slow, quick)] == [1, 2]
    assert b"last-yes" in answer(client, "ordered")


def test_a_condition_is_checked_again_at_commit(server, client):
    ok(client.put("/models/raced", json=TINY), 201)
    tag = client.put("/models/raced", json=TINY).headers["etag"]
    request = SLOW | {"params": SLOW["params"] | {"time_budget": 4}}
    job = start_job(client, "raced", request, **{"If-Match": tag})
    training(client, job)
    ok(client.post("/models/raced/rollback", json={"version": 1}))
    assert ended(client, job)["error"]["code"] == "precondition_failed"
    assert version_numbers(client, "raced") == [1, 2]


def test_deleting_a_model_cancels_its_pending_fits(client):
    running = start_job(client, "doomed")
    with ThreadPoolExecutor(1) as threads:
        waiting = threads.submit(client.put, "/models/doomed", json=TINY)
        until(lambda: ok(client.get("/jobs?model=doomed"))["total"] == 2)
        ok(client.delete("/models/doomed"), 204)
    assert "deleted" in refused(waiting.result(), 409, "cancelled")
    assert ended(client, running)["status"] == "cancelled"
    refused(client.get("/models/doomed"), 404)


def test_a_fit_outlives_its_connection_and_a_retry_joins_it(server, client):
    ahead, body = start_job(client, "retried"), json.dumps(TINY).encode()
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        head = f"PUT /models/retried HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n"
        connection.sendall(f"{head}Idempotency-Key: k1\r\nIf-None-Match: *\r\n\r\n".encode() + body)
        until(lambda: ok(client.get("/jobs?model=retried"))["total"] == 2)
    ok(client.delete(f"/jobs/{ahead}"))
    headers = {"Idempotency-Key": "k1", "If-None-Match": "*"}
    first, second = (client.put("/models/retried", content=body, headers=headers) for _ in range(2))
    assert ok(first, 201) == ok(second, 201)
    assert ok(client.get("/jobs?model=retried"))["total"] == 2
    assert "different" in refused(client.put("/models/retried", json=labelled("x"), headers=headers), 422)


def test_concurrent_retries_make_one_model(client):
    with ThreadPoolExecutor(4) as threads:
        headers = {"Idempotency-Key": "k2"}
        replies = threads.map(lambda _: client.post("/models", json=TINY, headers=headers), range(4))
    assert len({ok(reply, 201)["id"] for reply in replies}) == 1


def test_a_killed_worker_fails_its_job_only_and_is_replaced(server, client):
    ok(client.put("/models/survivor", json=TINY), 201)
    before, key = answer(client, "survivor"), {"Idempotency-Key": "k3"}
    with ThreadPoolExecutor(1) as threads:
        waiting = threads.submit(client.put, "/models/survivor", json=SLOW, headers=key)
        lost = until(lambda: ok(client.get("/jobs?model=survivor&status=running"))["jobs"])[0]["id"]
        training(client, lost)
        behind = start_job(client, "survivor?activate=false", TINY)
        server.process.send_signal(signal.SIGSTOP)  # Or the next job might begin between two kills.
        for worker in server.children():
            worker.kill()
        server.process.send_signal(signal.SIGCONT)
    refused(waiting.result(), 503, "worker_lost")
    assert waiting.result().headers["retry-after"]
    succeeded(client, behind)
    assert answer(client, "survivor") == before

    retry = start_job(client, "survivor", **key)
    assert retry != lost
    ok(client.delete(f"/jobs/{retry}"))


def test_a_refit_with_new_labels_that_fails_late_leaves_the_old_model(client):
    ok(client.put("/models/steady", json=labelled("old")), 201)
    before = answer(client, "steady")
    request = labelled("new") | {"validation": {"X": [[0, 0]], "y": ["neither"]}}
    refused(client.put("/models/steady", json=request), 422)
    assert answer(client, "steady") == before
