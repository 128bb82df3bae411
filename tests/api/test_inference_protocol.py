"""The Open Inference Protocol: the standard clients, and what they never send."""

import json
import os
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest

from benchmarks.serving import ROOT, Server
from tests.support import ROWS, TINY, ok

HEADER = "Inference-Header-Content-Length"
CLIENTS = Path(os.environ.get("CLIENTS_VENV", ROOT / ".venv-clients")) / "bin/python"
PREDICT_KEY = {"Authorization": "Bearer frontend"}

random = np.random.default_rng(0)
MATRIX = random.normal(size=(300, 4)).astype(np.float32).astype(float)
MATRIX[::7, 1] = np.nan
COLUMNS = {
    "size": [None if row % 9 == 0 else value for row, value in enumerate(random.normal(size=300).tolist())],
    "colour": random.choice(["red", "grün", "青"], 300).tolist(),
    "shop": (2**60 + random.integers(3, size=300)).tolist(),  # No float can tell these apart.
    "member": (random.random(300) < 0.5).tolist(),
}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    keys = {"API_KEY": "admin", "PREDICT_KEY": "frontend", "PREDICT_KEY_MODELS": "matrix,mixed,absent"}
    with Server(tmp_path_factory.mktemp("service"), **{f"BOOSTD_{k}": v for k, v in keys.items()}) as server:
        put, params = server.client.put, {"n_estimators": 20}
        fit = {"X": MATRIX.tolist(), "y": MATRIX[:, 2:].argmax(axis=1).tolist(), "params": params}
        ok(put("/models/matrix", content=json.dumps(fit)), 201)
        ok(put("/models/matrix?activate=false", content=json.dumps(fit | {"params": {"n_estimators": 2}})))
        ok(put("/models/price", content=json.dumps(fit | {"y": MATRIX[:, 0].tolist()})), 201)
        y = [
            "née" if (size or 0) > 0.5 or shop % 2 else "a" if member or colour == "青" else "b"
            for size, colour, shop, member in zip(*COLUMNS.values(), strict=True)
        ]
        ok(put("/models/mixed", json={"X": COLUMNS, "y": y, "categorical": ["shop"], "params": params}), 201)
        yield server


@pytest.fixture(scope="module")
def heard(service):
    if not CLIENTS.exists():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Run: make test")
    given = {"url": service.url, "key": "frontend", "rows": MATRIX.tolist(), "columns": COLUMNS}
    command = [CLIENTS, Path(__file__).with_name("standard_clients.py")]
    run = subprocess.run(command, input=json.dumps(given), capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return json.loads(run.stdout.splitlines()[-1])


def native(service, model, X, **query):
    routes = {"predictions": "predict", "probabilities": "predict_proba"}
    post = service.client.post
    return {
        key: ok(post(f"/models/{model}/{route}", content=json.dumps({"X": X}), params=query))[key]
        for key, route in routes.items()
    }


def tensor(data, shape=None, name="X", datatype="FP64"):
    return {"name": name, "shape": shape or list(np.shape(data)), "datatype": datatype, "data": data}


def binary(data, shape, datatype="FP64", name="X", size=None):
    parameters = {"binary_data_size": len(data) if size is None else size}
    head = json.dumps(
        {"inputs": [{"name": name, "shape": shape, "datatype": datatype, "parameters": parameters}]}
    )
    return {"content": head.encode() + data, "headers": {HEADER: str(len(head))}}


def text(*inputs, **members):
    return {"content": json.dumps({"inputs": inputs, **members})}


def infer(service, model, request):
    return {o["name"]: o for o in ok(service.client.post(f"/v2/models/{model}/infer", **request))["outputs"]}


@pytest.mark.parametrize("client", ["triton", "kserve"])
def test_standard_clients_get_the_same_answers_as_the_native_routes(service, heard, client):
    assert heard[client]["health"] == [True, True]
    assert heard[client]["ready"] == [True, False]
    assert "There is no model 'absent'" in heard[client]["error"]
    for model, X in (("matrix", MATRIX.tolist()), ("mixed", COLUMNS)):
        assert heard[client]["answers"][model] == [native(service, model, X)] * 2


def test_versions_and_metadata(service, heard):
    triton = heard["triton"]
    assert triton["pinned"] == native(service, "matrix", MATRIX.tolist(), version=2)
    assert triton["pinned"] != triton["answers"]["matrix"][0]
    assert triton["server"]["extensions"] == ["binary_tensor_data"]
    matrix, mixed = triton["metadata"].values()
    assert matrix["versions"] == ["1", "2"]
    assert matrix["inputs"] == [{"name": "X", "datatype": "FP64", "shape": [-1, 4]}]
    assert [(i["name"], i["datatype"]) for i in mixed["inputs"][:2]] == [
        ("size", "FP64"),
        ("colour", "BYTES"),
    ]
    assert [(o["datatype"], o["shape"]) for o in mixed["outputs"]] == [("BYTES", [-1]), ("FP64", [-1, 3])]
    assert json.loads(mixed["parameters"]["classes"]) == ["a", "b", "née"]


@pytest.mark.parametrize("n_rows", [1, 5, 300, 60_000])
def test_every_way_to_send_a_matrix_agrees(service, n_rows):
    X = np.resize(MATRIX, (n_rows, 4))
    expected = np.ravel(native(service, "matrix", X.tolist())["probabilities"]).tolist()
    requests = [
        text(tensor(X.tolist())),
        text(tensor(np.where(np.isnan(X), None, X).ravel().tolist(), X.shape)),
        text(*(tensor(X[:, [k]].tolist(), name=f"x{k}") for k in (3, 1, 0, 2))),
        binary(X.tobytes(), X.shape),
        binary(X.astype(np.float32).tobytes(), X.shape if n_rows > 1 else [4], "FP32"),
    ]
    for request in requests:
        assert infer(service, "matrix", request)["predict_proba"]["data"] == expected


@pytest.mark.parametrize(
    ("labels", "datatype"),
    [([False, True], "BOOL"), ([-5, 2**60 + 1], "INT64"), ([0.5, 1.5], "FP64"), (["no", "yes"], "BYTES")],
)
def test_labels_keep_their_type(service, labels, datatype):
    y = [labels[index] for index in TINY["y"]]
    ok(service.client.put(f"/models/{datatype}", json=TINY | {"y": y}), 201)
    predicted = infer(service, datatype, text(tensor(ROWS)))["predict"]
    assert (predicted["datatype"], predicted["data"]) == (datatype, y)
    lenient = text(tensor(ROWS), parameters={"threshold": 0}, outputs=[{"name": "predict"}])
    assert [output["data"] for output in infer(service, datatype, lenient).values()] == [[labels[1]] * 4]


def test_a_regressor_has_one_output(service):
    row = [[1.0, 2.0, 3.0, 4.0]]
    expected = ok(service.client.post("/models/price/predict", json={"X": row}))["predictions"]
    assert [(o["name"], o["data"]) for o in infer(service, "price", text(tensor(row))).values()] == [
        ("predict", expected)
    ]
    asked = text(tensor(row), outputs=[{"name": "predict_proba"}])
    assert "regressor" in ok(service.client.post("/v2/models/price/infer", **asked), 409)["error"]


def test_the_id_and_warnings_come_back(service):
    request = text(tensor([[1, "mauve", 2**60, True]], datatype="BYTES"), id="r-1")
    response = ok(service.client.post("/v2/models/mixed/infer", **request))
    assert (response["id"], response["model_name"], response["model_version"]) == ("r-1", "mixed", "1")
    assert "'mauve'" in json.loads(response["parameters"]["warnings"])[0]


@pytest.mark.parametrize(
    ("sent", "status", "cause"),
    [
        ({"content": b"{"}, 400, "not valid JSON"),
        ({"content": b"[" * 100_000}, 400, "not valid JSON"),
        ({"content": b"[]"}, 422, "The body is not valid"),
        ({"json": {"X": ROWS}}, 422, "inputs is not valid"),
        (text(tensor([1, 2, 3], [1, 4])), 422, "does not fit its shape"),
        (text(tensor([[1, 2, 3, 4, 5], [6, 7, 8]], [2, 4])), 422, "does not fit its shape"),
        (text(tensor([[1, 2, 3, 4, 5], [6, 7, 8]] * 200, [400, 4])), 422, "does not fit its shape"),
        (text(tensor(np.ones((4, 400)).tolist(), [400, 4])), 422, "does not fit its shape"),
        (text(tensor([[1, 2, 3, [4]]], [1, 4])), 422, "row 1"),
        (text(tensor([[1, 2, 3, "abc"]])), 422, "'abc'"),
        (text(tensor([[1, 2, 3]])), 422, "the model takes 4"),
        (text(tensor([], [0, 4])), 422, "shape"),
        (text(tensor([1], [2**30, 4])), 413, "limit"),
        (text(tensor("@0", [1, 4])), 422, "needs a list"),
        (text(tensor([[1, 2, 3, 4]], datatype="FLOAT")), 422, "'FP64'"),
        (text(tensor([[1, 2, 3, 4]]), outputs=[{"name": "proba"}]), 422, "'predict_proba'"),
        (text(tensor([[1, 2]]), tensor([[3, 4]], name="Y")), 422, "one matrix alone"),
        (text(tensor([1], name="x0")), 422, "lacks the model's columns"),
        (text(tensor([1], name="x0"), tensor([1], name="x0")), 422, "More than one column"),
        (text(tensor([1], name="x0"), tensor([1, 2], name="x1")), 422, "another has 2"),
        (binary(bytes(31), [1, 4]), 422, "does not fit its shape"),
        (binary(bytes(31), [1, 4], size=32), 400, "The body ends"),
        (binary(bytes(33), [1, 4], size=32), 400, "1 byte"),
        (binary(struct.pack("<I", 2**32 - 1), [1], "BYTES"), 422, "does not fit its shape"),
        (binary(b"\1\0\0\0\xff", [1], "BYTES"), 422, "not UTF-8"),
        (binary(bytes(32), [1, 4]) | {"headers": {}}, 400, HEADER),
        (binary(bytes(32), [1, 4]) | {"headers": {HEADER: "9999"}}, 422, HEADER),
        (text(tensor([[1, 2, 3, 4]])) | {"params": {"version": 2}}, 422, "not an option"),
    ],
)
def test_bad_requests_are_told_their_cause(service, sent, status, cause):
    assert cause in ok(service.client.post("/v2/models/matrix/infer", **sent), status)["error"]


def test_keys_and_versions_are_checked(service):
    get = service.client.get
    assert "key" in ok(get("/v2/models/matrix", headers={"Authorization": ""}), 401)["error"]
    for path in ("price", "price/ready", "price/versions/1"):
        assert "not allowed" in ok(get(f"/v2/models/{path}", headers=PREDICT_KEY), 403)["error"]
    for version in ("0", "3", "latest", "9" * 30):
        assert "version" in ok(get(f"/v2/models/matrix/versions/{version}/ready"), 404)["error"]
