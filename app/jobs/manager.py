"""The queue of jobs: accepting, following and cancelling them, and failing those of dead processes.

The process that accepts a job owns it, as it holds the body. Records are shared through the database,
so any process can show or cancel any job.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

import orjson
from prometheus_client import Histogram
from sqlalchemy import Connection

from ..errors import Cancelled, DatabaseLost, NotFound, QueueFull, WorkerLost, quote
from ..logs import fields, log
from ..registry import catalog
from ..registry.catalog import Condition
from ..registry.registry import Registry
from ..registry.tables import jobs as table
from ..settings import Settings
from . import records
from .liveness import Liveness
from .records import Job, Kind
from .run import Order, Queue, Run

WATCH_SECONDS = 0.1

_STOPPING = "The service stopped before this job finished. Nothing was changed; send it again."


class Jobs:
    def __init__(
        self, settings: Settings, registry: Registry, liveness: Liveness, queues: Mapping[Kind, Queue]
    ) -> None:
        self._settings, self._registry, self._database = settings, registry, registry.database
        self._liveness, self._queues = liveness, queues
        self.runs: dict[str, Run] = {}
        self._accepting: set[str] = set()
        self._saved_progress: dict[str, bytes | None] = {}
        self.draining = False
        self.durations = Histogram(
            "boostd_job_duration_seconds",
            "Time from a job's acceptance to its end.",
            ["kind", "status"],
            buckets=(0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 3000),
            registry=None,
        )

    @property
    def held_bytes(self) -> int:
        return sum(run.order.payload.size for run in self.runs.values())

    def refusal(self) -> QueueFull | WorkerLost | None:
        """Why a new job cannot be accepted now, if it cannot."""
        if self.draining:
            return WorkerLost("The service is stopping and takes no new jobs. Try again shortly.")
        n_pending = sum(not run.is_stopped for run in self.runs.values())
        if n_pending + len(self._accepting) >= self._settings.max_queue:
            return QueueFull(
                f"The queue holds its limit of {self._settings.max_queue} jobs. Try again when one has ended."
            )
        return None

    async def submit(self, order: Order) -> Job:
        """Queue a job, or return the one that the order is a retry of."""
        job, refusal = Job(order.kind, order.model), self.refusal()

        def accept(db: Connection) -> Job:
            if order.retry and (earlier := records.earlier_attempt(db, order.retry)):
                return earlier
            if refusal:
                raise refusal
            if order.model:
                order.condition.check(db, order.model)
            records.add(db, job, self._liveness.name, order.retry)
            return job

        self._accepting.add(job.id)
        try:
            accepted = await self._database.add(accept)
        finally:
            self._accepting.discard(job.id)
        if accepted is job:
            same_model = (run for run in reversed(self.runs.values()) if run.job.model == job.model)
            after = next(same_model, None) if job.model else None
            run = Run(job, order, self._queues[order.kind], self._registry, self._settings, after)
            self.runs[job.id] = run
            run.outcome.add_done_callback(self._record_end)
        return accepted

    async def get(self, job_id: str) -> Job:
        job = await self._database.read(lambda db: records.get(db, job_id))
        if run := self.runs.get(job_id):
            # A finished job is shown only once its model answers here.
            return await asyncio.shield(run.outcome) if job.finished else run.current(job)
        if job.status == "succeeded" and job.model:
            await self._registry.catch_up(job.model)
        return job

    async def watch(self, job: Job) -> AsyncIterator[Job]:
        """The job's current state, several times a second, until it ends."""
        yield job
        while not job.finished:
            if run := self.runs.get(job.id):
                await asyncio.wait([run.outcome], timeout=WATCH_SECONDS)
                job = run.outcome.result() if run.outcome.done() else replace(run.job, progress=run.progress)
            else:
                await asyncio.sleep(WATCH_SECONDS)
                job = await self.get(job.id)
            yield job

    async def wait(self, job: Job) -> Job:
        """The job once it has ended, and its model answers in this process."""
        if job.finished:
            return await self.get(job.id)
        async for job in self.watch(job):  # noqa: B007, B020
            pass
        return job

    async def cancel(self, job_id: str) -> Job:
        reason = Cancelled("The job was cancelled. Nothing was changed.")
        job = await self._database.change(lambda db: records.end(db, job_id, reason))
        if job.status == "cancelled" and job_id in self.runs:
            self.runs[job_id].stop(reason)
        return job

    async def delete_model(self, model: str, condition: Condition) -> None:
        """Delete a model and cancel its pending jobs in one step, so that none can bring it back."""
        reason = Cancelled(f"Model {quote(model)} was deleted before this job finished.")

        def delete(db: Connection) -> list[str]:
            condition.check(db, model)
            cancelled = records.end_all(db, table.c.model == model, reason) if catalog.is_id(model) else []
            if not cancelled or catalog.exists(db, model):
                catalog.delete_model(db, model)
            records.erase(db, model)
            return cancelled

        for job_id in self.runs.keys() & await self._database.change(delete):
            self.runs[job_id].stop(reason)

    async def synchronise(self) -> None:
        """Stop jobs that were cancelled elsewhere, fail those of dead processes, and save progress."""
        owned = dict(self.runs)
        processes = self._liveness.local_processes()
        try:
            pending = await self._database.read(records.pending)
        except DatabaseLost:
            self._liveness.restart_leases()
            raise
        for job_id in owned.keys() - pending.keys():
            with suppress(NotFound):
                if (await self._database.read(partial(records.get, job_id=job_id))).status == "succeeded":
                    continue
            owned[job_id].stop(Cancelled("The job was cancelled. Nothing was changed."))

        orphans = self._liveness.orphaned_jobs(pending, processes)
        ours = {job_id for job_id, (owner, _) in pending.items() if owner == self._liveness.name}
        orphans += ours - self.runs.keys() - self._accepting - owned.keys()
        if orphans:
            chosen = table.c.id.in_(orphans)
            await self._database.change(lambda db: records.end_all(db, chosen, WorkerLost(_STOPPING)))
        for name in (name for name, alive in processes.items() if not alive):
            self._liveness.remove_files(name)

        if self.runs:
            latest = {job_id: run.progress for job_id, run in self.runs.items()}
            new = {job: now for job, now in latest.items() if now and now != self._saved_progress.get(job)}
            await self._database.change(lambda db: records.heartbeat(db, self._liveness.name, new))
            self._saved_progress = latest

    async def expire(self) -> None:
        await self._database.change(lambda db: records.expire(db, self._settings.job_ttl_seconds))

    def begin_drain(self) -> None:
        """Refuse new jobs, and give the accepted ones a limited time to finish."""
        if not self.draining:
            self.draining = True
            if self.runs:
                seconds = self._settings.drain_seconds
                log.info("Waiting up to %g s for jobs to finish", seconds, extra=fields(jobs=len(self.runs)))
            asyncio.get_running_loop().call_later(self._settings.drain_seconds, self.abandon)

    def abandon(self) -> None:
        for run in self.runs.values():
            run.stop(WorkerLost(_STOPPING))

    async def drain(self) -> None:
        self.begin_drain()
        while self.runs:
            await asyncio.wait([run.outcome for run in self.runs.values()])

    def _record_end(self, outcome: asyncio.Task[Job]) -> None:
        if outcome.cancelled():  # The event loop is being torn down.
            return
        job = outcome.result()
        run = self.runs.pop(job.id)
        seconds = time.time() - job.created_at
        self.durations.labels(job.kind, job.status).observe(seconds)
        # Only the error's code is logged: its detail may quote the user's data.
        code = job.error and orjson.loads(job.error)["code"]
        about = {"job": job.id, "model": job.model, "request_id": run.order.request_id, "error": code}
        log.info("The %s %s", job.kind, job.status, extra=fields(**about, seconds=round(seconds, 3)))
