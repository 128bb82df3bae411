"""Which of uvicorn's two HTTP protocols serves a connection. `boostd serve` gives this to uvicorn as `http`.

httptools is the quick one, but it drops the body of a request that offers an upgrade, as Java's client and
`curl --http2` do. From such a request on, the connection goes to h11.
"""

import asyncio
from typing import Any

from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEAD_BYTES = 2**20


class ProtocolChooser(asyncio.Protocol):
    def __init__(self, **options: Any) -> None:
        self._options = options
        self._protocol: HttpToolsProtocol | H11Protocol = HttpToolsProtocol(**options)
        self._head_bytes = 0

    def connection_made(self, transport: Any) -> None:
        self._transport = transport
        self._protocol.connection_made(transport)

    def data_received(self, data: bytes) -> None:
        if self._is_between_requests() and _may_offer_upgrade(data):
            self._protocol.data_received(b"")  # This stops its timer for an idle connection,
            self._protocol.connection_lost(ConnectionAbortedError())  # and this leaves the socket open.
            self._protocol = H11Protocol(**self._options)
            self._protocol.connection_made(self._transport)
        self._protocol.data_received(data)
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
