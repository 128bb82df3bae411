"""Two replicas over a real PostgreSQL."""

import time

from benchmarks.resilience import kill_rounds, soak
from benchmarks.serving import until
from tests.support import (
    ROWS,
    SLOW,
    TINY,
    answer,
    ended,
    labelled,
    metric,
    ok,
    refused,
    start_job,
    succeeded,
    training,
)


def test_a_new_model_is_found_at_once_and_changes_follow(replicas):
    one, other = (server.client for server in replicas)
    refused(other.post("/models/shared/predict", json={"X": ROWS}), 404)
    ok(one.put("/models/shared", json=labelled("a")), 201)
    assert answer(other, "shared") == answer(one, "shared")
    ok(one.put("/models/shared", json=labelled("b")))
    until(lambda: answer(other, "shared") == answer(one, "shared"), 5)
    ok(other.post("/models/shared/rollback", json={"version": 1}))
    until(lambda: b"a-yes" in answer(one, "shared"), 5)
    ok(one.delete("/models/shared"), 204)
    until(lambda: other.post("/models/shared/predict", json={"X": ROWS}).status_code == 404, 5)
    refused(one.delete("/models/%00"), 404)
    refused(one.get("/jobs/%00"), 404)


def test_jobs_are_ordered_joined_and_cancelled_across_replicas(replicas):
    one, other = (server.client for server in replicas)
    key = {"Idempotency-Key": "across"}
    slow = start_job(one, "queued", **key)
    assert start_job(other, "queued", **key) == slow
    quick = start_job(other, "queued", TINY)
    training(other, slow)
    assert ok(one.get(f"/jobs/{quick}"))["status"] == "queued"
    ok(other.delete(f"/jobs/{slow}"))
    assert ended(one, quick)["result"]["version"] == 1
    until(lambda: metric(one, "boostd_jobs_running") == 0)


def test_refits_on_both_never_mix_versions(replicas):
    assert soak(replicas, 5_000)[0] > 1


def test_kills_lose_nothing(replicas):
    assert kill_rounds(replicas, 2) >= 2


def test_a_database_restart_is_ridden_out(replicas, postgres):
    one, other = (server.client for server in replicas)
    ok(one.put("/models/hardy", json=TINY), 201)
    before = answer(other, "hardy")
    job = start_job(one, "hardy", SLOW | {"params": SLOW["params"] | {"time_budget": 1}})
    training(one, job)
    postgres.stop()
    try:
        until(lambda: ok(other.get("/health/ready"))["status"] == "degraded")
        assert answer(one, "hardy") == answer(other, "hardy") == before
        ok(other.post("/models/hardy/predict", json={"X": ROWS * 100_000}))
        response = other.put("/models/hardy", json=TINY)
        refused(response, 503, "database_lost")
        assert response.headers["retry-after"]
        time.sleep(1)  # The fit ends, and has nowhere to commit.
    finally:
        postgres.start()
    assert ended(other, job)["result"]["version"] == 2
    until(lambda: ok(other.get("/health/ready"))["status"] == "ready")


def test_the_jobs_of_a_replica_that_never_returns_are_failed(replicas):
    one, other = (server.client for server in replicas)
    lost = start_job(one, "abandoned")
    behind = start_job(other, "abandoned", TINY)
    replicas[0].kill()
    try:
        assert ended(other, lost)["error"]["code"] == "worker_lost"
        succeeded(other, behind)
    finally:
        replicas[0].start()
