"""The OpenAPI document. Routes read their own bodies and queries, so they say here what those hold."""

import re
from collections.abc import Sequence
from typing import Any

from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema
from starlette.routing import BaseRoute

from .. import __version__
from ..registry.catalog import ID_PATTERN
from ..tables.payload import ARROW, CSV, PARQUET
from .replies import PROBLEM
from .routing import Role, Routes
from .schemas import Problem

Json = dict[str, Any]

FILE = {"schema": {"type": "string", "format": "binary"}}

_REFERENCE = "#/components/schemas/{model}"
_FAULTS = {
    400: "The request or its body cannot be read.",
    401: "The key is missing or wrong.",
    403: "The key, or the request's origin, may not do this.",
    404: "There is no such model, version or job.",
    409: "The model cannot do this as it stands, or the job was cancelled.",
    412: "`If-Match` or `If-None-Match` failed.",
    413: "A limit of size is passed.",
    415: "The body's media type or encoding is not supported.",
    422: "The data, parameters or options cannot be used.",
    429: "The queue is full. `Retry-After` says when to try again.",
    503: "A worker or the database was lost (with `Retry-After`), or the stored model is damaged.",
    507: "The disk is full.",
}
_BODY_FAULTS = (413, 415, 429)
_HEADERS = {
    "Prefer": "`respond-async` answers 202 with a job, in place of waiting for the result.",
    "Idempotency-Key": "A retry with the same key joins the first request's job.",
    "If-Match": "Go ahead only if the model's ETag is one of these.",
    "If-None-Match": "With `*`, a change goes ahead only if there is no such model. A read answers 304.",
}
_PATH_PARAMETERS: dict[str, Json] = {
    "id": {"schema": {"type": "string", "pattern": ID_PATTERN}, "example": "demo"},
}

_bodies: list[type[BaseModel]] = [Problem]


def json_body(model: type[BaseModel]) -> Json:
    """The content of a request whose JSON the model describes, with the model's first example."""
    _bodies.append(model)
    return {"application/json": {"schema": {"$ref": _REFERENCE.format(model=model.__name__)}}}


def table_body(model: type[BaseModel]) -> Json:
    return json_body(model) | dict.fromkeys((CSV, PARQUET, ARROW), FILE)


def takes(
    *queries: type[BaseModel],
    body: Json | None = None,
    headers: Sequence[str] = (),
    faults: Sequence[int] = (),
) -> Json:
    """A route's `openapi_extra`. `faults` are the ones beyond those that its path and body imply."""
    parameters = [
        {"name": name, "in": "query", "description": schema.pop("description", ""), "schema": _given(schema)}
        for query in queries
        for name, schema in query.model_json_schema()["properties"].items()
    ]
    parameters += [
        {"name": name, "in": "header", "description": _HEADERS[name], "schema": {"type": "string"}}
        for name in headers
    ]
    extra: Json = {
        "parameters": parameters,
        "responses": _problems([*faults, *(_BODY_FAULTS if body else ())]),
    }
    return extra | ({"requestBody": {"required": True, "content": body}} if body else {})


def build_document(routes: Sequence[BaseRoute]) -> Json:
    document = get_openapi(
        title="boostd",
        version=__version__,
        summary="Gradient boosting as a REST service: post a table, get a model.",
        description="Every request body may be compressed, under `Content-Encoding: gzip`.",
        routes=routes,
    )
    _, bodies = models_json_schema([(model, "validation") for model in _bodies], ref_template=_REFERENCE)
    components = document["components"]
    components["schemas"] |= bodies["$defs"]
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for name in ("HTTPValidationError", "ValidationError"):
        components["schemas"].pop(name, None)
    for route in Routes(routes).all:
        for method in route.methods or ():
            if operation := document["paths"].get(route.template, {}).get(method.lower()):
                _complete(operation, route.template, route.role, components["schemas"])
    return document


def _complete(operation: Json, path: str, role: Role, schemas: Json) -> None:
    parameters = operation.setdefault("parameters", [])
    declared = {parameter["name"] for parameter in parameters if parameter["in"] == "path"}
    for name in reversed(re.findall(r"{(\w+)}", path)):
        if name not in declared:
            about = _PATH_PARAMETERS.get(name, {"schema": {"type": "string"}})
            parameters.insert(0, {"name": name, "in": "path", "required": True, **about})

    if content := operation.get("requestBody", {}).get("content", {}).get("application/json"):
        schema = schemas.get(content["schema"].get("$ref", "").rpartition("/")[2], {})
        if "examples" in schema:
            content.setdefault("example", schema["examples"][0])

    if role is not Role.ANYONE:
        operation["security"] = [{"key": []}, {}]  # A service on loopback may have no key.
        if not path.startswith("/v2"):
            implied = [400, 401, 403, 422, 503, *([404] if "{" in path else [])]
            operation["responses"] = dict(sorted((operation["responses"] | _problems(implied)).items()))


def _problems(statuses: Sequence[int]) -> Json:
    content = {PROBLEM: {"schema": {"$ref": _REFERENCE.format(model=Problem.__name__)}}}
    return {str(status): {"description": _FAULTS[status], "content": content} for status in statuses}


def _given(schema: Json) -> Json:
    """The schema less its null, which a query expresses by leaving the option out."""
    choices = [choice for choice in schema.get("anyOf", ()) if choice.get("type") not in ("null", "object")]
    return choices[0] if len(choices) == 1 else {"anyOf": choices} if choices else schema
