"""Reading a request's body within the limits on its size and on the memory of all bodies together."""

import asyncio
import gzip
import io
import zlib
from typing import Self

import numpy as np
from fastapi import Request
from starlette.requests import ClientDisconnect

from ..errors import QueueFull, TooLarge, UnreadableBody, UnsupportedMediaType, quote
from ..jobs.service import Service

STALL_SECONDS = 60  # An upload that sends nothing for this long is dropped.
SMALL_BODY = 2**16  # Up to here, a body is taken even while large ones fill the memory.
BODY_LIMIT = "boostd.body_limit"  # The key in the ASGI scope of a lower limit for this one request.

_PIECE = 2**22


class Body:
    """A context manager. What it reads counts against the memory for bodies until it exits."""

    def __init__(self, request: Request, service: Service) -> None:
        self._request, self._service, self._held = request, service, 0
        self._headers: dict[bytes, bytes] = dict(request.scope["headers"])
        self.limit: int = request.scope.get(BODY_LIMIT) or service.settings.largest_body

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._service.body_bytes -= self._held

    @property
    def content_type(self) -> str:
        return self._headers.get(b"content-type", b"").decode("latin-1")

    async def read(self) -> bytes:
        """The whole body, inflated."""
        declared = int(self._headers.get(b"content-length", 0))
        if declared > SMALL_BODY:
            self._admit(declared)  # Before the first read, which tells a waiting client to go ahead.
        try:
            body = await self._gather(declared)
        except (TimeoutError, ClientDisconnect):
            raise UnreadableBody("The upload stopped before the body was complete. Send it again.") from None
        if b"content-encoding" in self._headers:
            return await self._decode(body)
        return body

    async def _gather(self, declared: int) -> bytes:
        pieces = self._request.stream()  # It also gives a body that a user's dependency has read already.
        piece = await anext(pieces)
        if len(piece) == declared:  # The usual small request, which needs neither a buffer nor a timer.
            self._hold(declared)
            async for rest in pieces:
                piece += rest
                self._hold(len(piece))
            return piece
        buffer = io.BytesIO(bytes(declared))  # It hands over its bytes without a copy.
        paged_in = _PIECE
        while piece:
            self._hold(buffer.tell() + len(piece))
            if paged_in < min(declared, buffer.tell() + len(piece)):
                await asyncio.to_thread(_page_in, buffer, paged_in)
                paged_in += _PIECE
            buffer.write(piece)
            async with asyncio.timeout(STALL_SECONDS):
                piece = await anext(pieces, b"")
        buffer.truncate()  # A user's middleware may have changed the body, and not its declared length.
        return buffer.getvalue()

    async def _decode(self, body: bytes) -> bytes:
        encoding = self._headers[b"content-encoding"].decode("latin-1").lower()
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
        self._service.body_bytes += size - self._held
        self._held = size

    def _admit(self, size: int) -> None:
        if size > self.limit:
            raise TooLarge(
                f"The body is over the limit of {self.limit:,} bytes, counted after inflating. "
                + self._advice()
            )
        if size > SMALL_BODY:
            service = self._service
            others = service.body_bytes - self._held + service.jobs.held_bytes
            if others + size > service.settings.memory_for_bodies:
                raise QueueFull("Other requests' bodies fill the service's memory now. Try again shortly.")

    def _advice(self) -> str:
        settings = self._service.settings
        limits = {
            settings.predict_key_max_body_bytes: "BOOSTD_PREDICT_KEY_MAX_BODY_BYTES",
            settings.largest_body: "the service's memory",
            settings.max_body_bytes: "BOOSTD_MAX_BODY_BYTES",
        }
        return f"Send less, or raise {limits[self.limit]}." if self.limit in limits else "Send less."


def _page_in(buffer: io.BytesIO, start: int) -> None:
    """Touch the next pages without the GIL. Getting them from the system is most of an upload's cost."""
    with buffer.getbuffer() as view:
        np.frombuffer(view, np.uint8)[start : start + _PIECE : 4096] = 0
