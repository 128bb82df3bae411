"""The main program of a worker process: take work from a socket, do it, send back the outcome.

The other end is the serving process that started this one, so what arrives is safe to unpickle.
"""

import gc
import os
import pickle
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from .. import logs
from ..errors import BoostdError, TooLarge, Unexpected
from .no_pandas import hide_pandas_from_arrow
from .runner import Report


class Channel:
    """Messages over a socket. Pickle streams large byte strings, neither copying them nor holding the GIL."""

    def __init__(self, connection: socket.socket) -> None:
        self._stream = connection.makefile("rwb")
        connection.close()  # The stream keeps it open.

    def send(self, message: object) -> None:
        pickle.dump(message, self._stream, pickle.HIGHEST_PROTOCOL)
        self._stream.flush()

    def receive(self) -> Any:
        return pickle.load(self._stream)

    def close(self) -> None:
        with suppress(OSError):
            self._stream.close()


def attempt(work: Callable[[Report], object], report: Report) -> tuple[str, object]:
    try:
        return "result", work(report)
    except BoostdError as error:
        return "error", error.with_traceback(None)
    except MemoryError:
        return "error", TooLarge("The service has too little memory for this request. Send fewer rows.")
    except Exception:
        logs.log.exception("A worker met an unexpected fault")
        return "error", Unexpected()


def _end_with_parent() -> None:
    os.read(0, 1)  # Returns only when the parent's end closes, as it does even on kill -9.
    os._exit(1)


def main() -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    for number in (signal.SIGINT, signal.SIGTERM):  # The parent decides when work stops.
        signal.signal(number, signal.SIG_IGN)
    with suppress(OSError):  # When memory runs out, Linux takes a worker and not the server.
        Path("/proc/self/oom_score_adj").write_text("1000")
    logs.configure()

    import pyarrow  # The slow imports come after the guards above.

    from .warmup import warm_up_service

    hide_pandas_from_arrow()
    warm_up_service()
    os.nice(5)  # Not sooner: on a busy machine, a request may be waiting for this start.
    gc.freeze()  # Or parsing many rows sets off full collections over the libraries' objects.
    channel = Channel(socket.socket(fileno=int(sys.argv[1])))
    with suppress(EOFError, ConnectionError, pickle.UnpicklingError):
        channel.send(("result", None))
        while True:
            start = time.process_time()
            channel.send(attempt(channel.receive(), lambda value: channel.send(("report", value))))
            if (
                time.process_time() - start > 0.1
            ):  # Arrow keeps freed memory, which the budget counts as free.
                pyarrow.default_memory_pool().release_unused()


if __name__ == "__main__":
    main()
