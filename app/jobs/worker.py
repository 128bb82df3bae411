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
from io import BufferedRWPair
from pathlib import Path
from typing import Any

from .. import logs
from ..errors import BoostdError, TooLarge, Unexpected
from ..tables.spool import Spool
from .no_pandas import hide_pandas_from_arrow
from .runner import Report


class _Pickler(pickle.Pickler):
    def __init__(self, stream: BufferedRWPair, descriptors: socket.socket) -> None:
        super().__init__(stream, pickle.HIGHEST_PROTOCOL)
        self._descriptors = descriptors

    def persistent_id(self, part: object) -> str | None:
        if not isinstance(part, Spool):
            return None
        socket.send_fds(self._descriptors, [b"."], [part.descriptor])
        return "spool"


class _Unpickler(pickle.Unpickler):
    def __init__(self, stream: BufferedRWPair, descriptors: socket.socket) -> None:
        super().__init__(stream)
        self._descriptors = descriptors

    def persistent_load(self, _: object) -> Spool:
        return Spool(socket.recv_fds(self._descriptors, 1, 1)[1][0])


class Channel:
    """Messages over a socket. Pickle streams large byte strings, neither copying them nor holding the GIL.

    A `Spool` travels as its file descriptor, over a second socket: a buffered read would drop it.
    """

    def __init__(self, connection: socket.socket, descriptors: socket.socket) -> None:
        self._stream, self._descriptors = connection.makefile("rwb"), descriptors
        connection.close()  # The stream keeps it open.

    def send(self, message: object) -> None:
        _Pickler(self._stream, self._descriptors).dump(message)
        self._stream.flush()

    def receive(self) -> Any:
        return _Unpickler(self._stream, self._descriptors).load()

    def close(self) -> None:
        self._descriptors.close()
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
    bytes(2**24)  # Once it has freed a block this large, glibc keeps a small fit's memory for the next.
    gc.freeze()  # Or parsing many rows sets off full collections over the libraries' objects.
    channel = Channel(*(socket.socket(fileno=int(number)) for number in sys.argv[1:]))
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
