"""Answers large requests in a worker, because parsing and writing JSON hold the GIL throughout."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import TypeVar

from ..errors import QueueFull
from ..modeling.model import Model
from ..modeling.native import dump_model
from ..registry.registry import Served
from . import tasks
from .pool import Pool, Worker
from .runner import Report

T = TypeVar("T")

SLOTS = 2  # Apart from the fits' slots, so that a prediction never waits for a fit.
MAX_WAITING = 1000


class Offload:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._slots, self._slow_slots = asyncio.Semaphore(SLOTS), asyncio.Semaphore(SLOTS)
        self._pending = 0

    async def run(self, work: Callable[[Report], T]) -> T:
        """Work that needs no model. It and its result must pickle."""
        async with self._worker(self._slots) as worker:
            return await worker.run(work)

    async def ask(self, served: Served, call: Callable[[Model], T], *, slow: bool = False) -> T:
        """`call(served.model)`, computed in a worker. The call and its result must pickle.

        `slow` calls may take a minute, so they queue apart from predictions.
        """
        key = served.version.key
        async with self._worker(self._slow_slots if slow else self._slots) as worker:
            if not await worker.run(partial(tasks.holds, key)):
                # From memory, since the database may be down, or the version deleted by now.
                file = await asyncio.to_thread(dump_model, served.model)
                await worker.run(partial(tasks.hold, key, file))
            return await worker.run(partial(tasks.ask, key, call))

    @asynccontextmanager
    async def _worker(self, slots: asyncio.Semaphore) -> AsyncIterator[Worker]:
        if self._pending >= MAX_WAITING:
            raise QueueFull(f"{MAX_WAITING:,} large requests are waiting already. Try again shortly.")
        self._pending += 1
        try:
            async with slots, self._pool.lease() as worker:
                yield worker
        finally:
            self._pending -= 1
