"""The application: an ordinary FastAPI one, whose lifespan opens one process's service."""

import os
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from fastapi import FastAPI, params
from fastapi.dependencies.utils import get_parameterless_sub_dependant
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.routing import RouteContext, iter_route_contexts
from fastapi.telemetry import TelemetryConfig
from starlette.exceptions import HTTPException

from .. import __version__, logs
from ..errors import BoostdError, CannotStart
from ..jobs.service import Service, open_service, repeating
from ..settings import Settings
from .access import Access, api_key
from .dependencies import Resources, query_names
from .fast_path import FastPath
from .metrics import Metrics
from .middleware import RequestMiddleware
from .openapi import document
from .responses import handle_error
from .routes import console, health, inference_protocol, jobs, lifecycle, models, predicting, tables, training
from .signals import Signals

STARTUP_FAILURE = 3  # The exit code after which uvicorn does not start a process again.

_MODULES = (training, tables, predicting, models, lifecycle, jobs, inference_protocol, health, console)


def create_app(
    settings: Settings | None = None,
    *,
    dependencies: Sequence[params.Depends] = (),
    telemetry: TelemetryConfig | None = None,
) -> FastAPI:
    """Making the application touches nothing: its lifespan opens the data folder and starts the workers."""
    settings = settings or Settings()
    metrics = Metrics()

    @asynccontextmanager
    async def lifespan(host: FastAPI) -> AsyncIterator[None]:
        """`host` is this application, or another one that mounts it or includes its router."""
        async with _open(settings, metrics) as (access, service), AsyncExitStack() as stack:
            for each in {app, host}:
                if routes := _own_routes(each):
                    if hasattr(each.state, "boostd"):
                        raise CannotStart("An application can include boostd only once. Mount the others.")
                    _add_late_dependencies(routes, app.router.dependencies)
                    each.state.boostd = Resources(service, access, metrics, query_names(routes))
                    stack.callback(delattr, each.state, "boostd")
            fast_path.prepare(app)
            yield

    app = FastAPI(
        title="boostd",
        version=__version__,
        summary="Gradient boosting as a REST service: post a table, get a model.",
        description="The examples run as they stand, from top to bottom, on a model called `demo`. "
        "Every request body may be compressed, under `Content-Encoding: gzip`.",
        lifespan=lifespan,
        dependencies=dependencies,
        exception_handlers=dict.fromkeys((BoostdError, RequestValidationError, HTTPException), handle_error),
        openapi_url=None,  # FastAPI's own routes for the document and its page would skip dependencies.
        # Left on, FastAPI looks for OpenTelemetry at each request, which adds a tenth to a prediction.
        telemetry={"tracing": False, "metrics": False, "logs": False} if telemetry is None else telemetry,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    for module in _MODULES:
        app.include_router(module.router)
    app.openapi = partial(document, app)  # type: ignore[method-assign]

    # The router's own stack lies under all of the application's middleware and exception handlers.
    app.router.middleware_stack = fast_path = FastPath(app.router.middleware_stack)
    app.add_middleware(RequestMiddleware, metrics=metrics, access_log=settings.access_log)
    if settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origins,
            allow_methods=["GET", "POST", "PUT", "DELETE"],
            allow_headers=["*"],
            allow_private_network=True,
            expose_headers=["*"],
            max_age=7200,
        )
    return app


@asynccontextmanager
async def _open(settings: Settings, metrics: Metrics) -> AsyncIterator[tuple[Access, Service]]:
    logs.configure()
    signals = Signals()
    async with AsyncExitStack() as stack:
        try:
            settings.data_dir.mkdir(0o700, parents=True, exist_ok=True)
            access = Access(settings, api_key(settings))
            service = await stack.enter_async_context(open_service(settings))
        except (BoostdError, OSError) as error:
            logs.log.error("Cannot start: %s", error)
            os._exit(STARTUP_FAILURE)  # Raising would bury that sentence under the server's traceback.
        if settings.workers > 1:
            await stack.enter_async_context(repeating(1, partial(metrics.share, service)))
        signals.jobs = service.jobs
        logs.log.info("Ready", extra=logs.fields(data_dir=str(settings.data_dir), threads=settings.threads))
        yield access, service


def _own_routes(app: FastAPI) -> list[RouteContext]:
    own = {id(route) for module in _MODULES for route in module.router.routes}
    return [route for route in iter_route_contexts(app.routes) if id(route.original_route) in own]


def _add_late_dependencies(routes: Sequence[RouteContext], dependencies: Sequence[params.Dependency]) -> None:
    """FastAPI gives a router's dependencies only to routes that are added later, and ours come first."""
    for route in routes:
        for late in [each for each in reversed(dependencies) if each not in route.dependencies]:
            route.dependencies.insert(0, late)
            dependant = get_parameterless_sub_dependant(depends=late, path=route.path_format or "")
            route.dependant.dependencies.insert(0, dependant)
