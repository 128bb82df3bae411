"""A connection's limits and short cuts. `boostd serve` gives `Connection` to uvicorn as `http`.

uvicorn's own protocol does the serving, and only its refusal is reworded. To learn where a request's head and
body end, a second parser follows the same bytes. It copies none of them.
"""

import asyncio
import re
from math import inf
from typing import Any, ClassVar

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from ..errors import UnreadableBody
from ..jobs.records import fault, to_json
from ..settings import PROGRESS_BYTES
from .responses import PROBLEM

MAX_HEAD_BYTES = 2**20
USUAL_HEAD_BYTES = 2**14
LONG_HEADS_BYTES = 2**24  # For the unfinished heads that are longer than usual, of all connections.
READ_AHEAD_BYTES = 2**20
BODY_PATIENCE = 1.5  # Times the time-out, so that the application can first answer with the cause.

_UPGRADE = re.compile(rb"\r\nupgrade:[^\r]*", re.IGNORECASE)
_REFUSAL = (
    b"HTTP/1.1 400 Bad Request\r\ncontent-type: %b\r\ncontent-length: %d\r\nconnection: close\r\n\r\n%b"
)


def _refusal(reason: str) -> bytes:
    """In the form of every other error. No request has begun, so there is no id for it."""
    about = {"type": "about:blank", "title": "Bad Request", "request_id": ""}
    body = to_json(about | fault(UnreadableBody(reason)))
    return _REFUSAL % (PROBLEM.encode(), len(body), body)


class _Protocol(HttpToolsProtocol):
    def send_400_response(self, msg: str) -> None:
        self.transport.write(_refusal("The request is not valid HTTP, or its URL is over 64 KiB."))
        self.transport.close()


class _Transport:
    """Wraps asyncio's transport, to count the answers and to make fewer system calls for each."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._loop = transport, asyncio.get_running_loop()
        self.is_closing, self.get_extra_info = transport.is_closing, transport.get_extra_info
        self._held: list[bytes] = []
        self._received, self._pause_wanted = 0, False
        self.n_answers = 0

    def write(self, data: bytes) -> None:
        """Writes wait for the end of this turn of the loop.

        Head and body then share a packet, and no system call cools the caches between two requests' work.
        """
        if data[:9] == b"HTTP/1.1 " and data[9:12] != b"100":
            self.n_answers, self._received = self.n_answers + 1, 0
        if not self._held:
            self._loop.call_soon(self._flush)
        self._held.append(data)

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
        held, self._held = self._held, []
        if held and not self.is_closing():
            self._transport.writelines(held)


class _Framing:
    """How far the requests on a connection have come."""

    def __init__(self) -> None:
        self.n_begun = self.n_heads = self.n_whole = 0

    def on_message_begin(self) -> None:
        self.n_begun += 1

    def on_headers_complete(self) -> None:
        self.n_heads += 1

    def on_message_complete(self) -> None:
        self.n_whole += 1


class Connection(asyncio.Protocol):
    _long_heads: ClassVar[dict["Connection", int]] = {}

    def __init__(self, timeout: float, **options: Any) -> None:
        self._timeout, self._loop = timeout, asyncio.get_running_loop()
        self._protocol: asyncio.Protocol = _Protocol(**options)
        self._framing = _Framing()
        self._parser = httptools.HttpRequestParser(self._framing)
        self._head = bytearray()  # Kept back until it is whole, in case it offers an upgrade.
        self._head_bytes = self._body_bytes = 0
        self._read_by, self._write_by = self._loop.time() + timeout, inf

    def connection_made(self, transport: Any) -> None:
        self._socket: asyncio.Transport = transport
        wrapped: Any = _Transport(transport)
        self._transport = wrapped
        self._protocol.connection_made(wrapped)
        self._watch()

    def data_received(self, data: bytes) -> None:
        framing = self._framing
        n_heads, n_whole = framing.n_heads, framing.n_whole
        at_start = framing.n_begun == n_whole or bool(self._head)
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserUpgrade:
            self._decline_upgrade(bytes(self._head) + data, at_start and framing.n_heads == n_heads + 1)
            return
        except httptools.HttpParserError:
            at_start = False  # uvicorn finds the same fault, and answers it.
        if at_start and framing.n_begun == framing.n_whole > n_whole and not self._head:  # The usual case.
            self._read_by = inf
            self._protocol.data_received(data)
            self._transport.count(len(data))
            return
        if framing.n_begun == n_whole and at_start:  # Empty lines between requests mean nothing.
            return
        if at_start and framing.n_heads == n_heads:
            self._head += data
        else:
            if self._head:
                data, self._head = bytes(self._head) + data, bytearray()
            self._protocol.data_received(data)
            self._transport.count(len(data))

        if framing.n_heads > n_heads:
            self._read_by, self._head_bytes, self._body_bytes = inf, 0, PROGRESS_BYTES
            self._long_heads.pop(self, None)
        if framing.n_begun > framing.n_heads:
            self._await_head(len(data) if framing.n_heads == n_heads else 0)
        elif framing.n_heads > framing.n_whole:
            self._await_body(len(data))
        elif framing.n_heads == n_heads:
            # uvicorn times an idle connection only from an answer on, and a refusal may precede its body.
            answered = self._transport.n_answers >= framing.n_whole
            self._read_by = self._loop.time() + self._timeout if answered else inf

    def connection_lost(self, error: Exception | None) -> None:
        self._timer.cancel()
        self._long_heads.pop(self, None)
        self._protocol.connection_lost(error)
        del self._protocol, self._head

    def pause_writing(self) -> None:
        self._write_by = self._loop.time() + self._timeout
        self._protocol.pause_writing()

    def resume_writing(self) -> None:
        self._write_by = inf
        self._protocol.resume_writing()

    def _await_head(self, received: int) -> None:
        """A head has one time-out in all. httptools would gather it without end."""
        self._read_by = min(self._read_by, self._loop.time() + self._timeout)
        self._head_bytes += received
        if self._head_bytes > MAX_HEAD_BYTES:
            self._refuse(f"The headers are over the limit of {MAX_HEAD_BYTES:,} bytes.")
        elif self._head_bytes > USUAL_HEAD_BYTES:
            self._long_heads[self] = self._head_bytes
            if sum(self._long_heads.values()) > LONG_HEADS_BYTES:
                self._refuse("Too many requests with long headers are arriving. Send shorter ones.")

    def _await_body(self, received: int) -> None:
        self._body_bytes += received
        if self._body_bytes >= PROGRESS_BYTES:
            self._read_by, self._body_bytes = self._loop.time() + BODY_PATIENCE * self._timeout, 0

    def _watch(self) -> None:
        """One timer for a connection's life, so that a request sets none."""
        now = self._loop.time()
        if self._socket.is_closing():  # It would wait for ever to send the rest.
            self._write_by = min(self._write_by, now + self._timeout)
        elif not self._socket.is_reading():  # The service is the one that keeps the other waiting.
            self._read_by = max(self._read_by, now + self._timeout)
        self._timer = self._loop.call_later(self._timeout / 10, self._watch)
        if now > min(self._read_by, self._write_by):
            self._socket.abort()

    def _decline_upgrade(self, data: bytes, starts_with_it: bool) -> None:
        """Java's client and `curl --http2` offer HTTP/2, and httptools then drops the request's body."""
        head, gap, rest = data.partition(b"\r\n\r\n")
        plain, found = _UPGRADE.subn(b"", head)
        if not (found and starts_with_it):
            self._refuse("boostd speaks only HTTP/1, and is not a proxy.")
            return
        framing = self._framing
        framing.n_begun = framing.n_heads = framing.n_whole = framing.n_heads - 1
        self._parser, self._head = httptools.HttpRequestParser(framing), bytearray()
        self.data_received(plain + gap + rest)

    def _refuse(self, reason: str) -> None:
        self._transport.write(_refusal(reason))
        self._transport.close()
