import gzip
import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.serving import Server, until
from tests.support import (
    ROWS,
    TINY,
    answer,
    labelled,
    metric,
    noise,
    ok,
    refused,
    start_job,
    version_numbers,
)

MB = 1_000_000


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    with Server(
        tmp_path_factory.mktemp("small"),
        BOOSTD_MAX_BODY_BYTES="20MB",
        BOOSTD_MEMORY_BYTES="250MB",  # So 50 MB for bodies.
        BOOSTD_MODEL_CACHE_BYTES="150KB",
        BOOSTD_MAX_QUEUE=2,
        BOOSTD_KEEP_VERSIONS=2,
        BOOSTD_JOB_TTL_SECONDS=1,
        BOOSTD_PORT="tcp://10.0.0.1:80",
    ) as server:
        ok(server.client.put("/models/kept", json=TINY), 201)
        yield server


def announce(server, length):
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=30)
    connection.sendall(
        f"POST /models HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n".encode()
    )
    return connection


def test_a_body_over_the_limit_is_refused_however_it_comes(small):
    with announce(small, 10**12) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"
    chunks = (b" " * MB for _ in range(21))
    assert "BOOSTD_MAX_BODY_BYTES" in refused(small.client.post("/models", content=chunks), 413)
    bomb = gzip.compress(b" " * 10 * MB) * 1000
    refused(small.client.post("/models", content=bomb, headers={"Content-Encoding": "gzip"}), 413)
    assert metric(small.client, "boostd_body_bytes") == 0


def test_bodies_in_flight_share_a_budget_that_spares_small_ones(small):
    padded = json.dumps({"X": ROWS}) + " " * 15 * MB
    with announce(small, 20 * MB) as first, announce(small, 20 * MB) as second:
        for connection in (first, second):
            connection.sendall(b" " * 19 * MB)
        until(lambda: metric(small.client, "boostd_body_bytes") == 38 * MB)
        refused(small.client.post("/models/kept/predict", content=padded), 429)
        answer(small.client, "kept")
    until(lambda: metric(small.client, "boostd_body_bytes") == 0)
    ok(small.client.post("/models/kept/predict", content=padded))


def test_a_fit_that_would_need_too_much_memory_is_refused(small):
    request = noise(30_000, 1, n_estimators=3) | {"y": [f"c{row % 1000}" for row in range(30_000)]}
    assert "memory" in refused(small.client.post("/models", json=request), 413)


def test_a_full_queue_refuses_new_jobs_but_not_retries(small):
    key = {"Idempotency-Key": "queued"}
    jobs = [start_job(small.client, "first"), start_job(small.client, "second", TINY, **key)]
    response = small.client.post("/models", json=TINY)
    refused(response, 429, "queue_full")
    assert response.headers["retry-after"]
    assert start_job(small.client, "second", TINY, **key) == jobs[1]
    for job in reversed(jobs):
        ok(small.client.delete(f"/jobs/{job}"))
    ok(small.client.post("/models", json=TINY), 201)


def test_only_the_newest_versions_and_the_serving_one_are_kept(small):
    ok(small.client.put("/models/pruned", json=TINY), 201)
    for _ in range(4):
        ok(small.client.put("/models/pruned?activate=false", json=TINY))
    assert version_numbers(small.client, "pruned") == [1, 4, 5]


def test_models_come_and_go_under_the_memory_budget(small):
    for name in range(8):
        ok(small.client.put(f"/models/m{name}", json=labelled(name)), 201)
    for name in range(8):
        assert f"{name}-yes".encode() in answer(small.client, f"m{name}")
    assert metric(small.client, "boostd_models_loaded") < 8
    assert metric(small.client, "boostd_model_bytes") <= 150_000


def test_predictions_do_not_queue_behind_long_explanations(start_server):
    server = start_server("--threads=1")
    request = noise(1000, 8, preset="classic", n_estimators=300, max_depth=None, learning_rate=0.001)
    ok(server.client.put("/models/deep", json=request), 201)
    body = json.dumps({"X": request["X"] * 200})
    with ThreadPoolExecutor() as pool:
        long = [pool.submit(server.client.post, "/models/deep/explain", content=body) for _ in range(3)]
        until(lambda: metric(server.client, "boostd_body_bytes") == 3 * len(body))
        padded = json.dumps({"X": request["X"]}) + " " * 2 * MB  # So that it needs a worker too.
        ok(server.client.post("/models/deep/predict", content=padded))
        assert not any(each.done() for each in long)
        server.kill()


def test_finished_jobs_expire(small):
    job = start_job(small.client, "fleeting", TINY)
    until(lambda: small.client.get(f"/jobs/{job}").status_code == 404)
    answer(small.client, "fleeting")
