"""The table formats end to end, through a real server."""

import gzip

import pyarrow as pa
import pytest

from boostd.tables.payload import ARROW, CSV
from tests.tables.helpers import FORMS, as_form

TABLE = {
    "id": [f"r{row}" for row in range(12)],
    "size": [0.5, None, 2, 3] * 3,
    "colour": ["rot", "grün", "NA"] * 4,
    "sold": ["Yes", "No", "No", "Yes"] * 3,
}


def post(server, path, payload, **headers):
    headers["Content-Type"] = payload.content_type
    return server.client.post(path, content=payload.body, params=payload.options, headers=headers)


@pytest.fixture(scope="module")
def model(server):
    return post(server, "/models", as_form("parquet", TABLE, "target=sold&drop=id&n_estimators=9")).headers[
        "Location"
    ]


@pytest.mark.parametrize("form", FORMS)
def test_each_form_is_answered_in_json_csv_and_arrow(server, model, form):
    path, payload = f"{model}/predict", as_form(form, TABLE, "keep=id")
    assert post(server, path, payload).json()["predictions"] == TABLE["sold"]
    assert post(server, path, payload, Accept=CSV).text.startswith('"id","prediction"\n"r0","Yes"\n')
    stream = pa.ipc.open_stream(post(server, path, payload, Accept=ARROW).content)
    assert stream.read_all().to_pydict() == {"id": TABLE["id"], "prediction": TABLE["sold"]}


def test_a_gzipped_file_is_scored_on_its_own_target(server, model):
    headers = {"Content-Type": CSV, "Content-Encoding": "gzip"}
    body = gzip.compress(as_form("csv", TABLE).body)
    assert (
        server.client.post(f"{model}/score", content=body, headers=headers).json()["metrics"]["accuracy"] == 1
    )


@pytest.mark.parametrize("content_type", [CSV, "application/x-www-form-urlencoded"])
def test_a_csv_sent_with_curl_d_names_the_right_option(server, content_type):
    body = as_form("csv", TABLE).body.replace(b"\r\n", b"")
    answer = server.client.post("/models?target=sold", content=body, headers={"Content-Type": content_type})
    assert answer.status_code in (400, 422)
    assert "--data-binary" in answer.json()["detail"]
