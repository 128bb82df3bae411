"""The service keeps to its own OpenAPI document."""

import subprocess
import sys

import pytest
import schemathesis

from tests.support import ASYNC, ended, ok


@pytest.fixture(scope="module")
def document(server):
    return ok(server.client.get("/openapi.json"))


def operations(document):
    for path, methods in document["paths"].items():
        yield from ((method.upper(), path, operation) for method, operation in methods.items())


def test_every_operation_is_described(document):
    for _, path, operation in operations(document):
        assert operation["description"], path
        content = operation.get("requestBody", {}).get("content", {})
        assert "application/json" not in content or "example" in content["application/json"], path


def test_swagger_ui_has_no_default_to_fill_in(document):
    parameters = [
        each for _, _, operation in operations(document) for each in operation.get("parameters", ())
    ]
    assert {"folds", "random_state", "activate", "prefer"} <= {each["name"] for each in parameters}
    assert [each["name"] for each in parameters if "default" in each["schema"]] == []


def test_every_example_runs_in_order_and_every_answer_fits_its_schema(server, document):
    client, schema = server.client, schemathesis.openapi.from_dict(document)
    for example in document["components"]["schemas"]["FitRequest"]["examples"]:
        job = ended(client, ok(client.post("/models", json=example, headers=ASYNC), 202)["id"])
        assert job["status"] == "succeeded"

    tags = [tag["name"] for tag in document["tags"]]
    for method, path, operation in sorted(operations(document), key=lambda o: tags.index(o[2]["tags"][0])):
        given = {"path": {"id": "demo", "job": job["id"]}, "query": {}}
        for each in operation.get("parameters", ()):
            if "example" in each:
                given[each["in"]][each["name"]] = each["example"]
        body = next(iter(operation.get("requestBody", {}).get("content", {}).values()), {}).get("example")
        body = {"content" if isinstance(body, str) else "json": body}
        response = client.request(method, path.format(**given["path"]), params=given["query"], **body)
        assert response.is_success, (method, path, response.text)
        schema[path][method].validate_response(response)


def test_schemathesis_finds_no_server_error_and_no_undocumented_answer(start_server, tmp_path, document):
    server = start_server()
    ok(
        server.client.put(
            "/models/demo", json=document["components"]["schemas"]["FitRequest"]["examples"][0]
        ),
        201,
    )
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [
        sys.executable,
        "-m",
        "schemathesis.cli",
        "run",
        f"{server.url}/openapi.json",
        "--checks",
        checks,
    ]
    command += ["--seed=0", "--max-examples=8", "--phases=examples,fuzzing", "--suppress-health-check=all"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-5000:] + run.stderr
