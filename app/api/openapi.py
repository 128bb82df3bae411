"""What FastAPI cannot tell from a route's parameters: the errors, and the bodies that workers parse."""

import json
from collections.abc import Sequence
from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from ..tables.payload import ARROW, CSV, JSON, JSON_LINES, PARQUET, WORKBOOKS
from .responses import PROBLEM
from .schemas import Problem

Json = dict[str, Any]

FILE = {"schema": {"type": "string", "format": "binary"}}

_REFERENCE = "#/components/schemas/{model}"
_ERRORS = {
    400: "The request or its body cannot be read.",
    401: "The key is missing or wrong.",
    403: "The key, or the request's origin, may not do this.",
    404: "There is no such model, version or job.",
    406: "`Accept` allows none of the types that the route gives.",
    409: "The model cannot do this as it stands, or the job was cancelled.",
    412: "`If-Match` or `If-None-Match` failed.",
    413: "A limit of size is passed.",
    415: "The body's media type or encoding is not supported.",
    422: "The data, parameters or options cannot be used.",
    429: "The queue is full. `Retry-After` says when to try again.",
    503: "A worker or the database was lost (with `Retry-After`), or the stored model is damaged.",
    507: "The disk is full.",
}

# Swagger UI lists the routes in this order, in which each example needs only the ones before it.
_TAGS = ["Fitting", "Predicting", "Lifecycle", "Models", "Jobs", "Open Inference Protocol", "Operations"]
_LAST_TAG = "Deleting"

_bodies: list[type[BaseModel]] = [Problem]


def json_body(model: type[BaseModel]) -> Json:
    """The content of a request whose JSON the model describes, with the model's first example."""
    _bodies.append(model)
    content = {"schema": {"$ref": _REFERENCE.format(model=model.__name__)}}
    examples = model.model_json_schema().get("examples")
    return {JSON: content | ({"example": examples[0]} if examples else {})}


def table_body(model: type[BaseModel]) -> Json:
    return json_body(model) | dict.fromkeys((CSV, PARQUET, ARROW, JSON_LINES, *WORKBOOKS.values()), FILE)


def extra(body: Json | None = None, errors: Sequence[int] = ()) -> Json:
    """A route's `openapi_extra`. `errors` are those beyond the ones that its key, path and body imply."""
    if body is None:
        return {"responses": _problems(errors)}
    return {
        "responses": _problems([*errors, 413, 415, 429]),
        "requestBody": {"required": True, "content": body},
    }


def document(app: FastAPI) -> Json:
    """FastAPI's own document, completed."""
    if app.openapi_schema:
        return app.openapi_schema
    found = FastAPI.openapi(app)
    _, bodies = models_json_schema([(model, "validation") for model in _bodies], ref_template=_REFERENCE)
    for schema in bodies["$defs"].values():
        for member in schema.get("properties", {}).values():
            _describe_default(member, member)
    found["components"]["schemas"] |= bodies["$defs"]
    found["tags"] = [{"name": name} for name in (*_TAGS, _LAST_TAG)]
    for path, operations in found["paths"].items():
        for operation in operations.values():
            if {"key": []} in operation.get("security", ()):
                _complete(path, operation)
    if "/HTTPValidationError" not in json.dumps(found["paths"]):  # Only a user's own route refers to them.
        for name in ("HTTPValidationError", "ValidationError"):
            found["components"]["schemas"].pop(name, None)
    return found


def _complete(path: str, operation: Json) -> None:
    operation["security"].append({})  # A service on loopback may have no key.
    if operation["operationId"] == "delete_model":
        operation["tags"] = [_LAST_TAG]
    if not path.startswith("/v2"):
        implied = [400, 401, 403, 422, 503, *([404] if "{" in path else [])]
        operation["responses"] = dict(sorted((operation["responses"] | _problems(implied)).items()))
    for parameter in operation.get("parameters", ()):
        schema = parameter["schema"] = _without_null(parameter["schema"])
        _describe_default(schema, parameter)
        if examples := schema.pop("examples", None):  # Swagger UI fills in only a parameter's own example.
            parameter["example"] = examples[0]


def _describe_default(schema: Json, described: Json) -> None:
    """Move a default into words, as tools take it for a value to send, which is not the same as none.

    Swagger UI would fill it in, and openapi-typescript would make the member a required one.
    """
    if (default := schema.pop("default", None)) is not None:
        words = f"{described.get('description', '')} By default `{json.dumps(default)}`."
        described["description"] = words.lstrip()


def _without_null(schema: Json) -> Json:
    """A query or a header expresses null by leaving the parameter out, and cannot hold an object."""
    choices = [each for each in schema.pop("anyOf", ()) if each.get("type") not in ("null", "object")]
    return schema | (choices[0] if len(choices) == 1 else {"anyOf": choices} if choices else {})


def _problems(statuses: Sequence[int]) -> Json:
    content = {PROBLEM: {"schema": {"$ref": _REFERENCE.format(model=Problem.__name__)}}}
    return {str(status): {"description": _ERRORS[status], "content": content} for status in statuses}
