"""How a serving process learns that it is to stop."""

import asyncio
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from functools import partial
from types import FrameType

from ..jobs.manager import Jobs


class Signals:
    """Listens ahead of uvicorn, which tells the application nothing until every request has ended."""

    def __init__(self) -> None:
        self.jobs: Jobs | None = None  # Until they are set, the process is starting and has nothing to lose.
        self._loop = asyncio.get_running_loop()
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                if callable(handler := signal.getsignal(number)):
                    signal.signal(number, partial(self._handle, handler))
        if supervisor := multiprocessing.parent_process():  # Under --workers, do not outlive it.
            self._loop.add_reader(supervisor.sentinel, self._follow_supervisor, supervisor.sentinel)

    def _handle(self, handler: Callable[..., object], number: int, frame: FrameType | None) -> None:
        if self.jobs is None:
            os._exit(128 + number)
        impatient = self.jobs.draining and number == signal.SIGINT
        self._loop.call_soon_threadsafe(self.jobs.abandon if impatient else self.jobs.begin_drain)
        handler(number, frame)

    def _follow_supervisor(self, sentinel: int) -> None:
        self._loop.remove_reader(sentinel)
        if self.jobs:
            self.jobs.abandon()
        signal.raise_signal(signal.SIGTERM)
