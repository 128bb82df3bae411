"""The routes that show, follow and cancel jobs."""

import time
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from ...errors import BoostdError
from ...jobs import records
from ...jobs.records import Job, Kind, Status, to_json
from ...registry.catalog import ID_PATTERN
from .. import schemas
from ..dependencies import (
    API_KEY,
    ServiceDep,
)
from ..openapi import extra
from ..responses import page, reply
from .models import PageQuery

router = APIRouter(prefix="/jobs", tags=["Jobs"], dependencies=API_KEY)

QUIET_SECONDS = 15  # Proxies drop a stream that stays silent for much longer.


class JobQuery(PageQuery):
    limit: int = Field(20, ge=1, le=100)
    status: Status | None = None
    model: str | None = Field(None, pattern=ID_PATTERN)
    kind: Kind | None = None


@router.get("", response_model=schemas.JobPage)
async def list_jobs(service: ServiceDep, query: Annotated[JobQuery, Query()]) -> Response:
    """Jobs that are pending or have not yet expired, newest first."""
    jobs, total = await service.database.read(partial(records.page, **query.model_dump(exclude_none=True)))
    return page("jobs", [job.document() for job in jobs], total, query.offset)


@router.get("/{job}", response_model=schemas.Job)
async def read_job(service: ServiceDep, job: str) -> Response:
    """A job's status, its loss curve so far, and at the end its result or error."""
    return reply((await service.jobs.get(job)).document())


@router.delete("/{job}", response_model=schemas.Job, openapi_extra=extra(errors=[507]))
async def cancel_job(service: ServiceDep, job: str) -> Response:
    """Cancel a job. One that has already ended stays as it is, which the answer's `status` shows."""
    return reply((await service.jobs.cancel(job)).document())


@router.get(
    "/{job}/events",
    response_class=StreamingResponse,
    responses={200: {"content": {"text/event-stream": {}}}},
)
async def follow_job(service: ServiceDep, job: str) -> Response:
    """Server-sent events, each holding the whole job as JSON. The stream closes when the job has ended."""
    jobs = service.jobs
    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingResponse(_events(jobs.watch(await jobs.get(job))), 200, headers, "text/event-stream")


async def _events(states: AsyncIterator[Job]) -> AsyncIterator[bytes]:
    last, sent_at = None, 0.0
    with suppress(BoostdError):  # Too late for a status. The client connects again and learns the fault.
        async for job in states:
            if job != last or time.monotonic() - sent_at > QUIET_SECONDS:
                yield b"data: %s\n\n" % to_json(job.document())
                last, sent_at = job, time.monotonic()
