"""Work is admitted by its cost, within a budget of 2 GiB."""

import gzip
import socket
from contextlib import ExitStack, contextmanager

import numpy as np
import orjson
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from benchmarks.hard_use import API_KEY, PREDICT_KEY, SETTINGS, amounts, fit_models, head, parquet, post
from benchmarks.routes import write_stream, written
from benchmarks.serving import Server, until
from boostd.tables.payload import ARROW, CSV, JSON, PARQUET
from tests.support import metric, noise, ok, refused

MILLIONS = post("/models/number/predict", parquet(2_000_000), PREDICT_KEY, PARQUET)


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("budget"), "--threads=1", **SETTINGS) as server:
        fit_models(server.client)
        yield server


@pytest.fixture
def server(running):
    """Whatever a test's clients did, all of the memory comes back once they have gone."""
    yield running
    for name in ("work_bytes", "body_bytes", "requests_waiting"):
        until(lambda name=name: metric(running.client, f"boostd_{name}") == 0)
    assert "Traceback" not in running.log


def ask(server, path, body, content_type=PARQUET, key=PREDICT_KEY, **headers):
    headers |= {"Authorization": f"Bearer {key}", "Content-Type": content_type}
    return server.client.post(path, content=body, headers=headers)


def crowd(server, count, request):
    """Clients that have sent this, and read nothing."""
    stack = ExitStack()
    for _ in range(count):
        stack.enter_context(socket.create_connection(("127.0.0.1", server.port), 30)).sendall(request)
    return stack


def answers_given(server, status, route="/models/{id}/predict"):
    series = f'boostd_requests_total{{method="POST",route="{route}",status="{status}"}} '
    lines = server.client.get("/metrics").text.splitlines()
    return sum(float(line.removeprefix(series)) for line in lines if line.startswith(series))


def test_unread_answers_fill_only_their_share_and_leave_with_their_clients(server):
    client, process = server.client, psutil.Process(server.process.pid)
    before, answered = process.memory_info().rss, answers_given(server, 200)
    with crowd(server, 30, MILLIONS):
        until(lambda: metric(client, "boostd_requests_waiting") >= 25)
        # An answer is built once its request holds no body. Then no more fit, and the rest keep waiting.
        size = len(parquet(2_000_000))
        until(lambda: metric(client, "boostd_body_bytes") == size * metric(client, "boostd_requests_waiting"))
        assert 2**25 < process.memory_info().rss - before < 300 * 2**20
        assert metric(client, "boostd_work_bytes") <= 400 * 2**20
        ok(ask(server, "/models/number/predict", parquet(1)))
        ok(ask(server, "/models/number/predict", parquet(200_000), key=API_KEY))
        ok(client.post("/models", json=noise(n_estimators=2)), 201)
    until(lambda: metric(client, "boostd_work_bytes") == 0)
    assert answers_given(server, 409) >= 25
    assert answers_given(server, 200) - answered <= 7


def test_the_predict_key_gets_ten_million_values_and_no_more(server):
    packed = gzip.compress(b"a\n" + b"1\n" * 500_000)
    response = ask(server, "/models/many/predict_proba", packed, CSV, **{"Content-Encoding": "gzip"})
    assert "10,000,000 values" in refused(response, 413)
    assert "200,000 rows" in refused(ask(server, "/models/many/predict_proba", parquet(200_001)), 413)
    assert ask(server, "/models/many/predict_proba", parquet(200_000)).content.count(b"],[") == 199_999
    tensor = {"name": "a", "shape": [300_000], "datatype": "FP64", "data": [1] * 300_000}
    response = ask(server, "/v2/models/many/infer", orjson.dumps({"inputs": [tensor]}), JSON)
    assert "10,000,000" in ok(response, 413)["error"]


def test_the_api_key_gets_more_but_not_more_than_the_memory_holds(server):
    assert ask(server, "/models/many/predict_proba", parquet(210_000), key=API_KEY).status_code == 200
    response = ask(server, "/models/many/predict_proba", parquet(1_500_000), key=API_KEY)
    assert "BOOSTD_MEMORY_BYTES" in refused(response, 413)


def test_a_kept_text_counts_for_each_row_that_repeats_it(server):
    def table(rows):
        sink = pa.BufferOutputStream()
        notes = pa.DictionaryArray.from_arrays(np.zeros(rows, np.int32), ["x" * 100_000])
        pq.write_table(pa.table({"a": np.ones(rows), "note": notes}), sink)
        return sink.getvalue().to_pybytes()

    assert len(ok(ask(server, "/models/number/predict?keep=note", table(20)))["kept"]["note"]) == 20
    assert "memory" in refused(ask(server, "/models/number/predict?keep=note", table(50_000)), 413)


def test_a_fit_stops_before_it_unpacks_a_table_that_is_too_large(server):
    body = parquet(400_000, **{f"x{k}": 1.0 for k in range(150)})
    assert "MiB of memory" in refused(ask(server, "/models?target=x0", body, key=API_KEY), 413)


def test_the_predict_keys_uploads_leave_room_for_the_api_keys(server):
    with crowd(server, 80, head("/models/number/predict", 10**6) + b" " * 990_000):
        until(lambda: answers_given(server, 429) >= 25)
        assert metric(server.client, "boostd_body_bytes") < 60 * 10**6
        ok(server.client.post("/models", json=noise(n_estimators=2)), 201)
        ok(ask(server, "/models/number/predict", b'{"X": [[1]]}', JSON))


@contextmanager
def waiting_for_a_worker(server, body, key, content_type):
    """Every worker is stopped inside, so only what the serving process computes itself is answered."""
    workers = server.children()
    with socket.create_connection(("127.0.0.1", server.port), 30) as connection:
        for worker in workers:
            worker.suspend()
        try:
            connection.sendall(post("/models/number/predict", body, key, content_type))
            until(lambda: metric(server.client, "boostd_work_bytes") > len(body))
            yield
            assert metric(server.client, "boostd_body_bytes") == len(body)
        finally:
            for worker in workers:
                worker.resume()
        assert connection.recv(12) == b"HTTP/1.1 200"


def test_text_that_is_slow_to_parse_goes_to_a_worker(server):
    numbers = orjson.dumps({"X": np.full((1000, 1), 0.1234567890123).tolist()})
    with waiting_for_a_worker(server, amounts(72_500), PREDICT_KEY, CSV):
        ok(ask(server, "/models/number/predict", amounts(100), CSV))
        ok(ask(server, "/models/number/predict", numbers, JSON))


def test_small_files_need_a_worker_only_from_the_public_or_if_they_unpack_to_much_text(server):
    wordy = written(pq.write_table, pa.table({"a": [1.0], "note": ["x" * 200_000]}))
    for body, key in ((parquet(1), PREDICT_KEY), (wordy, API_KEY)):
        with waiting_for_a_worker(server, body, key, PARQUET):
            for rows in (1, 20_000):
                ok(ask(server, "/models/number/predict", parquet(rows), key=API_KEY))
                stream = written(write_stream, pa.table({"a": np.ones(rows)}))
                ok(ask(server, "/models/number/predict", stream, ARROW, API_KEY))
