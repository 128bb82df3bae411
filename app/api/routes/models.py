"""The routes that read and manage stored models and their versions."""

import asyncio
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from pydantic import Field, ValidationError
from sqlalchemy import Connection

from ...errors import DatabaseLost, UnreadableBody
from ...interop.formats import ExportFormat, export_model
from ...jobs import records
from ...jobs.service import Service
from ...modeling.requests import QueryModel, VersionQuery
from ...registry import catalog
from ...registry.catalog import Version
from .. import schemas
from ..admission import write_in_worker
from ..bodies import Body
from ..dependencies import (
    API_KEY,
    PREDICT_KEY,
    ConditionDep,
    ModelId,
    ServiceDep,
)
from ..openapi import FILE, extra, json_body
from ..responses import invalid_request, reply

router = APIRouter(prefix="/models", tags=["Models"])

_CHANGES = extra(errors=(409, 412, 507))
_EXTENSIONS = {"native": "boostd", "onnx": "onnx"}


class PageQuery(QueryModel):
    limit: int = Field(100, ge=1, le=1000)
    offset: int = Field(0, ge=0, lt=2**31)


class ModelQuery(PageQuery):
    search: str | None = Field(None, description="List only the models whose id holds this, in any case.")
    cursor: int | None = Field(
        None,
        ge=0,
        lt=2**63,
        description="The last page's `next_cursor`. Unlike `offset`, it holds while models come and go.",
    )


class ExportQuery(VersionQuery):
    format: ExportFormat = "native"


@router.get("", response_model=schemas.ModelPage, dependencies=API_KEY)
async def list_models(service: ServiceDep, query: Annotated[ModelQuery, Query()]) -> Response:
    """Short descriptions, newest model first."""
    found = await service.database.read(
        lambda db: catalog.list_models(db, query.limit, query.offset, query.search or "", query.cursor)
    )
    by_offset = found.next_cursor is not None and query.cursor is None
    return reply(found._asdict() | {"next_offset": query.offset + query.limit if by_offset else None})


@router.get(
    "/{id}",
    response_model=schemas.Description,
    responses={304: {"description": "The model has the ETag in `If-None-Match`."}},
    dependencies=API_KEY,
    openapi_extra=extra(errors=[412]),
)
async def describe(
    service: ServiceDep,
    id: ModelId,
    query: Annotated[VersionQuery, Query()],
    condition: ConditionDep,
) -> Response:
    """The whole description, with the model's `ETag`."""
    try:
        version = await service.database.read(lambda db: catalog.find(db, id, query.version))
    except DatabaseLost:
        version = (await service.registry.get(id, query.version)).version
    tags = {version.etag, "*"}
    condition.check_match(id, tags)
    if tags & set(condition.none_match):
        return Response(None, 304, _etag(version))
    return await _description(service, version)


@router.get("/{id}/schema", response_model=schemas.ModelSchema, dependencies=PREDICT_KEY)
async def read_schema(service: ServiceDep, id: ModelId, query: Annotated[VersionQuery, Query()]) -> Response:
    """The features and classes alone, for building a form. Open to the predict key."""
    served = await service.registry.get(id, query.version)
    description = await asyncio.to_thread(served.model.describe)
    return reply({name: description[name] for name in schemas.ModelSchema.model_fields})


@router.delete("/{id}", status_code=204, dependencies=API_KEY, openapi_extra=_CHANGES)
async def delete_model(service: ServiceDep, id: ModelId, condition: ConditionDep) -> Response:
    """Delete every version, and cancel the model's pending fits."""
    await service.jobs.delete_model(id, condition)
    await service.settle(id)
    return Response(None, 204)


@router.get("/{id}/versions", response_model=schemas.Versions, dependencies=API_KEY)
async def list_versions(service: ServiceDep, id: ModelId) -> Response:
    """Short descriptions, oldest version first."""
    versions = await service.database.read(lambda db: catalog.list_versions(db, id))
    return reply({"versions": versions})


@router.delete("/{id}/versions/{version}", status_code=204, dependencies=API_KEY, openapi_extra=_CHANGES)
async def delete_version(
    service: ServiceDep,
    id: ModelId,
    version: Annotated[int, Path(ge=1, lt=2**31, examples=[2])],
    condition: ConditionDep,
) -> Response:
    """Delete a version that is not serving. Its number is not used again."""

    def delete(db: Connection) -> None:
        condition.check(db, id)
        catalog.delete_version(db, id, version)
        records.erase(db, id, version)

    await service.database.change(delete)
    await service.settle(id)
    return Response(None, 204)


@router.post(
    "/{id}/rollback",
    response_model=schemas.Description,
    dependencies=API_KEY,
    openapi_extra=extra(json_body(schemas.Rollback), errors=(412, 507)),
)
async def rollback(request: Request, service: ServiceDep, id: ModelId, condition: ConditionDep) -> Response:
    """Serve a stored version, whether an earlier one or a staged one."""
    try:
        with Body(request, service) as body:
            body.limit = min(body.limit, 2**16)
            number = schemas.Rollback.model_validate_json(await body.read()).version
    except ValidationError as error:
        if error.errors()[0]["type"] == "json_invalid":
            raise UnreadableBody('The body is not JSON. Send the version as {"version": 1}.') from None
        raise invalid_request(error.errors()) from None
    await service.registry.get(id, number)  # A damaged version must not replace a sound one.

    def activate(db: Connection) -> Version:
        condition.check(db, id)
        return catalog.activate(db, id, number, "rollback")

    version = await service.database.change(activate)
    await service.settle(id)
    return await _description(service, version)


@router.get(
    "/{id}/export",
    response_class=Response,
    responses={200: {"content": {"application/octet-stream": FILE}}},
    dependencies=API_KEY,
    openapi_extra=extra(errors=(409, 413, 429)),
)
async def export(service: ServiceDep, id: ModelId, query: Annotated[ExportQuery, Query()]) -> Response:
    """The model as a file: boostd's own, which imports again, or ONNX."""
    served = await service.registry.get(id, query.version)
    write = partial(export_model, format=query.format)
    if query.format == "native":
        file = await asyncio.to_thread(write, served.model)
    else:
        file = await write_in_worker(service, served, write)
    name = f"{served.version.model}-v{served.version.number}.{_EXTENSIONS[query.format]}"
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(file, headers=headers, media_type="application/octet-stream")


async def _description(service: Service, version: Version) -> Response:
    model = await service.registry.exactly(version)
    return reply(version.heading() | await asyncio.to_thread(model.describe), headers=_etag(version))


def _etag(version: Version) -> dict[str, str]:
    return {"ETag": f'"{version.etag}"'}
