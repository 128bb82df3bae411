"""The pool of worker processes, when they die at awkward moments."""

import asyncio
import os
import shutil
import signal
import sys

import psutil
import pytest

from boostd.errors import WorkerLost
from boostd.jobs.pool import Pool


def own_pid(_):
    return os.getpid()


@pytest.mark.parametrize("is_stopped", [False, True])
def test_a_pool_closes_only_once_its_workers_are_gone(is_stopped):
    async def outlives_its_pool():
        pool = Pool()
        async with pool.lease() as worker:
            pid = await worker.run(own_pid)
            if is_stopped:  # As a cancelled job leaves it.
                worker.stop()
        del worker
        await pool.close()
        return psutil.pid_exists(pid)

    assert not asyncio.run(outlives_its_pool())


def with_pool(use):
    async def main():
        pool = Pool()
        try:
            return await use(pool)
        finally:
            await pool.close()

    return asyncio.run(main())


def test_work_passes_over_an_idle_worker_that_was_just_killed():
    async def pids(pool):
        os.kill(killed := await pool.run(own_pid), signal.SIGKILL)
        return killed, await pool.run(own_pid)

    killed, used = with_pool(pids)
    assert used != killed


def test_work_outlasts_a_worker_that_is_killed_as_it_starts():
    async def pids(pool):
        others = set(psutil.Process().children())
        work = asyncio.create_task(pool.run(own_pid))
        while not (started := set(psutil.Process().children()) - others):
            await asyncio.sleep(0)
        (killed := started.pop()).kill()
        return killed.pid, await work

    killed, used = with_pool(pids)
    assert used != killed


def test_work_fails_when_no_worker_can_start(monkeypatch):
    monkeypatch.setattr(sys, "executable", shutil.which("false"))
    with pytest.raises(WorkerLost, match="No worker process could be started"):
        with_pool(lambda pool: pool.run(own_pid))


def test_long_work_gets_a_spare_worker_beside_it_only_while_requests_need_workers(monkeypatch):
    monkeypatch.setattr("boostd.jobs.pool.SPARE_AFTER", -1)

    async def counts(pool):
        found = []
        async with pool.lease():
            for in_demand in (False, True):
                pool.maintain(in_demand=in_demand)
                await asyncio.sleep(0)
                found.append(pool.n_workers)
        return found

    assert with_pool(counts) == [1, 2]
