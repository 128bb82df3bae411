"""Which of uvicorn's two HTTP protocols serves a connection. `boostd serve` gives this to uvicorn as `http`.

httptools is the quick one, but it drops the body of a request that offers an upgrade, as Java's client and
`curl --http2` do. From such a request on, the connection goes to h11.
"""

import asyncio
from typing import Any

from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEAD_BYTES = 2**20
READ_AHEAD_BYTES = 2**20


class _BatchingTransport:
    """Wraps asyncio's transport, to make fewer system calls for each request."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._loop = transport, asyncio.get_running_loop()
        self.is_closing, self.get_extra_info = transport.is_closing, transport.get_extra_info
        self._held, self._received, self._pause_wanted = b"", 0, False

    def write(self, data: bytes) -> None:
        """A write waits for the next one, within this turn of the loop, so head and body share a packet."""
        if self._held:
            head, self._held, self._received = self._held, b"", 0
            self._transport.writelines((head, data))
        else:
            self._held = data
            self._loop.call_soon(self._flush)

    def count(self, received: int) -> None:
        """uvicorn pauses at every 64 KiB. That keeps a long upload fair, but only slows a batch of rows."""
        self._received += received
        if self._pause_wanted and self._received > READ_AHEAD_BYTES:
            self._transport.pause_reading()

    def pause_reading(self) -> None:
        self._pause_wanted = True

    def resume_reading(self) -> None:
        self._pause_wanted = False
        self._transport.resume_reading()

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        held, self._held = self._held, b""
        if held and not self.is_closing():
            self._transport.write(held)


class ProtocolChooser(asyncio.Protocol):
    def __init__(self, **options: Any) -> None:
        self._options = options
        self._protocol: HttpToolsProtocol | H11Protocol = HttpToolsProtocol(**options)
        self._head_bytes = 0

    def connection_made(self, transport: Any) -> None:
        batching: Any = _BatchingTransport(transport)
        self._transport = batching
        self._protocol.connection_made(batching)

    def data_received(self, data: bytes) -> None:
        if self._is_between_requests() and _may_offer_upgrade(data):
            self._protocol.data_received(b"")  # This stops its timer for an idle connection,
            self._protocol.connection_lost(ConnectionAbortedError())  # and this leaves the socket open.
            self._protocol = H11Protocol(**self._options)
            self._protocol.connection_made(self._transport)
        self._protocol.data_received(data)
        self._transport.count(len(data))
        # httptools would gather headers without end. The scope gets its method when they are complete.
        self._head_bytes = 0 if "method" in (self._protocol.scope or ()) else self._head_bytes + len(data)
        if self._head_bytes > MAX_HEAD_BYTES and not self._transport.is_closing():
            self._protocol.send_400_response(f"The headers are over the limit of {MAX_HEAD_BYTES:,} bytes.")

    def connection_lost(self, error: Exception | None) -> None:
        self._protocol.connection_lost(error)

    def pause_writing(self) -> None:
        self._protocol.pause_writing()

    def resume_writing(self) -> None:
        self._protocol.resume_writing()

    def _is_between_requests(self) -> bool:
        if self._head_bytes or not isinstance(self._protocol, HttpToolsProtocol):
            return False
        last = self._protocol.cycle
        return last is None or (last.response_complete and not last.more_body)


def _may_offer_upgrade(start: bytes) -> bool:
    end = start.find(b"\r\n\r\n")
    return end < 0 or b"\r\nupgrade:" in start[:end].lower()
