"""Sharing the work of one tree among threads, without leaving compiled code.

A split takes microseconds, far less than a hand-over through Python. So helpers wait inside a kernel and
watch a board, where the leading thread posts one job at a time, cut into tasks. Whoever claims a task
first does it. The leader takes tasks too, so a helper that is late or absent only costs speed.
"""

from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

import numpy as np

from ..dtypes import Ints, aligned
from ..jit.compiler import step
from ..jit.intrinsics import fetch_add, fetch_max, read_shared, yield_core
from ..jit.threads import POOL

T = TypeVar("T")

# The board's cells, each on a cache line of its own.
_LINE = 8
_SERIAL, _TICKET, _FINISHED, _DISMISSED, _GROWING, _CLAIMS = (cell * _LINE for cell in range(6))
# A ticket holds a serial number, the number of tasks and the job. As one word it is never read half-changed.
_JOB_BITS, _TASK_BITS = 4, 16
_SPINS = 20_000
_MAX_YIELDS = 300  # Yields, about a millisecond or two, after which a helper leaves between trees.


class ThreadTeam:
    """A leader (thread 0), its helpers, and the `board` through which they signal to each other."""

    def __init__(self, threads: int, max_tasks: int) -> None:
        self.board: Ints = aligned((_CLAIMS + max_tasks * _LINE,), np.int64)
        self._helpers: list[Future[object] | None] = [None] * (threads - 1)

    def lead(self, work: Callable[..., T], *arguments: object) -> T:
        """Run `work(*arguments, thread_id)` as thread 0, and in each helper that is not already running."""
        self.board[_DISMISSED], self.board[_GROWING] = 0, 1
        try:
            for index, helper in enumerate(self._helpers):
                if helper is None or helper.done():
                    self._helpers[index] = POOL.submit(work, *arguments, index + 1)
            return work(*arguments, 0)
        finally:
            self.board[_GROWING] = 0

    def dismiss(self) -> None:
        self.board[_DISMISSED] = 1


@step
def post(board: Ints, job: int, n_tasks: int) -> int:
    """Announce a job to the helpers, and return its ticket."""
    board[_FINISHED] = 0
    board[_SERIAL] += 1
    ticket: int = (board[_SERIAL] << _TASK_BITS | n_tasks) << _JOB_BITS | job
    if n_tasks > 1:  # The leader keeps a lone task, and with it the memory in its cache.
        fetch_max(board, _TICKET, ticket)
    return ticket


@step
def read_ticket(ticket: int) -> tuple[int, int]:
    """The job and its number of tasks."""
    return ticket & (2**_JOB_BITS - 1), ticket >> _JOB_BITS & (2**_TASK_BITS - 1)


@step
def claim(board: Ints, ticket: int, task: int) -> bool:
    """Whether the task is ours. With an old ticket it never is."""
    cell = _CLAIMS + task * _LINE
    return read_shared(board, cell) < ticket and fetch_max(board, cell, ticket) < ticket


@step
def finish(board: Ints) -> None:
    fetch_add(board, _FINISHED, 1)


@step
def await_tasks(board: Ints, n_tasks: int) -> None:
    """Spin until all the tasks of the current job have finished."""
    spins = 0
    while read_shared(board, _FINISHED) < n_tasks:
        spins += 1
        if spins % _SPINS == 0:
            yield_core()


@step
def await_ticket(board: Ints, last: int) -> int:
    """The next ticket, or 0 when it is time to leave. On a tall table, waits within a tree can be long."""
    n_yields = 0
    while n_yields < _MAX_YIELDS:
        for _ in range(_SPINS):
            ticket = read_shared(board, _TICKET)
            if ticket != last:
                return ticket
        if read_shared(board, _DISMISSED):
            break
        n_yields = 0 if read_shared(board, _GROWING) else n_yields + 1
        yield_core()
    return 0
