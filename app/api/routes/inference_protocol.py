"""The REST routes of the Open Inference Protocol (KServe V2), with its binary tensor extension."""

from collections.abc import Callable
from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from ... import __version__
from ...errors import InvalidRequest, NotFound, quote
from ...interop import inference_protocol
from ...interop.tensors import HEADER, Datatype, InferenceRequest
from ...modeling.drift.sampling import observed
from ...registry import catalog
from ...registry.registry import Served
from ..admission import Work, compute, tensor_text_bytes
from ..bodies import Body, header
from ..dependencies import (
    NO_KEY,
    PREDICT_KEY,
    ModelId,
    ServiceDep,
    resources,
)
from ..openapi import FILE, json_body
from ..responses import JsonBytes, reply
from .health import is_ready

BINARY = "application/octet-stream"

_HEADER_KEY = HEADER.lower().encode()


class InferenceError(BaseModel):
    error: str


class ServerLive(BaseModel):
    live: bool


class ServerReady(BaseModel):
    ready: bool


class ServerMetadata(BaseModel):
    name: str
    version: str
    extensions: list[str]


class ModelReady(ServerReady):
    name: str


class TensorMetadata(BaseModel):
    name: str
    datatype: Datatype
    shape: list[int]


class ModelMetadata(BaseModel):
    name: str
    versions: list[str]
    platform: str
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]
    parameters: dict[str, str] = Field({}, description="A classifier's `classes`, as a JSON list.")


class OutputTensor(TensorMetadata):
    data: list[bool | float | str | None]


class InferenceResponse(BaseModel):
    model_name: str
    model_version: str
    id: str | None = None
    parameters: dict[str, str] = Field(description="`classes` and `warnings`, each as a JSON list.")
    outputs: list[OutputTensor]


_FAULT = {"model": InferenceError, "description": "The statuses are those of the other routes."}
_VERSION = {"name": "version", "in": "path", "required": True, "schema": {"type": "string"}, "example": "1"}

router = APIRouter(prefix="/v2", tags=["Open Inference Protocol"], responses={"default": _FAULT})


def _model_route(method: str, path: str, **options: Any) -> Callable[[Any], Any]:
    """A route of a model, and its twin for one version. Both are open to the predict key."""

    def add(endpoint: Any) -> Any:
        shared: dict[str, Any] = options | {"methods": [method], "dependencies": PREDICT_KEY}
        router.add_api_route("/models/{id}" + path, endpoint, **shared)
        shared["name"] = f"{endpoint.__name__}_of_version"
        shared["openapi_extra"] = options.get("openapi_extra", {}) | {"parameters": [_VERSION]}
        router.add_api_route("/models/{id}/versions/{version}" + path, endpoint, **shared)
        return endpoint

    return add


async def _served(request: Request, model: str) -> Served:
    version = request.path_params.get("version")
    if version is not None and not _is_count(version, 9):
        raise NotFound(f"Model {quote(model)} has no version {quote(version)}. Versions are numbers from 1.")
    return await resources(request).service.registry.serving(model, None if version is None else int(version))


def _is_count(text: str, digits: int) -> bool:
    return text.isascii() and text.isdecimal() and len(text) <= digits


@router.get("/health/live", response_model=ServerLive, dependencies=NO_KEY)
async def server_live() -> Response:
    """Whether the process answers at all."""
    return reply({"live": True})


@router.get(
    "/health/ready", response_model=ServerReady, responses={503: {"model": ServerReady}}, dependencies=NO_KEY
)
async def server_ready(service: ServiceDep) -> Response:
    """Whether the process can predict."""
    ready = is_ready(service)
    return reply({"ready": ready}, 200 if ready else 503)


@router.get("", response_model=ServerMetadata, dependencies=PREDICT_KEY)
async def server_metadata() -> Response:
    """The service's name and version."""
    return reply({"name": "boostd", "version": __version__, "extensions": ["binary_tensor_data"]})


@_model_route("GET", "/ready", response_model=ModelReady)
async def model_ready(request: Request, id: ModelId) -> Response:
    """Loads the model if need be, and answers 200 if it can predict."""
    await _served(request, id)
    return reply({"name": id, "ready": True})


@_model_route("GET", "", response_model=ModelMetadata)
async def model_metadata(request: Request, service: ServiceDep, id: ModelId) -> Response:
    """The model's versions, and the tensors that it takes and gives."""
    served = await _served(request, id)
    stored = await service.database.read(lambda db: catalog.list_versions(db, id))
    about = {"name": id, "versions": [str(each["version"]) for each in stored], "platform": "boostd"}
    return reply(about | inference_protocol.signature(served.model))


@_model_route(
    "POST",
    "/infer",
    response_model=InferenceResponse,
    response_description=f"JSON, or `{BINARY}` if the request asks for binary tensors.",
    openapi_extra={
        "requestBody": {"required": True, "content": json_body(InferenceRequest) | {BINARY: FILE}}
    },
)
async def infer(request: Request, id: ModelId) -> Response:
    """`predict` and `predict_proba` for one matrix, or for a tensor for each named column."""
    service, length = resources(request).service, header(request, _HEADER_KEY)
    with Body(request, service) as body:
        content = await body.read()
        size = len(content)
        if length and not (_is_count(length, 18) and int(length) <= size):
            raise InvalidRequest(f"{HEADER} must be the length of the JSON, within the body's {size} bytes.")
        served = await _served(request, id)
        task = partial(inference_protocol.infer, content, int(length or size), id, served.version.number)
        work = Work(tensor_text_bytes(content, int(length or size)), 1 + len(served.model.classes or ()))
        (answer, json_bytes), seen = await compute(body, served, partial(observed, task), work)
        service.traffic.add(served, seen)
    return Response(answer, 200, {HEADER: str(json_bytes)}, BINARY) if json_bytes else JsonBytes(answer)
