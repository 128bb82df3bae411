"""Probes and metrics."""

from fastapi import APIRouter, Request, Response, Security
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from ... import __version__
from ...jobs.service import Service
from .. import schemas
from ..dependencies import NO_KEY, ServiceDep, require_api_key, resources
from ..responses import reply

router = APIRouter(tags=["Operations"])


def is_ready(service: Service) -> bool:
    """Without its database a process is still worth sending traffic to, if it holds models to answer from."""
    return not service.jobs.draining and (service.database.up or bool(service.registry.cache))


@router.get("/health/live", response_model=schemas.Live, dependencies=NO_KEY)
async def live() -> Response:
    """Whether the process answers at all."""
    return reply({"status": "live"})


@router.get(
    "/health/ready",
    response_model=schemas.Ready,
    responses={503: {"model": schemas.Ready}},
    dependencies=NO_KEY,
)
async def ready(service: ServiceDep) -> Response:
    """Whether the process can predict. It is `degraded` while it can predict but cannot fit."""
    database = service.database
    parts = {"database": database.up, "disk": database.has_room, "workers": not service.pool.failing}
    if is_ready(service):
        code, status = 200, "ready" if all(parts.values()) else "degraded"
    else:
        code, status = 503, "stopping" if service.jobs.draining else "unavailable"
    return reply({"status": status, **parts, "version": __version__}, code)


@router.get(
    "/metrics",
    response_class=Response,
    responses={200: {"content": {"text/plain": {}}}},
    dependencies=[Security(require_api_key)],
)
async def metrics(request: Request, service: ServiceDep) -> Response:
    """Metrics in Prometheus's text format."""
    return Response(resources(request).metrics.text(service), media_type=CONTENT_TYPE_PLAIN_0_0_4)
