"""One call to the database, as the event loop and the thread that runs it both see it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from ..errors import DatabaseLost

LOST = "The database does not answer. Models that are loaded still predict; try this again shortly."


class Call:
    """Lets a caller that has given up stop the thread that works for it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._interrupt: Callable[[], None] | None = None
        self._abandoned = False

    def abandon(self) -> None:
        with self._lock, suppress(OSError):
            self._abandoned = True
            if self._interrupt:
                self._interrupt()

    def check(self) -> None:
        if self._abandoned:
            raise DatabaseLost(LOST)

    @contextmanager
    def interrupted_by(self, interrupt: Callable[[], None]) -> Iterator[None]:
        with self._lock:
            self.check()
            self._interrupt = interrupt
        try:
            yield
        finally:
            with self._lock:
                self._interrupt = None
