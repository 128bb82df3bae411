"""Runs one job: wait in the queue, do the work in another process, and commit the result."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

from sqlalchemy import Connection

from ..errors import BoostdError, Cancelled, DatabaseLost, InvalidModel, Unexpected
from ..interop.formats import ImportFormat
from ..logs import log
from ..modeling.native import read_report
from ..modeling.skill import check_refit
from ..registry import catalog
from ..registry.artifact import Artifact, load
from ..registry.catalog import Condition, Version
from ..registry.database import Transaction
from ..registry.history import Cause
from ..registry.registry import Registry
from ..settings import Settings
from ..tables.payload import Payload
from . import records, tasks
from .records import Job, Kind, Retry
from .runner import Runner

T = TypeVar("T")

DATABASE_WAIT_SECONDS = 60.0  # How long an accepted job waits for a database that is down.
QUEUE_POLL_SECONDS = 0.025  # How often a job checks whether the one before it has finished elsewhere.


@dataclass(frozen=True)
class Order:
    """The job that a client asks for, with its body and options."""

    kind: Kind
    payload: Payload
    model: str | None = None
    activate: bool | None = None  # Left unsaid, the version serves unless it is a refit without skill.
    condition: Condition = field(default_factory=Condition)
    file_format: ImportFormat = "native"
    retry: Retry | None = None
    request_id: str = ""


@dataclass(frozen=True)
class Queue:
    """Where jobs of one kind run, and how many at once."""

    runner: Runner
    slots: asyncio.Semaphore


class Run:
    """A job that this process owns. It changes no model before the one transaction at its end."""

    def __init__(
        self, job: Job, order: Order, queue: Queue, registry: Registry, settings: Settings, last: "Run | None"
    ) -> None:
        self.job, self.order = job, order
        self.progress: bytes | None = None
        self._queue, self._registry, self._settings = queue, registry, settings
        self._database = registry.database
        self._stopped_by: BoostdError | None = None
        self._work = asyncio.create_task(self._execute(last.outcome if last else None))
        self.outcome: asyncio.Task[Job] = asyncio.create_task(self._await_outcome())

    @property
    def is_stopped(self) -> bool:
        return self._stopped_by is not None

    def stop(self, reason: BoostdError) -> None:
        if self._stopped_by is None:
            self._stopped_by = reason
            self._work.cancel()

    async def _await_outcome(self) -> Job:
        try:
            return await self._work
        except asyncio.CancelledError:
            reason = self._stopped_by or Cancelled("The job was cancelled.")
        except BoostdError as error:
            reason = error.with_traceback(None)  # Its frames hold on to the body.
        except Exception:
            log.exception("A job met an unexpected fault")
            reason = Unexpected()
        finally:
            del self._work
            self._stopped_by = self._stopped_by or Cancelled("The job has ended.")
        try:
            return await self._database.change(lambda db: records.end(db, self.job.id, reason))
        except BoostdError:  # `Jobs.synchronise` ends the record later.
            return self.job.ended(reason)

    async def _execute(self, predecessor: "asyncio.Task[Job] | None") -> Job:
        if predecessor:
            await asyncio.wait([predecessor])
        while True:
            async with self._queue.slots:
                self.job, recipe = await _retrying(self._database.change, self._start)
                if self.job.finished:
                    return self.job
                if self.job.status == "running":
                    result = await self._queue.runner.run(self._task(recipe), self._set_progress)
                    break
            while not await _retrying(self._database.read, partial(records.is_next, job=self.job)):
                await asyncio.sleep(QUEUE_POLL_SECONDS)
        if isinstance(result, Artifact):
            return await self._publish(result)
        return await _retrying(self._database.add, lambda db: self._succeed(db, result))

    def _start(self, db: Connection) -> tuple[Job, bytes | None]:
        """Mark the job as running, unless another process has an earlier one for the same model."""
        if self.job.model and not records.is_next(db, self.job):
            return self.job, None
        job = records.update_pending(db, self.job.id, status="running", started_at=time.time())
        if job.model is None or job.finished:
            return job, None
        self.order.condition.check(db, job.model)
        return job, catalog.current_recipe(db, job.model)

    def _task(self, recipe: bytes | None) -> partial[Any]:
        payload, limits = self.order.payload, (self._settings.fit_threads, self._settings.memory_per_fit)
        match self.order.kind:
            case "fit":
                return partial(tasks.fit, payload, recipe, *limits)
            case "evaluation":
                return partial(tasks.evaluate, payload, *limits)
            case "import":
                return partial(tasks.read_model, payload.body, self.order.file_format)

    def _set_progress(self, progress: dict[str, Any]) -> None:
        self.progress = records.to_json(progress)

    async def _publish(self, artifact: Artifact) -> Job:
        loaded = await asyncio.to_thread(load, artifact.file)  # What does not load is never stored.
        if loaded.fault:
            raise InvalidModel(loaded.fault)
        job, version = await _retrying(self._database.add, lambda db: self._commit(db, artifact))
        if version:
            await self._registry.add_committed(version, loaded)
        return job

    def _commit(self, db: Connection, artifact: Artifact) -> tuple[Job, Version | None]:
        job = records.get(db, self.job.id)
        if job.finished:  # It was cancelled, or this is the second try of a commit that went through.
            return job, None
        assert job.model
        self.order.condition.check(db, job.model)
        activate = artifact.activate if self.order.activate is None else self.order.activate
        cause: Cause = "fit" if job.kind == "fit" else "import"
        if activate is None and cause == "fit" and (serving := catalog.serving(db, job.model)):
            check_refit(
                artifact.description, lambda: read_report(catalog.read_pieces(db, serving)), serving.number
            )
        version = catalog.add_version(db, job.model, artifact, cause, activate=activate is not False)
        if self._settings.keep_versions:
            catalog.prune(db, job.model, self._settings.keep_versions)
        description = version.heading() | artifact.description
        return self._succeed(db, description, version=version.number, etag=version.etag), version

    def _succeed(self, db: Connection, result: object, **values: Any) -> Job:
        return records.succeed(db, self.job.id, result, progress=self.progress, **values)

    def current(self, job: Job) -> Job:
        """The record with the newest progress, which the database gets only a few times a second."""
        return job if job.finished else replace(job, progress=self.progress)


async def _retrying(attempt: Callable[[Transaction[T]], Awaitable[T]], transaction: Transaction[T]) -> T:
    deadline = time.monotonic() + DATABASE_WAIT_SECONDS
    while True:
        try:
            return await attempt(transaction)
        except DatabaseLost:
            if time.monotonic() > deadline:
                raise
            await asyncio.sleep(0.5)
