"""Jobs in the database. Each function runs inside its caller's transaction."""

import re
import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from datetime import UTC, datetime
from typing import Any, Literal

import orjson
from sqlalchemy import ColumnElement, Connection, bindparam, delete, func, insert, or_, select, update

from ..errors import BoostdError, Cancelled, InvalidRequest, NotFound, quote
from ..registry.tables import jobs

Kind = Literal["fit", "evaluation", "import"]
Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]

UNFINISHED = ("queued", "running")
_PENDING = or_(*(jobs.c.status == status for status in UNFINISHED))  # `IN` is rendered again at each call.


@dataclass(frozen=True)
class Job:
    kind: Kind
    model: str | None
    id: str = field(default_factory=lambda: secrets.token_hex(12))
    status: Status = "queued"
    created_at: float = field(default_factory=time.time)
    started_at: float | None = None
    finished_at: float | None = None
    version: int | None = None  # The one that this job made.
    etag: str | None = None  # Of the model, as this job left it.
    progress: bytes | None = None  # JSON, like the two below.
    result: bytes | None = None
    error: bytes | None = None

    @property
    def finished(self) -> bool:
        return self.status not in UNFINISHED

    def ended(self, error: BoostdError) -> "Job":
        return replace(self, **_error_fields(error))

    def document(self) -> dict[str, Any]:
        """The job as the API shows it, for orjson to write."""
        shown = {name: getattr(self, name) for name in ("id", "kind", "model", "status")}
        for name in ("created_at", "started_at", "finished_at"):
            shown[name] = (moment := getattr(self, name)) and datetime.fromtimestamp(moment, UTC)
        for name in ("progress", "result", "error"):
            shown[name] = (text := getattr(self, name)) and orjson.Fragment(text)
        return shown


@dataclass(frozen=True)
class Retry:
    """Digests of an Idempotency-Key, and of the request that came with it."""

    idempotency_key: str
    fingerprint: str


_JOBS = select(*(jobs.c[attribute.name] for attribute in fields(Job)))

# Every job runs these. Building a statement takes longer than running it, so they are built once.
_IS_JOB = jobs.c.id == bindparam("job")
_ADD, _GET, _UPDATE_PENDING = insert(jobs), _JOBS.where(_IS_JOB), update(jobs).where(_IS_JOB, _PENDING)
_POSITION = select(jobs.c.position).where(_IS_JOB).scalar_subquery()
_AHEAD = select(jobs.c.id).where(_PENDING, jobs.c.model == bindparam("model"), jobs.c.position < _POSITION)


def to_json(value: object) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_UTC_Z)


def fault(error: BoostdError) -> dict[str, Any]:
    texts = {"detail": error.detail} | ({"message": error.message} if error.over_http else {})
    # Users' text in a message can hold lone surrogates, which are not JSON.
    encodable = {name: text.encode(errors="replace").decode() for name, text in texts.items()}
    return {"status": error.status, "code": error.code, **encodable}


def add(connection: Connection, job: Job, owner: str, retry: Retry | None) -> None:
    connection.execute(_ADD, vars(job) | {"owner": owner, "heartbeats": 0} | (vars(retry) if retry else {}))


def earlier_attempt(connection: Connection, retry: Retry) -> Job | None:
    """The job that a retry joins. One that was cancelled, or that the service failed, is run again."""
    same_key = jobs.c.idempotency_key == retry.idempotency_key
    row = connection.execute(select(jobs.c.id, jobs.c.fingerprint).where(same_key)).first()
    if row is None:
        return None
    if row.fingerprint != retry.fingerprint:
        raise InvalidRequest("This Idempotency-Key came with a different request before. Use a new key.")
    job = get(connection, row.id)
    if job.status == "cancelled" or (job.error and orjson.loads(job.error)["status"] >= 500):
        connection.execute(update(jobs).where(same_key).values(idempotency_key=None))
        return None
    return job


def get(connection: Connection, job_id: str) -> Job:
    if re.fullmatch(r"[0-9a-f]+", job_id):
        for row in connection.execute(_GET, {"job": job_id}).all():
            return Job(*row)
    raise NotFound(f"There is no job {quote(job_id)}. Finished jobs expire.", "GET /jobs lists the rest.")


def page(connection: Connection, limit: int, offset: int, **wanted: str) -> tuple[list[Job], int]:
    """Jobs with the wanted values, newest first, and their number in all."""
    chosen = [jobs.c[name] == value for name, value in wanted.items()]
    query = _JOBS.where(*chosen).order_by(jobs.c.position.desc()).limit(limit).offset(offset)
    total = connection.scalar(select(func.count(jobs.c.id)).where(*chosen)) or 0
    return [Job(*row) for row in connection.execute(query)], total


def is_next(connection: Connection, job: Job) -> bool:
    """Whether every job that was accepted earlier for the same model has finished."""
    return connection.scalar(_AHEAD, {"job": job.id, "model": job.model}) is None


def update_pending(connection: Connection, job_id: str, **values: Any) -> Job:
    """Update a job unless it has finished, and return it in its new state."""
    connection.execute(_UPDATE_PENDING, {"job": job_id} | values)
    return get(connection, job_id)


def succeed(connection: Connection, job_id: str, result: object, **values: Any) -> Job:
    values |= {"status": "succeeded", "finished_at": time.time(), "result": to_json(result)}
    return update_pending(connection, job_id, **values)


def end(connection: Connection, job_id: str, error: BoostdError) -> Job:
    return update_pending(connection, job_id, **_error_fields(error))


def end_all(connection: Connection, chosen: ColumnElement[bool], error: BoostdError) -> list[str]:
    ended = list(connection.scalars(select(jobs.c.id).where(_PENDING, chosen)))
    connection.execute(update(jobs).where(_PENDING, chosen).values(_error_fields(error)))
    return ended


def erase(connection: Connection, model: str, version: int | None = None) -> None:
    """Remove all that may quote the data from the finished jobs of a deleted model, or of one version.

    The jobs stay, so that a late retry with an Idempotency-Key cannot bring the model back.
    """
    chosen = [jobs.c.model == model, ~_PENDING, *([jobs.c.version == version] if version else [])]
    connection.execute(update(jobs).where(*chosen).values(result=None, progress=None))
    failed = select(jobs.c.id, jobs.c.error).where(*chosen, jobs.c.status == "failed")
    for job_id, error in connection.execute(failed).all():
        erased = {name: orjson.loads(error)[name] for name in ("status", "code")}
        erased |= {"detail": "The job failed. The cause was deleted with its model.", "erased": True}
        connection.execute(update(jobs).where(jobs.c.id == job_id).values(error=to_json(erased)))


def pending(connection: Connection) -> dict[str, tuple[str, int]]:
    """The owner and the count of heartbeats of each unfinished job."""
    rows = connection.execute(select(jobs.c.id, jobs.c.owner, jobs.c.heartbeats).where(_PENDING))
    return {row.id: (row.owner, row.heartbeats) for row in rows}


def heartbeat(connection: Connection, owner: str, progress: Mapping[str, bytes]) -> None:
    """Record that an owner is still alive, and save its jobs' new progress."""
    owned = update(jobs).where(_PENDING, jobs.c.owner == owner)
    connection.execute(owned.values(heartbeats=jobs.c.heartbeats + 1))
    for job_id, text in progress.items():
        connection.execute(owned.where(jobs.c.id == job_id).values(progress=text))


def expire(connection: Connection, age: float) -> None:
    connection.execute(delete(jobs).where(jobs.c.finished_at < time.time() - age))


def _error_fields(error: BoostdError) -> dict[str, Any]:
    status = "cancelled" if isinstance(error, Cancelled) else "failed"
    return {"status": status, "finished_at": time.time(), "error": to_json(fault(error))}
