"""One serving process's parts: how they start, stay in sync with other processes, and stop."""

import asyncio
import gc
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, closing
from dataclasses import dataclass

from ..core.warmup import is_compiled
from ..errors import DamagedModel, DatabaseLost, DiskFull, Unexpected
from ..logs import log
from ..registry.database import Database
from ..registry.engines import PostgreSQL, SQLite
from ..registry.registry import POLL_SECONDS, Registry
from ..registry.traffic import COUNT_SECONDS, SAVE_SECONDS, Traffic
from ..settings import Settings
from .budget import Budget, Budgeted
from .cluster import Cluster
from .liveness import Liveness
from .manager import Jobs
from .offload import Offload
from .pool import Pool
from .run import Queue
from .warmup import warm_up_service


@dataclass
class Service:
    settings: Settings
    database: Database
    registry: Registry
    liveness: Liveness
    pool: Pool
    offload: Offload
    jobs: Jobs
    traffic: Traffic
    budget: Budget

    @property
    def database_up(self) -> bool:
        return self.database.up

    async def settle(self, model: str) -> None:
        """Let a change to a model take effect before it is acknowledged."""
        await self.registry.catch_up(model)
        await self.let_others_notice()

    async def let_others_notice(self) -> None:
        """A client cannot choose among the processes behind one port, so a change must reach them all."""
        if self.settings.workers > 1:
            await asyncio.sleep(2 * POLL_SECONDS)


@asynccontextmanager
async def open_service(settings: Settings) -> AsyncIterator[Service]:
    async with AsyncExitStack() as stack:
        pool = Pool()
        stack.push_async_callback(pool.close)
        cluster = Cluster(settings, pool) if settings.ray_address else None
        url = settings.database_url
        backend = PostgreSQL(url.get_secret_value()) if url else SQLite(settings.data_dir)
        database = stack.enter_context(closing(Database(backend)))
        database.migrate()

        pool.maintain()  # Only now, so that a wrong setting is refused at once.
        await asyncio.sleep(0)  # The first worker warms up while this process does.
        if not is_compiled():
            log.info("Compiling the kernels for this machine. It takes up to a minute, on a first start only")
        warm_up_service()

        registry = Registry(database, settings.memory_for_models)
        budget = Budget(
            settings,
            model_bytes=lambda: registry.cache.currsize,
            job_bytes=lambda: jobs.held_bytes,
            n_workers=lambda: pool.n_workers,
        )
        runner = cluster or Budgeted(pool, budget, settings.memory_per_fit)
        stack.push_async_callback(runner.close)
        fits = Queue(runner, asyncio.Semaphore(settings.fit_slots))
        imports = Queue(Budgeted(pool, budget, settings.memory_per_import), asyncio.Semaphore(1))
        liveness = stack.enter_context(closing(Liveness(settings.data_dir, settings.lease_seconds)))
        jobs = Jobs(settings, registry, liveness, {"fit": fits, "evaluation": fits, "import": imports})
        traffic = Traffic(database)
        stack.push_async_callback(traffic.close)
        service = Service(settings, database, registry, liveness, pool, Offload(pool), jobs, traffic, budget)

        async def maintain_pool() -> None:
            pool.maintain(tight=budget.is_tight, in_demand=service.offload.is_in_use)

        for seconds, action in [
            (POLL_SECONDS, database.probe),
            (POLL_SECONDS, registry.poll_changes),
            (0.25, jobs.synchronise),
            (COUNT_SECONDS, traffic.count),
            (SAVE_SECONDS, traffic.synchronise),
            (0.25, maintain_pool),
            (1, database.reclaim),
            (10, registry.forget_damage),
            (min(60, settings.job_ttl_seconds), jobs.expire),
        ]:
            await stack.enter_async_context(repeating(seconds, action))
        stack.push_async_callback(jobs.drain)

        bytes(2**23)  # Once it has freed a block this large, glibc stops returning each batch's memory.
        gc.freeze()  # A full collection over the libraries' objects would stall requests for 100 ms.
        sys.setswitchinterval(0.0005)  # The event loop waits this long whenever a thread has the GIL.
        yield service


@asynccontextmanager
async def repeating(seconds: float, action: Callable[[], Awaitable[None]]) -> AsyncIterator[None]:
    """Run an action now, and then again at this interval, even after an attempt fails."""

    async def attempt() -> None:
        try:
            await action()
        except (DatabaseLost, DiskFull, DamagedModel, Unexpected):
            pass  # The database has logged these, or requests and the readiness probe report them.
        except Exception:
            log.exception("A background task failed")

    async def repeat() -> None:
        while True:
            await asyncio.sleep(seconds)
            await attempt()

    await attempt()
    task = asyncio.create_task(repeat())
    try:
        yield
    finally:
        task.cancel()
