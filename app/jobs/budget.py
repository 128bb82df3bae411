"""One serving process's memory. Bodies, work, answers and jobs all take theirs from here."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from ..errors import QueueFull
from ..settings import RESERVED_WORKERS, WORKER_BYTES, Settings
from ..tables.allowance import Allowance, within
from .runner import Report, Runner

T = TypeVar("T")

SMALL_WORK = 2**18  # Bytes. Work that takes no more never waits for memory.
MAX_WAITING = 1000
_POLL_SECONDS = 0.25  # Models, jobs and workers give memory back without notice.


@dataclass(eq=False)
class Share:
    """What the holders of one key may take, and what they have taken."""

    limit: int  # For work and its answers.
    body_limit: int
    slots: int
    held: int = 0
    body_bytes: int = 0
    waiting: list[int] = field(default_factory=list)  # The sizes of the claims that wait.

    def __post_init__(self) -> None:
        # Slow work may take a minute, so it queues apart from predictions.
        self.threads, self.workers, self.slow_workers = (asyncio.Semaphore(self.slots) for _ in range(3))


class Budget:
    def __init__(
        self,
        settings: Settings,
        *,
        model_bytes: Callable[[], float],
        job_bytes: Callable[[], int],
        n_workers: Callable[[], int],
    ) -> None:
        """The functions tell what loaded models and jobs' bodies take now, and how many workers there are."""
        self._model_bytes, self._job_bytes, self._n_workers = model_bytes, job_bytes, n_workers
        self.api = Share(settings.usable_memory, settings.memory_for_bodies, settings.worker_slots)
        public = settings.memory_for_predict_key
        self.public = Share(public, max(public // 8, settings.largest_public_body), settings.worker_slots)
        self._released = asyncio.Event()

    @property
    def body_bytes(self) -> int:
        return self.api.body_bytes + self.public.body_bytes + self._job_bytes()

    @property
    def held(self) -> int:
        return self.api.held + self.public.held

    @property
    def free(self) -> int:
        workers = max(0, self._n_workers() - RESERVED_WORKERS) * WORKER_BYTES
        return self.api.limit - self.held - self.body_bytes - int(self._model_bytes()) - workers

    @property
    def is_tight(self) -> bool:
        """Whether there is no memory for a spare worker."""
        wanted = self.free < WORKER_BYTES or bool(self.api.waiting)
        return wanted and self._n_workers() >= RESERVED_WORKERS

    def has_room_for_body(self, share: Share, size: int) -> bool:
        if share is self.public:
            return share.body_bytes + size <= share.body_limit
        return share.body_bytes + self._job_bytes() + size <= share.body_limit

    def has_room(self, share: Share, size: int) -> bool:
        if size <= SMALL_WORK:
            return True
        free = self.free
        if share is self.public:
            # The API key goes first, unless it is its own work that it waits for.
            first = any(each <= free + share.held or not self.api.held for each in self.api.waiting)
            if first or share.held + size > share.limit:
                return False
        # What is left when nothing runs may be the bodies of those who wait, so one of them must go ahead.
        return size <= free or self.held <= SMALL_WORK

    @contextmanager
    def holding(self, share: Share, size: int) -> Iterator[None]:
        """Count memory that is in use already."""
        share.held += size
        try:
            yield
        finally:
            share.held -= size
            self._released.set()

    @asynccontextmanager
    async def claim(self, share: Share, size: int) -> AsyncIterator[None]:
        """Wait until there is room, and hold it. A claim that fits passes those that do not."""
        if len(share.waiting) >= MAX_WAITING:
            raise QueueFull(f"{MAX_WAITING:,} large requests are waiting already. Try again shortly.")
        share.waiting.append(size)
        try:
            while not self.has_room(share, size):
                self._released.clear()
                timer = asyncio.get_running_loop().call_later(_POLL_SECONDS, self._released.set)
                try:
                    await self._released.wait()
                finally:
                    timer.cancel()
        finally:
            share.waiting.remove(size)
        with self.holding(share, size):
            yield


@dataclass(frozen=True)
class Budgeted:
    """A `Runner` on this machine whose jobs each hold `memory`, and may read no table that needs more."""

    runner: Runner
    budget: Budget
    memory: int

    async def run(self, work: Callable[[Report], T], report: Report) -> T:
        async with self.budget.claim(self.budget.api, self.memory):
            return await self.runner.run(partial(within, Allowance(self.memory), work), report)

    async def close(self) -> None:
        await self.runner.close()
