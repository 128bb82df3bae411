"""The routes that start a job: fits, evaluations and imports."""

import asyncio
import hashlib
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Depends, Header, Query, Request, Response
from pydantic import Field
from starlette.types import Scope

from ...errors import InvalidRequest, NotFound, quote
from ...interop.formats import ImportFormat
from ...jobs.records import Job, Kind, Retry
from ...jobs.run import Order
from ...modeling.requests import EvaluationQuery, EvaluationRequest, FitQuery, FitRequest, QueryModel
from ...registry.catalog import ID_PATTERN, is_id
from ...tables.payload import Payload
from .. import schemas
from ..bodies import Body
from ..dependencies import (
    API_KEY,
    ConditionDep,
    ModelId,
    ServiceDep,
    header_lines,
)
from ..openapi import FILE, extra, table_body
from ..responses import REQUEST_ID, link, problem, reply

router = APIRouter(tags=["Fitting"], dependencies=API_KEY)

_ACCEPTED: dict[int | str, dict[str, Any]] = {
    202: {"model": schemas.Job, "description": "The job, for `Prefer: respond-async`."}
}
_REFITTED = _ACCEPTED | {200: {"model": schemas.Description, "description": "A new version of the model."}}
_CREATES: dict[str, Any] = {"status_code": 201, "response_model": schemas.Description}

# One tree for the example fit's two columns. It gives that model a second version to compare and roll back.
_LIGHTGBM_EXAMPLE = """\
tree
version=v4
num_class=1
num_tree_per_iteration=1
max_feature_idx=1
objective=binary sigmoid:1
feature_names=Column_0 Column_1
feature_infos=[0:1] [0:1]

Tree=0
num_leaves=2
num_cat=0
split_feature=1
split_gain=4
threshold=0.5
decision_type=2
left_child=-1
right_child=-2
leaf_value=-2 2
leaf_count=2 2
internal_count=4

end of trees

pandas_categorical:null
"""
_MODEL_FILE = {
    "text/plain": {"schema": {"type": "string"}, "example": _LIGHTGBM_EXAMPLE},
    "application/octet-stream": FILE,
}


class ImportQuery(QueryModel):
    format: ImportFormat = Field("native", examples=["lightgbm"])
    id: str | None = Field(
        None, pattern=ID_PATTERN, description="Store it as a new version of this id.", examples=["demo"]
    )
    # In /docs, the example is only staged, so that the fitted version answers the examples after it.
    activate: bool | None = Field(None, description="With `false`, it is only stored.", examples=[False])


@dataclass
class JobRequest:
    """A dependency: a request that starts a job, with the headers that say how to answer it."""

    request: Request
    service: ServiceDep
    prefer: Annotated[
        list[str] | None,
        header_lines("`respond-async` answers 202 with a job, in place of waiting for the result."),
    ] = None
    idempotency_key: Annotated[
        str | None, Header(description="A retry with the same key joins the first request's job.")
    ] = None

    async def run(self, kind: Kind, options: Mapping[str, Any], **details: Any) -> Response:
        """Start the job, and answer with it or with its result. `details` are fields of its `Order`."""
        request, service = self.request, self.service
        job = await self._submit(kind, options, details)
        if any("respond-async" in line.lower() for line in self.prefer or ()):
            headers = {
                "Location": link(request, "read_job", job=job.id),
                "Preference-Applied": "respond-async",
            }
            return reply(job.document(), 202, headers)
        job = await service.jobs.wait(job)
        if job.error:
            return problem(request, orjson.loads(job.error))
        if job.result is None:
            raise NotFound(f"Job {job.id} succeeded, but the version that it made has since been deleted.")
        if job.model is None:
            return reply(orjson.Fragment(job.result))
        await service.let_others_notice()
        headers = {"Location": link(request, "describe", id=job.model), "ETag": f'"{job.etag}"'}
        return reply(orjson.Fragment(job.result), 201 if job.version == 1 else 200, headers)

    async def _submit(self, kind: Kind, options: Mapping[str, Any], details: dict[str, Any]) -> Job:
        scope, jobs, key = self.request.scope, self.service.jobs, self.idempotency_key
        if not key and (refusal := jobs.refusal()):  # Before the upload. A retry may need no room.
            raise refusal
        with Body(self.request, self.service) as body:  # Afterwards, the job accounts for the body's memory.
            if kind == "import":
                payload = Payload(await body.read())
            else:
                payload = await body.payload(options)
            retry = await asyncio.to_thread(_retry, key, scope, payload.view()) if key else None
            return await jobs.submit(
                Order(kind, payload, retry=retry, request_id=scope.get(REQUEST_ID, ""), **details)
            )


JobDep = Annotated[JobRequest, Depends()]
Fit = Annotated[FitQuery, Query()]


@router.post(
    "/models", **_CREATES, responses=_ACCEPTED, openapi_extra=extra(table_body(FitRequest), (409, 507))
)
async def fit(job: JobDep, query: Fit) -> Response:
    """Fit a model under a new id. With CSV, Parquet or Arrow, options and parameters go in the query."""
    return await job.run("fit", query.options, model=_new_id(), activate=query.activate)


@router.put(
    "/models/{id}",
    **_CREATES,
    responses=_REFITTED,
    openapi_extra=extra(table_body(FitRequest), (409, 412, 507)),
)
async def fit_or_refit(job: JobDep, id: ModelId, query: Fit, condition: ConditionDep) -> Response:
    """Fit a model under this id, or add its next version. Until that is stored, the old one answers."""
    if not is_id(id):
        raise InvalidRequest(
            f"{quote(id)} cannot be a model's id. Use up to 128 ASCII letters, digits, dots, "
            "hyphens and underscores, starting with a letter or a digit."
        )
    return await job.run("fit", query.options, model=id, activate=query.activate, condition=condition)


@router.post(
    "/evaluations",
    response_model=schemas.Evaluation,
    responses=_ACCEPTED,
    openapi_extra=extra(table_body(EvaluationRequest), (409, 507)),
)
async def evaluate(job: JobDep, query: Annotated[EvaluationQuery, Query()]) -> Response:
    """Cross-validate boosting against a constant, a linear model and a random forest. No model is kept."""
    return await job.run("evaluation", query.options)


@router.post(
    "/models/import",
    **_CREATES,
    responses=_REFITTED,
    openapi_extra=extra(_MODEL_FILE, (409, 412, 507)),
)
async def import_model(
    job: JobDep, query: Annotated[ImportQuery, Query()], condition: ConditionDep
) -> Response:
    """Store a model from a file of boostd, LightGBM or XGBoost. To upload one, choose `octet-stream`."""
    model = query.id or _new_id()
    return await job.run(
        "import", {}, model=model, activate=query.activate, condition=condition, file_format=query.format
    )


def _new_id() -> str:
    return secrets.token_hex(8)


def _retry(key: str, scope: Scope, body: memoryview) -> Retry:
    request = hashlib.sha256(repr([scope[part] for part in ("method", "path", "query_string")]).encode())
    request.update(body)
    return Retry(hashlib.sha256(key.encode("latin-1")).hexdigest(), request.hexdigest())
