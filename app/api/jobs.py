"""The routes that show, follow and cancel jobs."""

import time
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse

from ..errors import BoostdError
from ..jobs import records
from ..jobs.records import Job, to_json
from . import schemas
from .call import Current
from .openapi import takes
from .options import JobFilter, read_query
from .replies import page, reply

router = APIRouter(prefix="/jobs", tags=["Jobs"])

QUIET_SECONDS = 15  # Proxies drop a stream that stays silent for much longer.


@router.get("", response_model=schemas.JobPage, openapi_extra=takes(JobFilter))
async def list_jobs(call: Current) -> Response:
    """Jobs that are pending or have not yet expired, newest first."""
    wanted = read_query(call, JobFilter)
    jobs, total = await call.service.database.read(
        partial(records.page, **wanted.model_dump(exclude_none=True))
    )
    return page("jobs", [job.document() for job in jobs], total, wanted.offset)


@router.get("/{job}", response_model=schemas.Job)
async def read_job(call: Current, job: str) -> Response:
    """A job's status, its loss curve so far, and at the end its result or error."""
    return reply((await call.service.jobs.get(job)).document())


@router.delete("/{job}", response_model=schemas.Job, openapi_extra=takes(faults=[507]))
async def cancel_job(call: Current, job: str) -> Response:
    """Cancel a job. One that has already ended stays as it is, which the answer's `status` shows."""
    return reply((await call.service.jobs.cancel(job)).document())


@router.get(
    "/{job}/events",
    response_class=StreamingResponse,
    responses={200: {"content": {"text/event-stream": {}}}},
)
async def follow_job(call: Current, job: str) -> Response:
    """Server-sent events, each holding the whole job as JSON. The stream closes when the job has ended."""
    jobs = call.service.jobs
    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingResponse(_events(jobs.watch(await jobs.get(job))), 200, headers, "text/event-stream")


async def _events(states: AsyncIterator[Job]) -> AsyncIterator[bytes]:
    last, sent_at = None, 0.0
    with suppress(BoostdError):  # Too late for a status. The client connects again and learns the fault.
        async for job in states:
            if job != last or time.monotonic() - sent_at > QUIET_SECONDS:
                yield b"data: %s\n\n" % to_json(job.document())
                last, sent_at = job, time.monotonic()
