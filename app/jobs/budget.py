"""One serving process's memory. Bodies, work, answers and jobs all take theirs from here."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from ..errors import QueueFull
from ..settings import RESERVED_WORKERS, WORKER_BYTES, Settings
from ..tables.allowance import Allowance, within
from .runner import Report, Runner

T = TypeVar("T")

SMALL_WORK = 2**18  # Bytes. Work that takes no more never waits for memory.
MAX_CLAIMS = 1000
_POLL_SECONDS = 0.25  # Models, bodies and workers give memory back without notice.


@dataclass(eq=False)
class Share:
    """What one kind of caller may take, and what it has taken."""

    limit: int  # For work and its answers.
    largest_body: int = 0
    body_limit: int = 0  # For all bodies together.
    slots: int = 0
    patience: float | None = None  # The seconds that a claim waits for memory before it is refused.
    held: int = 0
    body_bytes: int = 0
    n_claims: int = 0
    waiting: list[int] = field(default_factory=list)  # The sizes of the claims that wait.

    def __post_init__(self) -> None:
        # Slow work may take a minute, so it queues apart from predictions.
        self.threads, self.workers, self.slow_workers = (asyncio.Semaphore(self.slots) for _ in range(3))


class Budget:
    """When memory is short, jobs go first, then requests with the API key, and then the public's."""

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
        self._size, public = settings.usable_memory, settings.memory_for_predict_key
        self.jobs = Share(self._size)
        self.api = Share(self._size, settings.largest_body, settings.memory_for_bodies, settings.worker_slots)
        body = min(settings.largest_body, settings.predict_key_max_body_bytes)
        self.public = Share(
            public, body, max(public // 8, 2 * body), settings.worker_slots, settings.client_timeout_seconds
        )
        self._released = asyncio.Event()

    @property
    def body_bytes(self) -> int:
        return self.api.body_bytes + self.public.body_bytes + self._job_bytes()

    @property
    def held(self) -> int:
        return self.jobs.held + self.api.held + self.public.held

    @property
    def free(self) -> int:
        workers = max(0, self._n_workers() - RESERVED_WORKERS) * WORKER_BYTES
        return self._size - self.held - self.body_bytes - int(self._model_bytes()) - workers

    @property
    def is_tight(self) -> bool:
        """Whether there is no memory for a spare worker."""
        wanted = self.free < WORKER_BYTES or bool(self.jobs.waiting or self.api.waiting)
        return wanted and self._n_workers() >= RESERVED_WORKERS

    def has_room_for_body(self, share: Share, size: int) -> bool:
        queued = self._job_bytes() if share is self.api else 0
        return share.body_bytes + queued + size <= share.body_limit

    def has_room(self, share: Share, size: int) -> bool:
        if size <= SMALL_WORK:
            return True
        free, held = self.free, self.held

        def fits(size: int, without: int = 0) -> bool:
            # When nothing runs, what is left may be the bodies of those who wait. One must go ahead.
            return size <= free + without or held == without

        if share is self.public and (self.jobs.waiting or self.api.waiting):
            return False
        # Requests make way for a job, unless it is another job that it waits for.
        if share is self.api and any(fits(each, held - self.jobs.held) for each in self.jobs.waiting):
            return False
        return share.held + size <= share.limit and fits(size)

    @contextmanager
    def holding(self, share: Share, size: int) -> Iterator[None]:
        """Count memory that is in use already."""
        share.held += size
        share.n_claims += 1
        try:
            yield
        finally:
            share.held -= size
            share.n_claims -= 1
            self._released.set()

    @asynccontextmanager
    async def claim(self, share: Share, size: int) -> AsyncIterator[None]:
        """Wait until there is room, and hold it. A claim that fits passes those of its share that do not."""
        if share.n_claims + len(share.waiting) >= MAX_CLAIMS:
            raise QueueFull(f"{MAX_CLAIMS:,} large requests are under way already. Try again shortly.")
        share.waiting.append(size)
        try:
            async with asyncio.timeout(share.patience):
                while not self.has_room(share, size):
                    self._released.clear()
                    with suppress(TimeoutError):
                        await asyncio.wait_for(self._released.wait(), _POLL_SECONDS)
        except TimeoutError:
            raise QueueFull(
                "Other requests fill the memory that this key may use. Try again shortly."
            ) from None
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
        async with self.budget.claim(self.budget.jobs, self.memory):
            return await self.runner.run(partial(within, Allowance(self.memory), work), report)

    async def close(self) -> None:
        await self.runner.close()
