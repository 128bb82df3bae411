"""Bodies, faults, and the places where answers are computed."""

import gzip
import json
import socket
import threading

import pytest

from benchmarks.serving import until
from tests.support import ROWS, TINY, answer, metric, noise, ok, refused, start_job, succeeded, training

JSON = {"Content-Type": "application/json"}
GZIP = {"Content-Encoding": "gzip"}


@pytest.fixture(scope="module")
def client(server):
    ok(server.client.put("/models/asked", json=TINY), 201)
    return server.client


def test_every_question_is_answered(client):
    def ask(route, **body):
        return ok(client.post(f"/models/asked/{route}", json={"X": ROWS} | body))

    probabilities = ask("predict_proba")["probabilities"]
    assert ask("staged_predict_proba")["stages"][-1] == probabilities
    assert ask("staged_predict")["stages"][-1] == ask("predict")["predictions"] == TINY["y"]
    assert ask("predict?threshold=0.99")["predictions"] == [0, 0, 0, 0]
    assert ask("score", y=TINY["y"])["metrics"]["accuracy"] == 1
    assert ask("score?staged=true", y=TINY["y"])["best_iteration"] == 5
    assert len(ask("explain")["contributions"]) == 4


def test_accept_chooses_csv_with_the_version_in_a_header(client):
    response = client.post("/models/asked/predict", json={"X": ROWS}, headers={"Accept": "text/csv"})
    assert response.headers["content-type"].startswith("text/csv")
    assert response.text.splitlines()[1:] == ["0", "1", "1", "0"]
    assert [value for name, value in response.headers.items() if name.endswith("version")] == ["1"]


def test_a_regressor_has_no_probabilities(client):
    ok(client.put("/models/amounts", json=TINY | {"y": [0.5, 1.5, 2.5, 3.5]}), 201)
    refused(client.post("/models/amounts/predict_proba", json={"X": ROWS}), 409, "wrong_task")


@pytest.mark.parametrize("label", ["", "text/plain;charset=UTF-8", "application/x-www-form-urlencoded"])
def test_json_is_read_under_the_labels_that_curl_and_fetch_give_it(client, label):
    headers = {"Content-Type": label} if label else {}
    ok(client.post("/models", content=json.dumps(TINY), headers=headers), 201)
    ok(client.post("/models/asked/predict", content=json.dumps({"X": ROWS}), headers=headers))
    ok(client.post("/models/asked/rollback", content='{"version": 1}', headers=headers))


@pytest.mark.parametrize("copies", [5_000, 100_000], ids=["thread", "worker"])
def test_a_large_batch_gives_the_same_bits_as_a_small_one(client, copies):
    small = json.loads(answer(client, "asked"))
    large = ok(client.post("/models/asked/predict_proba", json={"X": ROWS * copies}))
    assert large == small | {"probabilities": small["probabilities"] * copies}
    assert "row" in refused(client.post("/models/asked/predict", json={"X": [*ROWS * copies, [1]]}), 422)


def test_a_large_prediction_does_not_wait_for_fits(client):
    jobs = [start_job(client, f"hog-{number}") for number in range(3)]
    training(client, jobs[0])
    ok(client.post("/models/asked/predict", json={"X": ROWS * 100_000}))
    assert [ok(client.delete(f"/jobs/{job}"))["status"] for job in reversed(jobs)] == ["cancelled"] * 3


def test_a_large_body_is_not_parsed_by_the_serving_process(server, client):
    """With the workers suspended, nobody sees that a large body is cut short. Small ones are answered."""
    whole = json.dumps({"X": ROWS * 100_000})
    ok(client.post("/models/asked/predict", content=whole))
    workers, large, responses = server.children(), whole[:-1], []
    request = threading.Thread(
        target=lambda: responses.append(client.post("/models/asked/predict", content=large))
    )
    try:
        for worker in workers:
            worker.suspend()
        request.start()
        until(lambda: responses or metric(client, "boostd_body_bytes") >= len(large))
        answer(client, "asked")
        request.join(0.3)
        assert request.is_alive()
    finally:
        for worker in workers:
            worker.resume()
        request.join()
    refused(responses[0], 400, "unreadable_body")


def test_gzip_bodies_are_inflated(client):
    packed = gzip.compress(json.dumps({"X": ROWS}).encode())
    assert client.post("/models/asked/predict_proba", content=packed, headers=GZIP).content == answer(
        client, "asked"
    )
    ok(client.post("/models", content=gzip.compress(json.dumps(noise()).encode()), headers=GZIP), 201)
    for broken in (packed[:-5], b"{}"):
        assert "gzip" in refused(client.post("/models/asked/predict", content=broken, headers=GZIP), 400)
    refused(client.post("/models/asked/predict", content=packed, headers={"Content-Encoding": "br"}), 415)


@pytest.mark.parametrize("path", ["/models", "/evaluations", "/models/asked/predict", "/models/asked/score"])
def test_bad_bodies_get_short_problems(client, path):
    def post(text, headers=JSON):
        return client.post(path, content=text, headers=headers)

    refused(post(""), 400)
    refused(post('{"X": [[1, 2]'), 400)
    refused(post(b"\xff\xfe\x00"), 400)
    refused(post('{"X": NaN, "y": {"a": NaN}, "params": NaN}'), 422)
    refused(post(json.dumps({"X": [[{}, {}]] * 1000, "y": [0, 1] * 500})), 422)
    refused(post("<a/>", {"Content-Type": "application/xml"}), 415)
    deep = post('{"X": ' + "[" * 100_000 + "]" * 100_000 + "}")
    assert deep.status_code in (400, 413, 422)
    assert len(deep.content) < 1000


def test_unknown_routes_and_methods_get_problems(client):
    refused(client.get("/nowhere"), 404)
    response = client.patch("/models/asked")
    refused(response, 405)
    assert response.headers["allow"] == "DELETE, GET, PUT"
    assert "version" in refused(client.delete("/models/asked/versions/first"), 422)
    refused(client.post("/models/asked/rollback", content='{"version": NaN}'), 422)
    refused(client.post("/models/asked/rollback", content="version=1"), 400)


def test_an_offer_of_http2_does_not_cost_the_body(client):
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAMAAABk"}
    response = client.post("/models/asked/predict_proba", json={"X": ROWS}, headers=offer)
    assert response.content == answer(client, "asked")


def test_answers_leave_whole_and_in_order_with_or_without_a_body(server, client):
    def ask(method, *headers):
        return "\r\n".join([f"{method} /health/live HTTP/1.1", "Host: localhost", *headers, "\r\n"]).encode()

    body = client.get("/health/live").content
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
        connection.sendall(ask("HEAD") + ask("GET") + ask("HEAD", "Connection: close"))
        answers = connection.makefile("rb").read().split(b"HTTP/1.1 200 OK")[1:]
    assert [each.partition(b"\r\n\r\n")[2] for each in answers] == [b"", body, b""]


@pytest.mark.parametrize("first", [True, False], ids=["first", "later"])
@pytest.mark.parametrize(
    "start", [b"nonsense\r\n\r\n", b"GET / HTTP/1.1\r\nA: " + b"a" * 2**20], ids=["junk", "long"]
)
def test_what_is_not_http_gets_a_400(server, start, first):
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
        if not first:
            connection.sendall(b"HEAD /health/live HTTP/1.1\r\nHost: localhost\r\n\r\n")
            assert connection.recv(1000).startswith(b"HTTP/1.1 200")
        connection.sendall(start)
        assert connection.recv(1000).startswith(b"HTTP/1.1 400")


def test_a_header_may_come_on_several_lines(client):
    etag = client.get("/models/asked").headers["etag"]
    lines = [("Prefer", "respond-async"), ("Prefer", "wait=1"), ("If-Match", etag), ("If-Match", '"other"')]
    succeeded(client, ok(client.put("/models/asked?activate=false", json=TINY, headers=lines), 202)["id"])
    ok(client.get("/models/asked", headers={"If-None-Match": "*"}), 304)


def test_every_route_refuses_an_option_that_it_does_not_take(client):
    for path, operations in ok(client.get("/openapi.json"))["paths"].items():
        for method in operations if "/health/" not in path and path != "/metrics" else ():
            response = client.request(method, path.format(id="asked", version=1, job="j") + "?bogus=1")
            assert (response.status_code, "'bogus'" in response.text) == (422, True), (method, path)


@pytest.mark.parametrize(
    ("path", "advice"),
    [
        ("/models/asked/score?top=1", "It takes version, "),
        ("/models/asked/predict?treshold=0.1", "Did you mean 'threshold'"),
        ("/models?seed=1", "Did you mean 'random_state'"),
        ("/models?class_weight=balanced", "There is no parameter"),
        ("/models?targt=a", "Did you mean 'target'"),
        ("/models?nEstimators=2&n_estimators=3", "twice"),
        ("/models/asked/predict?version=1&version=2", "twice"),
        ("/models/asked/predict?threshold=2", "`threshold` is not valid"),
    ],
)
def test_advice_on_a_query_is_true_of_its_route(client, path, advice):
    assert advice in refused(client.post(path, json=TINY), 422)


def test_a_query_takes_every_spelling(client):
    query = "featureNames=a,b&featureNames=c&target=c&nEstimators=2&numLeaves=3&monotone_constraints=a:1"
    model = ok(client.post(f"/models?{query}", json={"X": [[*row, row[0]] for row in ROWS]}), 201)
    assert (model["target"], model["n_iterations"], model["params"]["max_leaves"]) == ("c", 2, 3)


def test_each_answer_has_a_request_id(client):
    assert client.get("/models").headers["x-request-id"] != client.get("/models").headers["x-request-id"]
    response = client.get("/models/absent", headers={"X-Request-ID": "trace-17"})
    assert response.headers["x-request-id"] == response.json()["request_id"] == "trace-17"
    assert "<" not in client.get("/models", headers={"X-Request-ID": "<b>"}).headers["x-request-id"]
