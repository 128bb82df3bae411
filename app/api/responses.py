"""Answers as JSON, and errors as RFC 9457 problems."""

from collections.abc import Mapping, Sequence
from http.client import responses
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import iter_route_contexts
from starlette.exceptions import HTTPException

from ..errors import BoostdError, InvalidRequest, quote
from ..jobs.records import fault, to_json

PROBLEM = "application/problem+json"
REQUEST_ID = "boostd.request_id"  # Its key in the ASGI scope.

_ADVICE = {
    "unauthorized": {"WWW-Authenticate": "Bearer"},
    "queue_full": {"Retry-After": "5"},
    "worker_lost": {"Retry-After": "2"},
    "database_lost": {"Retry-After": "2"},
}


class JsonBytes(Response):
    """A 200 with JSON that is already written, made in a fifth of a general response's time."""

    status_code = 200
    background = None

    def __init__(self, body: bytes) -> None:
        self.body = body
        self.raw_headers = [(b"content-length", b"%d" % len(body)), (b"content-type", b"application/json")]


def reply(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(to_json(content), status, headers, "application/json")


def link(request: Request, route: str, **path_params: str) -> str:
    """The path of a route, under whatever prefix the application is served."""
    return f"{request.scope.get('root_path', '')}{request.app.url_path_for(route, **path_params)}"


async def handle_error(request: Request, error: Exception) -> Response:
    """The exception handler for boostd's errors, FastAPI's validation errors and `HTTPException`."""
    if isinstance(error, HTTPException):
        return _http_problem(request, error)
    if isinstance(error, RequestValidationError):
        error = invalid_request(error.errors())
    assert isinstance(error, BoostdError)
    return problem(request, fault(error.with_traceback(None)))  # Its frames hold on to the body.


def problem(request: Request, error: dict[str, Any], headers: Mapping[str, str] | None = None) -> Response:
    """The answer for an error's `status`, `code` and `detail`."""
    status, headers = error["status"], headers or _ADVICE.get(error["code"])
    if f"{getattr(request.scope.get('route'), 'path_format', _route_path(request))}/".startswith("/v2/"):
        return reply({"error": error["detail"]}, status, headers)  # As the Open Inference Protocol has it.
    about = {"type": "about:blank", "title": responses.get(status, "Error"), **error}
    return Response(
        to_json(about | {"request_id": request.scope.get(REQUEST_ID, "")}), status, headers, PROBLEM
    )


def _http_problem(request: Request, error: HTTPException) -> Response:
    """FastAPI's router raises a bare 404 or 405. Anything else comes from a user's own code."""
    status, detail, headers = error.status_code, error.detail, error.headers
    title, path = responses.get(status, "Error"), _route_path(request)
    if status < 400:
        return Response(None, status, headers)
    if (status, detail) == (404, title):
        detail = f"There is no route {quote(path)}. /docs lists the routes."
    elif (status, detail) == (405, title):
        routes = [route for route in iter_route_contexts(request.app.routes) if route.methods]
        methods = {
            method for route in routes if route.path_regex.match(path) for method in route.methods or ()
        }
        headers = {"Allow": ", ".join(sorted(methods))}
        detail = f"{quote(path)} takes {headers['Allow']}, not {quote(request.method)}."
    return problem(
        request, {"status": status, "code": title.lower().replace(" ", "_"), "detail": detail}, headers
    )


def _route_path(request: Request) -> str:
    return str(request.scope["path"].removeprefix(request.scope.get("root_path", "")))


def invalid_request(errors: Sequence[Any]) -> InvalidRequest:
    """Word the first of pydantic's complaints. Its own report would repeat the input in full."""
    first = errors[0]
    names = first["loc"][first["loc"][:1] in (("query",), ("path",), ("header",), ("body",)) :]
    if first["type"] == "extra_forbidden":
        return InvalidRequest(
            f"{quote(names[0])} is not an option of this route. /docs lists the ones that are."
        )
    return InvalidRequest(f"{f'`{names[0]}`' if names else 'The body'} is not valid. {first['msg'][:200]}.")


def page(name: str, items: Sequence[object], total: int, offset: int) -> Response:
    following = offset + len(items)
    return reply({name: items, "total": total, "next_offset": following if following < total else None})
