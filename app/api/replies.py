"""Answers as JSON, and faults as RFC 9457 problems."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import Response

from ..errors import BoostdError, InvalidRequest, quote
from ..jobs.records import fault, to_json
from .call import Call

PROBLEM = "application/problem+json"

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


def problem(call: Call, error: BoostdError | dict[str, Any]) -> Response:
    """The answer for a fault that was just raised, or that a job's record holds."""
    found = fault(error) if isinstance(error, BoostdError) else error
    status, headers = found["status"], _ADVICE.get(found["code"])
    if f"{call.scope['path']}/".startswith(call.link("/v2/")):  # As the Open Inference Protocol has it.
        return reply({"error": found["detail"]}, status, headers)
    return Response(problem_document(found, call.id), status, headers, PROBLEM)


def problem_document(found: dict[str, Any], request_id: str) -> bytes:
    title = HTTPStatus(found["status"]).phrase
    return to_json({"type": "about:blank", "title": title, **found, "request_id": request_id})


def invalid_request(errors: Sequence[Any]) -> InvalidRequest:
    """Word the first of pydantic's complaints. Its own report would repeat the input in full."""
    first = errors[0]
    place = quote(first["loc"][-1]) if first["loc"] else "The body"
    if first["type"] == "extra_forbidden":
        return InvalidRequest(f"{place} is not an option of this route. /docs lists the ones that are.")
    return InvalidRequest(f"{place} is not valid. {first['msg'][:200]}.")


def page(name: str, items: Sequence[object], total: int, offset: int) -> Response:
    following = offset + len(items)
    return reply({name: items, "total": total, "next_offset": following if following < total else None})
