"""The REST routes of the Open Inference Protocol (KServe V2), with its binary tensor extension."""

from collections.abc import Callable
from functools import partial
from typing import Any

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from .. import __version__
from ..errors import InvalidRequest, NotFound, quote
from ..interop import inference_protocol as inferring
from ..interop.tensors import HEADER, Datatype, InferenceRequest
from ..registry import catalog
from ..registry.registry import Served
from .call import Call, Current
from .health import is_ready
from .openapi import FILE, json_body
from .options import Options, read_query
from .predicting import compute
from .replies import JsonBytes, reply
from .routing import Role, allow, direct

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

router = APIRouter(prefix="/v2", tags=["Open Inference Protocol"], responses={"default": _FAULT})


def _model_route(method: str, path: str, **options: Any) -> Callable[[Any], None]:
    """A route of a model, and its twin for one version. Both are open to the predict key."""

    def add(endpoint: Any) -> None:
        allow(Role.PREDICTOR)(endpoint)
        for stem, suffix in (("/models/{id}", ""), ("/models/{id}/versions/{version}", "_of_version")):
            name = endpoint.__name__ + suffix
            router.add_api_route(stem + path, endpoint, methods=[method], name=name, **options)

    return add


async def _served(call: Call) -> Served:
    if call.scope["query_string"]:
        read_query(call, Options)  # `?version=2` must not get another version's answer.
    model, version = call.params["id"], call.params.get("version")
    if version is not None and not _is_count(version, 9):
        raise NotFound(f"Model {quote(model)} has no version {quote(version)}. Versions are numbers from 1.")
    return await call.service.registry.serving(model, None if version is None else int(version))


def _is_count(text: str, digits: int) -> bool:
    return text.isascii() and text.isdecimal() and len(text) <= digits


@router.get("/health/live", response_model=ServerLive)
@allow(Role.ANYONE)
async def server_live() -> Response:
    """Whether the process answers at all."""
    return reply({"live": True})


@router.get("/health/ready", response_model=ServerReady, responses={503: {"model": ServerReady}})
@allow(Role.ANYONE)
async def server_ready(call: Current) -> Response:
    """Whether the process can predict."""
    ready = is_ready(call.service)
    return reply({"ready": ready}, 200 if ready else 503)


@router.get("", response_model=ServerMetadata)
@allow(Role.PREDICTOR)
async def server_metadata() -> Response:
    """The service's name and version."""
    return reply({"name": "boostd", "version": __version__, "extensions": ["binary_tensor_data"]})


@_model_route("GET", "/ready", response_model=ModelReady)
async def model_ready(call: Current) -> Response:
    """Loads the model if need be, and answers 200 if it can predict."""
    await _served(call)
    return reply({"name": call.params["id"], "ready": True})


@_model_route("GET", "", response_model=ModelMetadata)
async def model_metadata(call: Current) -> Response:
    """The model's versions, and the tensors that it takes and gives."""
    name, served = call.params["id"], await _served(call)
    stored = await call.service.database.read(lambda db: catalog.list_versions(db, name))
    about = {"name": name, "versions": [str(each["version"]) for each in stored], "platform": "boostd"}
    return reply(about | inferring.signature(served.model))


@_model_route(
    "POST",
    "/infer",
    response_model=InferenceResponse,
    responses={200: {"content": {BINARY: FILE}}},
    openapi_extra={
        "requestBody": {"required": True, "content": json_body(InferenceRequest) | {BINARY: FILE}}
    },
)
@direct
async def infer(call: Current) -> Response:
    """`predict` and `predict_proba` for one matrix, or for a tensor for each named column."""
    body = await call.body()
    length = call.header(_HEADER_KEY)
    if length and not (_is_count(length, 18) and int(length) <= len(body)):
        raise InvalidRequest(f"{HEADER} must be the length of the JSON, within the body's {len(body)} bytes.")
    served = await _served(call)
    version = served.version
    question = partial(inferring.infer, body, int(length or len(body)), version.model, version.number)
    answer, json_bytes = await compute(call, served, question, len(body))
    return Response(answer, 200, {HEADER: str(json_bytes)}, BINARY) if json_bytes else JsonBytes(answer)
