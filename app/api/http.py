"""Uvicorn's HTTP protocol, mended where it falls short. `boostd serve` uses it."""

import asyncio
from typing import Any, cast

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from ..errors import UnreadableBody
from ..jobs.records import fault
from .replies import PROBLEM, problem_document

MAX_HEAD_BYTES = 2**20
READ_AHEAD_BYTES = 2**20


class _Pieces(list[bytes]):
    """Stands in for uvicorn's buffer, which it only passes to `bytes`, so that a body is copied once."""

    def __bytes__(self) -> bytes:
        return b"".join(self)


class _Pairing:
    """Stands in for the transport, so that an answer's head and body leave in one packet and not in two."""

    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport, self._loop = transport, loop
        self._held = b""
        self.is_closing = transport.is_closing

    def write(self, data: bytes) -> None:
        """A write waits for the next one, but only until the end of this turn of the loop."""
        if self._held:
            head, self._held = self._held, b""
            self._transport.writelines((head, data))
        else:
            self._held = data
            self._loop.call_soon(self._flush)

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        held, self._held = self._held, b""
        if held and not self.is_closing():
            self._transport.write(held)


class Protocol(HttpToolsProtocol):
    _head_bytes = 0
    _body_bytes = 0
    _counted: object = None  # The request whose body that is.

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.transport = cast(asyncio.Transport, _Pairing(transport, self.loop))

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            self._decline_upgrade(data[upgrade.args[0] :])
        except httptools.HttpParserError:
            self._refuse("The request is not valid HTTP, or its URL is over 64 KiB.")
        else:  # The parser would gather headers without end.
            self._head_bytes = 0 if self.scope and "method" in self.scope else self._head_bytes + len(data)
            if self._head_bytes > MAX_HEAD_BYTES:
                self._refuse(f"The request's headers are over the limit of {MAX_HEAD_BYTES:,} bytes.")

    def on_body(self, body: bytes) -> None:
        """Uvicorn pauses at every 64 KiB. That keeps a long upload fair, but only slows a batch of rows."""
        cycle: Any = self.cycle
        if cycle is not self._counted:
            self._counted, self._body_bytes = cycle, 0
        self._body_bytes += len(body)
        if not cycle.response_complete:
            if not cycle.body:
                cycle.body = body
            elif type(cycle.body) is _Pieces:
                cycle.body.append(body)
            else:
                cycle.body = _Pieces((cycle.body, body))
            if self._body_bytes > READ_AHEAD_BYTES:
                self.flow.pause_reading()
            cycle.message_event.set()

    def _should_upgrade(self) -> bool:
        return True  # So that uvicorn starts nothing for a request that `_decline_upgrade` will repeat.

    def _decline_upgrade(self, rest: bytes) -> None:
        """Java's client and `curl --http2` offer HTTP/2, and the parser then drops the request's body."""
        kept = [b"%s: %s\r\n" % header for header in self.headers if header[0] != b"upgrade"]
        if len(kept) == len(self.headers):
            self._refuse("boostd is not a proxy.")
            return
        self.parser = httptools.HttpRequestParser(self)
        line = b"%s %s HTTP/1.1\r\n" % (self.scope["method"].encode(), self.url)
        self.data_received(b"".join([line, *kept, b"\r\n", rest]))

    def _refuse(self, detail: str) -> None:
        body = problem_document(fault(UnreadableBody(detail)), "")
        head = f"HTTP/1.1 400 Bad Request\r\ncontent-type: {PROBLEM}\r\ncontent-length: {len(body)}\r\n"
        self.transport.write(f"{head}connection: close\r\n\r\n".encode() + body)
        self.transport.close()
