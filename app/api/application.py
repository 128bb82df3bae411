"""The application: its routes, behind the gateway, over one process's service."""

import os
import shlex
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import SecretStr
from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope, Send

from .. import logs
from ..errors import BoostdError, NotFound, Unexpected
from ..jobs.service import open_service, repeating
from ..settings import Settings, is_loopback
from . import console, health, inference_protocol, jobs, models, predicting, tables, training
from .access import Guard, stored_key
from .call import SCOPE_KEY
from .gateway import Gateway
from .openapi import build_document
from .replies import invalid_request, problem, reply
from .routing import Role, Routes, allow
from .signals import Signals

STARTUP_FAILURE = 3  # The exit code after which uvicorn does not start a process again.

ROUTERS = [
    training.router,
    tables.router,
    predicting.router,
    models.router,
    jobs.router,
    inference_protocol.router,
    health.router,
    console.router,
]


class Application(FastAPI):
    """Making one touches nothing: the data folder is opened, and workers start, when a server starts it."""

    gateway: Gateway

    def __init__(self, settings: Settings) -> None:
        super().__init__(
            lifespan=partial(_lifespan, settings),
            openapi_url=None,
            generate_unique_id_function=lambda route: route.name,
            exception_handlers=dict.fromkeys(
                (BoostdError, RequestValidationError, HTTPException, Exception), _answer_fault
            ),
        )
        for router in ROUTERS:
            self.include_router(router)
        self.add_api_route("/openapi.json", _serve_document, include_in_schema=False)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self.gateway if scope["type"] == "http" else super().__call__)(scope, receive, send)

    def openapi(self) -> dict[str, Any]:
        self.openapi_schema = self.openapi_schema or build_document(self.routes)
        return self.openapi_schema


@allow(Role.ANYONE)
def _serve_document(request: Request) -> Response:
    prefix = request.scope.get("root_path")
    return reply(request.app.openapi() | ({"servers": [{"url": prefix}]} if prefix else {}))


async def _answer_fault(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        error = invalid_request(error.errors())
    elif isinstance(error, HTTPException):  # Only static files raise one.
        error = NotFound("There is no such file.")
    fault = error.with_traceback(None) if isinstance(error, BoostdError) else Unexpected()
    return problem(request.scope[SCOPE_KEY], fault)


@asynccontextmanager
async def _lifespan(settings: Settings, application: Application) -> AsyncIterator[None]:
    logs.configure()
    signals = Signals()
    async with AsyncExitStack() as stack:
        try:
            settings.data_dir.mkdir(0o700, parents=True, exist_ok=True)
            guard = Guard(settings, _api_key(settings))
            service = await stack.enter_async_context(open_service(settings))
        except (BoostdError, OSError) as error:
            logs.log.error("Cannot start: %s", error)
            os._exit(STARTUP_FAILURE)  # Raising would bury that sentence under the server's traceback.
        inner = partial(FastAPI.__call__, application)
        application.gateway = Gateway(inner, Routes(application.routes), service, guard)
        if settings.workers > 1:
            await stack.enter_async_context(repeating(1, application.gateway.metrics.share))
        signals.jobs = service.jobs
        logs.log.info("Ready", extra=logs.fields(data_dir=str(settings.data_dir), threads=settings.threads))
        yield


def _api_key(settings: Settings) -> SecretStr | None:
    if settings.api_key or is_loopback(settings.host):
        return settings.api_key
    key, folder = stored_key(settings), shlex.quote(str(settings.data_dir))
    logs.log.info("Requests need a key. To see it, run: boostd key --data-dir %s", folder)
    return key
