"""Reading a request's body within the limits on its size and on the memory of all bodies together."""

import asyncio
import gzip
import io
import zlib
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any, Self

import numpy as np
from fastapi import Request
from starlette.requests import ClientDisconnect
from starlette.types import Scope

from ..errors import Cancelled, QueueFull, TooLarge, UnreadableBody, UnsupportedMediaType, quote
from ..jobs.budget import Share
from ..jobs.service import Service
from ..settings import PROGRESS_BYTES
from ..tables.payload import Payload, is_columnar
from ..tables.spool import Spool

SMALL_BODY = 2**16  # Up to here, a body is taken even while large ones fill the memory.
PUBLIC = "boostd.public"  # This key is in the ASGI scope of a request that lacks the API key.

_PIECE = 2**22
_SPOOLED = 2**20  # Bytes. A smaller body is as quick to copy.
_STOPPED = "The upload stopped, or was too slow, before the body was complete. Send it again."


def header(request: Request, name: bytes) -> str:
    """All the lines of a header, joined. `request.headers` takes several times as long."""
    return b",".join([value for key, value in request.scope["headers"] if key == name]).decode("latin-1")


def share_of(scope: Scope, service: Service) -> Share:
    return service.budget.public if PUBLIC in scope else service.budget.api


class Body:
    """A context manager. What it reads counts against its key's memory for bodies until it exits."""

    def __init__(self, request: Request, service: Service) -> None:
        scope = request.scope
        self._request, self.service, self.share, self.size = request, service, share_of(scope, service), 0
        self._headers: dict[bytes, bytes] = dict(scope["headers"])
        self.limit = self.share.largest_body

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.share.body_bytes -= self.size

    @property
    def content_type(self) -> str:
        return self._headers.get(b"content-type", b"").decode("latin-1")

    async def payload(self, options: Mapping[str, Any]) -> Payload:
        """The body of a job. A large Parquet or Arrow file is spooled, so that its worker needs no copy."""
        declared = int(self._headers.get(b"content-length", 0))
        is_small = 0 < declared <= _SPOOLED
        if is_small or b"content-encoding" in self._headers or not is_columnar(self.content_type):
            return Payload(await self.read(), self.content_type, options)
        self._admit(declared)
        try:
            spool = Spool()
            async with self._uploading() as pieces:
                async for piece in pieces:
                    spool.write(piece)
        except OSError:
            raise QueueFull("The service has no room for this body now. Try again shortly.") from None
        return Payload(b"", self.content_type, options, spool=spool)

    async def read(self) -> bytes:
        """The whole body, inflated."""
        declared = int(self._headers.get(b"content-length", 0))
        if declared > SMALL_BODY:
            self._admit(declared)  # Before the first read, which tells a waiting client to go ahead.
        if 0 < declared <= SMALL_BODY:  # The usual request. The connection's own time-out will do.
            try:
                body = await self._request.body()
            except ClientDisconnect:
                raise UnreadableBody(_STOPPED) from None
            self._hold(len(body))
        else:
            body = await self._gather(declared)
        if b"content-encoding" in self._headers:
            return await self._decode(body)
        return body

    @asynccontextmanager
    async def while_connected(self) -> AsyncIterator[None]:
        """Cancel what is inside if the client leaves. The body must have been read."""

        async def watch() -> None:
            if (await self._request.receive())["type"] == "http.disconnect":
                left.reschedule(0)

        try:
            async with asyncio.timeout(None) as left:
                watcher = asyncio.create_task(watch())
                try:
                    yield
                finally:
                    watcher.cancel()
        except TimeoutError:
            if not left.expired():
                raise
            raise Cancelled("The client left before its answer was ready.") from None

    @asynccontextmanager
    async def _uploading(self) -> AsyncIterator[AsyncIterator[bytes]]:
        """The body's pieces as they come, for as long as they keep coming and fit the limits."""
        seconds, clock = self.service.settings.client_timeout_seconds, asyncio.get_running_loop().time

        async def pieces() -> AsyncIterator[bytes]:
            due = PROGRESS_BYTES
            async for piece in self._request.stream():  # It also gives what a user's dependency has read.
                self._hold(self.size + len(piece))
                if self.size >= due:
                    due = self.size + PROGRESS_BYTES
                    stall.reschedule(clock() + seconds)
                yield piece

        try:
            async with asyncio.timeout(seconds) as stall:
                yield pieces()
        except (TimeoutError, ClientDisconnect):
            raise UnreadableBody(_STOPPED) from None

    async def _gather(self, declared: int) -> bytes:
        # A batch of rows is quickest joined at the end. A long upload goes into a buffer that hands over its
        # bytes without a copy.
        pieces, buffer = [], None if 0 < declared <= _PIECE else io.BytesIO(bytes(declared))
        paged_in = _PIECE
        async with self._uploading() as arriving:
            async for piece in arriving:
                if buffer is None:
                    pieces.append(piece)
                    continue
                if paged_in < min(declared, self.size):
                    await asyncio.to_thread(_page_in, buffer, paged_in)
                    paged_in += _PIECE
                buffer.write(piece)
        if buffer is None:
            return b"".join(filter(None, pieces))  # A lone piece is not copied.
        buffer.truncate()
        return buffer.getvalue()

    async def _decode(self, body: bytes) -> bytes:
        codings = header(self._request, b"content-encoding").lower().replace(",", " ").split()
        encoding = ", ".join(each for each in codings if each != "identity")
        if not encoding:
            return body
        if encoding not in ("gzip", "x-gzip"):
            raise UnsupportedMediaType(f"Content-Encoding {quote(encoding)} is not supported. Use gzip.")
        buffer = io.BytesIO()
        try:
            with gzip.GzipFile(fileobj=io.BytesIO(body)) as source:
                while piece := await asyncio.to_thread(source.read, min(_PIECE, self.limit + 1)):
                    self._hold(buffer.tell() + len(piece))
                    buffer.write(piece)
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise UnreadableBody(
                "The upload is labelled as gzip, but it is not gzip or is cut short.",
                "Check its Content-Encoding. With curl, send the file with --data-binary.",
            ) from None
        return buffer.getvalue()

    def _hold(self, size: int) -> None:
        self._admit(size)
        self.share.body_bytes += size - self.size
        self.size = size

    def _admit(self, size: int) -> None:
        if size > self.limit:
            raise TooLarge(
                f"The upload is over the limit of {self.limit:,} bytes, counted after inflating. "
                + self._advice()
            )
        if size > SMALL_BODY and not self.service.budget.has_room_for_body(self.share, size - self.size):
            raise QueueFull("Other requests' bodies fill the service's memory now. Try again shortly.")

    def _advice(self) -> str:
        settings = self.service.settings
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
