"""The routes that read and manage stored models and their versions."""

import asyncio
from functools import partial

from fastapi import APIRouter, Response
from pydantic import ValidationError
from sqlalchemy import Connection

from ..errors import DatabaseLost, UnreadableBody
from ..interop.formats import export_model
from ..registry import catalog
from ..registry.catalog import Version
from . import schemas
from .call import Call, Current
from .openapi import FILE, json_body, takes
from .options import Exporting, Options, Paged, PathNumber, Pinned, read_condition, read_query
from .replies import invalid_request, page, reply
from .routing import Role, allow

router = APIRouter(prefix="/models", tags=["Models"])

_CHANGES = takes(headers=["If-Match"], faults=(409, 412, 507))
_EXTENSIONS = {"native": "boostd", "onnx": "onnx"}


@router.get("", response_model=schemas.ModelPage, openapi_extra=takes(Paged))
async def list_models(call: Current) -> Response:
    """Short descriptions, newest model first."""
    wanted = read_query(call, Paged)
    found = await call.service.database.read(lambda db: catalog.list_models(db, wanted.limit, wanted.offset))
    return page("models", *found, wanted.offset)


@router.get(
    "/{id}",
    response_model=schemas.Description,
    responses={304: {"description": "The model has the ETag in `If-None-Match`."}},
    openapi_extra=takes(Pinned, headers=["If-None-Match"]),
)
async def describe(call: Current) -> Response:
    """The whole description, with the model's `ETag`."""
    model, number = call.params["id"], read_query(call, Pinned).version
    try:
        version = await call.service.database.read(lambda db: catalog.find(db, model, number))
    except DatabaseLost:
        version = (await call.service.registry.get(model, number)).version
    if version.etag in read_condition(call).none_match:
        return Response(None, 304, _etag(version))
    return await _description(call, version)


@router.get("/{id}/schema", response_model=schemas.ModelSchema, openapi_extra=takes(Pinned))
@allow(Role.PREDICTOR)
async def read_schema(call: Current) -> Response:
    """The features and classes alone, for building a form. Open to the predict key."""
    served = await call.service.registry.get(call.params["id"], read_query(call, Pinned).version)
    description = await asyncio.to_thread(served.model.describe)
    return reply({name: description[name] for name in schemas.ModelSchema.model_fields})


@router.delete("/{id}", status_code=204, openapi_extra=_CHANGES)
async def delete_model(call: Current) -> Response:
    """Delete every version, and cancel the model's pending fits."""
    read_query(call, Options)
    await call.service.jobs.delete_model(call.params["id"], read_condition(call))
    await call.service.settle(call.params["id"])
    return Response(None, 204)


@router.get("/{id}/versions", response_model=schemas.Versions)
async def list_versions(call: Current) -> Response:
    """Short descriptions, oldest version first."""
    read_query(call, Options)
    versions = await call.service.database.read(lambda db: catalog.list_versions(db, call.params["id"]))
    return reply({"versions": versions})


@router.delete("/{id}/versions/{version}", status_code=204, openapi_extra=_CHANGES)
async def delete_version(call: Current, version: PathNumber) -> Response:
    """Delete a version that is not serving. Its number is not used again."""
    read_query(call, Options)
    model = call.params["id"]

    def delete(db: Connection) -> None:
        read_condition(call).check(db, model)
        catalog.delete_version(db, model, version)

    await call.service.database.change(delete)
    await call.service.settle(model)
    return Response(None, 204)


@router.post(
    "/{id}/rollback",
    response_model=schemas.Description,
    openapi_extra=takes(body=json_body(schemas.Rollback), headers=["If-Match"], faults=(412, 507)),
)
async def rollback(call: Current) -> Response:
    """Serve a stored version, whether an earlier one or a staged one."""
    read_query(call, Options)
    call.max_body = min(call.max_body, 2**16)
    try:
        number = schemas.Rollback.model_validate_json(await call.body()).version
    except ValidationError as error:
        if error.errors()[0]["type"] == "json_invalid":
            raise UnreadableBody('The body is not JSON. Send the version as {"version": 1}.') from None
        raise invalid_request(error.errors()) from None
    model = call.params["id"]
    await call.service.registry.get(model, number)  # A damaged version must not replace a sound one.

    def activate(db: Connection) -> Version:
        read_condition(call).check(db, model)
        return catalog.activate(db, model, number)

    version = await call.service.database.change(activate)
    await call.service.settle(model)
    return await _description(call, version)


@router.get(
    "/{id}/export",
    response_class=Response,
    responses={200: {"content": {"application/octet-stream": FILE}}},
    openapi_extra=takes(Exporting, faults=(409, 413, 429)),
)
async def export(call: Current) -> Response:
    """The model as a file: boostd's own, which imports again, or ONNX."""
    options = read_query(call, Exporting)
    served = await call.service.registry.get(call.params["id"], options.version)
    write = partial(export_model, format=options.format)
    if options.format == "native":
        file = await asyncio.to_thread(write, served.model)
    else:
        file = await call.service.offload.ask(served, write)
    name = f"{served.version.model}-v{served.version.number}.{_EXTENSIONS[options.format]}"
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(file, headers=headers, media_type="application/octet-stream")


async def _description(call: Call, version: Version) -> Response:
    model = await call.service.registry.exactly(version)
    return reply(version.heading() | await asyncio.to_thread(model.describe), headers=_etag(version))


def _etag(version: Version) -> dict[str, str]:
    return {"ETag": f'"{version.etag}"'}
