"""Answers large requests in a worker, because parsing and writing JSON hold the GIL throughout."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

from ..modeling.model import Model
from ..modeling.native import dump_model
from ..registry.registry import Served
from . import tasks
from .pool import RETIRE_AFTER, Pool
from .runner import Report

T = TypeVar("T")

GRACE_SECONDS = 3  # Stopping work kills its worker, and starting another costs about this much.


class Offload:
    """It takes as many workers as it is asked to, so callers hold a slot of their share of the budget."""

    def __init__(self, pool: Pool) -> None:
        self._pool, self._last_used = pool, -math.inf

    @property
    def is_in_use(self) -> bool:
        return time.monotonic() - self._last_used < RETIRE_AFTER

    async def run(self, work: Callable[[Report], T]) -> T:
        """Work that needs no model. It and its result must pickle."""
        self._last_used = time.monotonic()
        return await with_grace(self._pool.run(work))

    async def ask(self, served: Served, call: Callable[[Model], T]) -> T:
        """`call(served.model)`, computed in a worker. The call and its result must pickle."""
        self._last_used = time.monotonic()
        return await with_grace(self._ask(served, call))

    async def _ask(self, served: Served, call: Callable[[Model], T]) -> T:
        key = served.version.key
        async with self._pool.lease(partial(tasks.holds, key)) as worker:
            if not worker.check_result:
                # From memory, since the database may be down, or the version deleted by now.
                file = await asyncio.to_thread(dump_model, served.model)
                await worker.run(partial(tasks.hold, key, file))
            return await worker.run(partial(tasks.ask, key, call))


async def with_grace(work: Awaitable[T]) -> T:
    """If the caller is cancelled, the work gets a moment to end by itself, and the caller waits for it."""
    task = asyncio.ensure_future(work)
    try:
        await asyncio.wait([task])
    except asyncio.CancelledError:
        with suppress(Exception):
            await asyncio.wait_for(task, GRACE_SECONDS)
        raise
    return task.result()
