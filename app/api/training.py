"""The routes that start a job: fits, evaluations and imports."""

import asyncio
import hashlib
import secrets
from dataclasses import replace
from typing import Any

import orjson
from fastapi import APIRouter, Response

from ..core.params import Params
from ..errors import InvalidRequest, quote
from ..jobs.records import Retry
from ..jobs.run import Order
from ..modeling.requests import EvaluationQuery, EvaluationRequest, FitQuery, FitRequest
from ..registry.catalog import is_id
from ..tables.payload import Payload
from . import schemas
from .call import Call, Current
from .openapi import FILE, table_body, takes
from .options import Importing, Storing, read_condition, read_query, split_query
from .replies import problem, reply

router = APIRouter(tags=["Fitting"])

_JOB = ("Prefer", "Idempotency-Key")
_CONDITIONAL = (*_JOB, "If-Match", "If-None-Match")
_ACCEPTED: dict[int | str, dict[str, Any]] = {
    202: {"model": schemas.Job, "description": "The job, for `Prefer: respond-async`."}
}
_REFITTED = _ACCEPTED | {200: {"model": schemas.Description, "description": "A new version of the model."}}
_CREATES: dict[str, Any] = {"status_code": 201, "response_model": schemas.Description}


@router.post(
    "/models",
    **_CREATES,
    responses=_ACCEPTED,
    openapi_extra=takes(
        Storing, FitQuery, Params, body=table_body(FitRequest), headers=_JOB, faults=(409, 507)
    ),
)
async def fit(call: Current) -> Response:
    """Fit a model under a new id. With CSV, Parquet or Arrow, options and parameters go in the query."""
    options, query = split_query(call, Storing)
    return await _run(call, Order("fit", _payload(call, query), _new_id(), options.activate))


@router.put(
    "/models/{id}",
    **_CREATES,
    responses=_REFITTED,
    openapi_extra=takes(
        Storing, FitQuery, Params, body=table_body(FitRequest), headers=_CONDITIONAL, faults=(409, 412, 507)
    ),
)
async def fit_or_refit(call: Current) -> Response:
    """Fit a model under this id, or add its next version. Until that is stored, the old one answers."""
    model = call.params["id"]
    if not is_id(model):
        raise InvalidRequest(
            f"{quote(model)} cannot be a model's id. Use up to 128 ASCII letters, digits, dots, "
            "hyphens and underscores, starting with a letter or a digit."
        )
    options, query = split_query(call, Storing)
    return await _run(
        call, Order("fit", _payload(call, query), model, options.activate, read_condition(call))
    )


@router.post(
    "/evaluations",
    response_model=schemas.Evaluation,
    responses=_ACCEPTED,
    openapi_extra=takes(
        EvaluationQuery, Params, body=table_body(EvaluationRequest), headers=_JOB, faults=(409, 507)
    ),
)
async def evaluate(call: Current) -> Response:
    """Cross-validate boosting against a constant, a linear model and a random forest. No model is kept."""
    return await _run(call, Order("evaluation", _payload(call, call.query())))


@router.post(
    "/models/import",
    **_CREATES,
    responses=_REFITTED,
    openapi_extra=takes(
        Importing, body={"application/octet-stream": FILE}, headers=_CONDITIONAL, faults=(409, 412, 507)
    ),
)
async def import_model(call: Current) -> Response:
    """Store a model from a file of boostd, LightGBM or XGBoost."""
    options = read_query(call, Importing)
    model, condition = options.id or _new_id(), read_condition(call)
    order = Order("import", _payload(call, []), model, options.activate, condition, options.format)
    return await _run(call, order)


def _new_id() -> str:
    return secrets.token_hex(8)


def _payload(call: Call, query: list[tuple[str, str]]) -> Payload:
    """All but the body, which is read once the request is known to be sound."""
    return Payload(b"", call.header(b"content-type"), query)


async def _run(call: Call, order: Order) -> Response:
    service, key = call.service, call.headers.get(b"idempotency-key")
    if not key and (refusal := service.jobs.refusal()):  # Before the upload. A retry may need no room.
        raise refusal
    payload = replace(order.payload, body=await call.body())
    retry = await asyncio.to_thread(_retry, key, call, payload.body) if key else None
    job = await service.jobs.submit(replace(order, payload=payload, retry=retry, request_id=call.id))
    del payload
    call.release()  # The job answers for the body from here on.

    if "respond-async" in call.header(b"prefer").lower():
        headers = {"Location": call.link(f"/jobs/{job.id}"), "Preference-Applied": "respond-async"}
        return reply(job.document(), 202, headers)
    job = await service.jobs.wait(job)
    if job.result is None:
        return problem(call, orjson.loads(job.error or b""))
    if job.model is None:
        return reply(orjson.Fragment(job.result))
    await service.settle(job.model)
    headers = {"Location": call.link(f"/models/{job.model}"), "ETag": f'"{job.etag}"'}
    return reply(orjson.Fragment(job.result), 201 if job.version == 1 else 200, headers)


def _retry(key: bytes, call: Call, body: bytes) -> Retry:
    request = hashlib.sha256(repr([call.scope[part] for part in ("method", "path", "query_string")]).encode())
    request.update(body)
    return Retry(hashlib.sha256(key).hexdigest(), request.hexdigest())
