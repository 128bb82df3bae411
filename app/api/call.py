"""One request as the routes see it, and the reading of its body within the limits."""

import asyncio
import gzip
import io
import zlib
from typing import Annotated
from urllib.parse import parse_qsl

import numpy as np
from fastapi import Depends, Request
from starlette.types import Message, Receive, Scope

from ..errors import QueueFull, TooLarge, UnreadableBody, UnsupportedMediaType, quote
from ..jobs.service import Service

STALL_SECONDS = 60  # An upload that sends nothing for this long is dropped.
SMALL_BODY = 2**16  # Up to here, a body is taken even while large ones fill the memory.
SCOPE_KEY = "boostd.call"

_PIECE = 2**22


class Call:
    __slots__ = ("_held", "_receive", "headers", "id", "max_body", "params", "scope", "service")

    service: Service
    id: str
    params: dict[str, str]  # From the path.
    max_body: int

    def __init__(self, scope: Scope, receive: Receive) -> None:
        self.scope = scope
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        self._receive = receive
        self._held = 0

    def header(self, name: bytes) -> str:
        """A header's value by its lower-case name, or "" if it is absent."""
        return self.headers.get(name, b"").decode("latin-1")

    def query(self) -> list[tuple[str, str]]:
        text: bytes = self.scope["query_string"]
        return parse_qsl(text.decode(errors="replace"), keep_blank_values=True) if text else []

    def link(self, path: str) -> str:
        return f"{self.scope.get('root_path', '')}{path}"

    async def body(self) -> bytes:
        """The whole body, inflated. It counts against the memory for bodies until `release`."""
        declared = int(self.headers.get(b"content-length", 0))
        if declared > SMALL_BODY:
            self._admit(declared)  # Before the first read, which tells a waiting client to go ahead.
        message = await self._receive()
        if message.get("more_body") or message["type"] != "http.request":
            body = await self._gather(message, declared)
        else:
            body = message.get("body", b"")
            self._hold(len(body))
        if b"content-encoding" in self.headers:
            return await self._decode(body)
        return body

    def release(self) -> None:
        self.service.body_bytes -= self._held
        self._held = 0

    async def _gather(self, message: Message, declared: int) -> bytes:
        buffer = io.BytesIO(bytes(declared))  # It hands over its bytes without a copy.
        paged_in = _PIECE
        try:
            while message["type"] == "http.request":
                self._hold(buffer.tell() + len(message["body"]))
                if paged_in < min(declared, buffer.tell() + len(message["body"])):
                    await asyncio.to_thread(_page_in, buffer, paged_in)
                    paged_in += _PIECE
                buffer.write(message["body"])
                if not message.get("more_body"):
                    return buffer.getvalue()
                async with asyncio.timeout(STALL_SECONDS):
                    message = await self._receive()
        except TimeoutError:
            pass
        raise UnreadableBody("The upload stopped before the body was complete. Send it again.")

    async def _decode(self, body: bytes) -> bytes:
        encoding = self.header(b"content-encoding").lower()
        if encoding in ("", "identity"):
            return body
        if encoding not in ("gzip", "x-gzip"):
            raise UnsupportedMediaType(f"Content-Encoding {quote(encoding)} is not supported. Use gzip.")
        buffer = io.BytesIO()
        try:
            with gzip.GzipFile(fileobj=io.BytesIO(body)) as source:
                while piece := await asyncio.to_thread(source.read, _PIECE):
                    self._hold(buffer.tell() + len(piece))
                    buffer.write(piece)
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise UnreadableBody(
                "The body is labelled Content-Encoding: gzip, but it is not gzip or is cut short. "
                "With curl, send the file with --data-binary."
            ) from None
        return buffer.getvalue()

    def _hold(self, size: int) -> None:
        self._admit(size)
        self.service.body_bytes += size - self._held
        self._held = size

    def _admit(self, size: int) -> None:
        if size > self.max_body:
            raise TooLarge(
                f"The body is over the limit of {self.max_body:,} bytes, counted after inflating. "
                + self._advice()
            )
        if size > SMALL_BODY:
            service = self.service
            others = service.body_bytes - self._held + service.jobs.held_bytes
            if others + size > service.settings.memory_for_bodies:
                raise QueueFull("Other requests' bodies fill the service's memory now. Try again shortly.")

    def _advice(self) -> str:
        settings = self.service.settings
        limits = {
            settings.predict_key_max_body_bytes: "BOOSTD_PREDICT_KEY_MAX_BODY_BYTES",
            settings.largest_body: "the service's memory",
            settings.max_body_bytes: "BOOSTD_MAX_BODY_BYTES",
        }
        return f"Send less, or raise {limits[self.max_body]}." if self.max_body in limits else "Send less."


def _page_in(buffer: io.BytesIO, start: int) -> None:
    """Touch the next pages without the GIL. Getting them from the system is most of an upload's cost."""
    with buffer.getbuffer() as view:
        np.frombuffer(view, np.uint8)[start : start + _PIECE : 4096] = 0


async def _current(request: Request) -> Call:
    call: Call = request.scope[SCOPE_KEY]
    return call


Current = Annotated[Call, Depends(_current)]
