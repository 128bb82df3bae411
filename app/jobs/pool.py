"""Warm worker processes on this machine. Each can be killed, or die, without harming another."""

import asyncio
import os
import pickle
import socket
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar
from weakref import WeakSet

from ..errors import BoostdError, WorkerLost
from ..logs import fields, log
from ..settings import RESERVED_WORKERS
from .runner import Report
from .worker import Channel

T = TypeVar("T")

SPARE_AFTER = 1.0  # Seconds without an idle worker before another is started in advance.
RETIRE_AFTER = 600.0  # Seconds after which an idle worker ends, unless it is the last.
START_ATTEMPTS = 3


def _ignore(_: object) -> None:
    pass


class Worker:
    def __init__(self) -> None:
        # Larger buffers make copies that keep the event loop off the CPU.
        ours, theirs = zip(socket.socketpair(), socket.socketpair(), strict=True)
        numbers = [each.fileno() for each in theirs]
        environment = {name: value for name, value in os.environ.items() if not name.startswith("BOOSTD_")}
        environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
        environment["OPENBLAS_NUM_THREADS"] = "1"  # Products are small, and idle BLAS threads spin.
        with theirs[0], theirs[1]:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.worker", *map(str, numbers)],
                stdin=subprocess.PIPE,
                pass_fds=numbers,
                env=environment,
            )
        self._channel = Channel(*ours)
        self._thread = ThreadPoolExecutor(1, "worker-channel")
        self._stopped = False
        self.idle_since = time.monotonic()
        self.check_result: object = None  # What the `check` of the current lease returned.

    @property
    def alive(self) -> bool:
        return not self._stopped and self._process.poll() is None

    async def run(self, work: Callable[[Report], T] | None, report: Report = _ignore) -> T:
        """As `Runner.run`. Without work, it waits for the process to be warm."""
        try:
            kind, value = await asyncio.wrap_future(self._thread.submit(self._exchange, work, report))
        except (EOFError, OSError, pickle.UnpicklingError):
            if not self._stopped:
                log.warning("A worker died", extra=fields(pid=self._process.pid))
            self.stop()
            raise WorkerLost(
                "The worker process died, perhaps for lack of memory. Nothing was changed; try again."
            ) from None
        except asyncio.CancelledError:
            self.stop()
            raise
        if kind == "error":
            raise value
        result: T = value
        return result

    def stop(self) -> None:
        if not self._stopped:
            self._stopped = True
            self._process.kill()
            self._thread.submit(self._reap)
            self._thread.shutdown(wait=False)

    async def end(self) -> None:
        """Stop, and wait until the process is gone. A killed one takes a moment to free its memory."""
        self.stop()
        await asyncio.to_thread(self._process.wait)

    def _exchange(self, work: object, report: Report) -> tuple[str, Any]:
        if work is not None:
            self._channel.send(work)
        while True:
            kind, value = self._channel.receive()
            if kind != "report":
                return kind, value
            report(value)

    def _reap(self) -> None:
        self._process.communicate()
        self._channel.close()


class Pool:
    """The local `Runner`. It starts as many workers as are asked for, so its callers limit that."""

    def __init__(self) -> None:
        self._all: WeakSet[Worker] = WeakSet()  # A stopped one stays until its thread has reaped it.
        self._idle: list[Worker] = []
        self._starting: set[asyncio.Task[None]] = set()
        self._waiting = 0
        self._changed = asyncio.Event()
        self._last_idle = 0.0
        self.failing = False  # Whether the latest worker died before it was warm.

    @property
    def n_workers(self) -> int:
        return sum(worker.alive for worker in self._all)

    async def run(self, work: Callable[[Report], T], report: Report = _ignore) -> T:
        async with self.lease() as worker:
            return await worker.run(work, report)

    @asynccontextmanager
    async def lease(self, check: Callable[[Report], object] = _ignore) -> AsyncIterator[Worker]:
        """A worker that has just run `check`. A killed one looks alive until it has freed its memory.

        A caller with a quick question for the worker saves a trip by making that the check. It must not fail.
        """
        worker = await self._acquire(check)
        try:
            yield worker
        finally:
            self._release(worker)

    def maintain(self, *, tight: bool = False, in_demand: bool = False) -> None:
        """Keep a worker warm: drop dead ones, start a spare during long work, and stop extra ones.

        A start takes seconds of a core from that work, so there is a spare only while workers are
        `in_demand` for more than jobs. When memory is `tight`, spares give way.
        """
        now = time.monotonic()
        self._drop_dead()
        if self._idle or self._starting:
            self._last_idle = now
        elif now - self._last_idle > SPARE_AFTER and not tight and (in_demand or not self.n_workers):
            self._start()
        crowded = tight and self._idle and not self._waiting and self.n_workers > RESERVED_WORKERS
        if crowded or (len(self._idle) > 1 and now - self._idle[0].idle_since > RETIRE_AFTER):
            self._idle.pop(0).stop()

    async def close(self) -> None:
        for task in self._starting:
            task.cancel()
        await asyncio.gather(*self._starting, return_exceptions=True)
        await asyncio.gather(*(worker.end() for worker in self._all))

    async def _acquire(self, check: Callable[[Report], object]) -> Worker:
        while True:
            worker = await self._take_idle()
            with suppress(WorkerLost):
                worker.check_result = await worker.run(check)
                return worker

    async def _take_idle(self) -> Worker:
        self._waiting += 1
        failures = 0
        try:
            self._drop_dead()
            while not self._idle:
                if failures == START_ATTEMPTS:
                    raise WorkerLost("No worker process could be started. The service's log has the cause.")
                if len(self._starting) < self._waiting:
                    self._start()
                self._changed.clear()
                await self._changed.wait()
                failures += self.failing
            return self._idle.pop()  # The one used last is the likeliest to hold the model already.
        finally:
            self._waiting -= 1

    def _release(self, worker: Worker) -> None:
        if worker.alive:
            worker.idle_since = time.monotonic()
            self._idle.append(worker)
            self._changed.set()

    def _drop_dead(self) -> None:
        for worker in [worker for worker in self._idle if not worker.alive]:
            self._idle.remove(worker)
            worker.stop()

    def _start(self) -> None:
        self._starting.add(asyncio.create_task(self._start_and_warm_up()))

    async def _start_and_warm_up(self) -> None:
        try:
            worker = Worker()
            self._all.add(worker)
            await worker.run(None)
            self.failing = False
            self._release(worker)
        except (BoostdError, OSError) as error:
            log.error("A worker could not start: %s", error)
            self.failing = True
            self._changed.set()
        finally:
            self._starting.discard(asyncio.current_task())
