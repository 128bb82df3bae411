"""What happens around every request: its id, the pace of its answer, its metrics and its line in the log.

This is one layer of plain ASGI, because each further layer would add a twentieth to a one-row prediction.
"""

import asyncio
import itertools
import re
import secrets
import sys
from collections.abc import Awaitable
from contextlib import suppress
from time import perf_counter

from fastapi import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .. import logs
from ..errors import Unexpected
from ..settings import PROGRESS_BYTES
from .bodies import SMALL_BODY, share_of
from .dependencies import resources
from .metrics import Metrics
from .responses import REQUEST_ID, handle_error

LINGER_SECONDS = 30

_VALID_ID = re.compile(rb"[\w.:=+/-]{1,128}")
_LONGEST_LOGGED_PATH = 256
_NO_SNIFFING = (b"x-content-type-options", b"nosniff")
_NOT_LOGGED = ("/health/live", "/health/ready", "/metrics")


class RequestMiddleware:
    def __init__(self, app: ASGIApp, metrics: Metrics, access_log: bool) -> None:
        self._app, self._metrics, self._access_log = app, metrics, access_log
        self._ids = map(f"{secrets.token_hex(6)}-{{:x}}".format, itertools.count(1))
        self._lines: list[str] = []

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        start, status, headers = perf_counter(), 0, dict(scope["headers"])
        given = headers.get(b"x-request-id")
        request_id = scope[REQUEST_ID] = (
            given.decode() if given and _VALID_ID.fullmatch(given) else next(self._ids)
        )
        if b"close" in headers.get(b"connection", b"").lower() or scope["http_version"] == "1.0":
            receive, send = _lingering(receive, send)

        def send_with_id(message: Message) -> Awaitable[None]:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                added = (b"x-request-id", request_id.encode()), _NO_SNIFFING
                message["headers"] = [*message.get("headers", ()), *added]
            elif len(message.get("body", b"")) > SMALL_BODY:
                return _send_in_pieces(scope, send, message)
            return send(message)

        try:
            await self._app(scope, receive, send_with_id)
        except Exception:
            logs.log.exception("A request met an unexpected fault", extra=logs.fields(request_id=request_id))
            # Starlette's answer would lack the id and CORS headers, so it answers only for a user's handler.
            if status or scope["app"].exception_handlers.keys() & {500, Exception}:
                raise
            await (await handle_error(Request(scope), Unexpected()))(scope, receive, send_with_id)
        finally:
            seconds, status = perf_counter() - start, status or 500
            route = getattr(scope.get("route"), "path_format", "") if status != 405 else ""
            self._metrics.observe(scope["method"] if route else "", route, status, seconds)
            if self._access_log and not (status == 200 and route in _NOT_LOGGED):
                self._log(scope, status, seconds)

    def _log(self, scope: Scope, status: int, seconds: float) -> None:
        """Queue a line, to be written with its neighbours. The query is left out: it may hold anything."""
        if not self._lines:
            asyncio.get_running_loop().call_later(0.02, self._flush)
        about = {
            "method": scope["method"],
            "path": scope["path"][:_LONGEST_LOGGED_PATH],
            "status": status,
            "ms": round(seconds * 1000, 2),
            "client": (scope.get("client") or ("",))[0],
            "request_id": scope[REQUEST_ID],
        }
        self._lines.append(logs.line("info", "Request", about) + "\n")

    def _flush(self) -> None:
        with suppress(OSError):  # Such as a log on a full disk.
            sys.stderr.write("".join(self._lines))
        self._lines.clear()


async def _send_in_pieces(scope: Scope, send: Send, message: Message) -> None:
    """A large answer counts against its key's share until the client has taken it, or has stalled.

    Given all at once, the server would keep it in a buffer of its own, beyond any limit.
    """
    service, body, more = resources(Request(scope)).service, message["body"], message.get("more_body", False)
    # Twice, as when the work was admitted, so that unread answers fill no more than half of a share.
    with service.budget.holding(share_of(scope, service), 2 * len(body)), suppress(TimeoutError):
        for start in range(0, len(body), PROGRESS_BYTES):
            end = start + PROGRESS_BYTES
            # `boostd serve` drops the connection sooner. This is for other servers.
            async with asyncio.timeout(1.5 * service.settings.client_timeout_seconds):
                await send({**message, "body": body[start:end], "more_body": more or end < len(body)})
            await asyncio.sleep(0)


def _lingering(receive: Receive, send: Send) -> tuple[Receive, Send]:
    """After sending a refusal, read and drop the rest of the upload before the connection closes.

    Closing with data unread resets the connection, and a client that is still sending never sees the answer.
    """
    unread, refused = True, False

    async def receive_and_note() -> Message:
        nonlocal unread
        message = await receive()
        unread = message.get("more_body", False)
        return message

    async def send_and_linger(message: Message) -> None:
        nonlocal refused
        if message["type"] == "http.response.start":
            refused = message["status"] >= 400
        elif refused and unread and not message.get("more_body"):
            await send({**message, "more_body": True})
            with suppress(TimeoutError):
                async with asyncio.timeout(LINGER_SECONDS):
                    while unread:
                        await receive_and_note()
            message = {"type": "http.response.body"}
        await send(message)

    return receive_and_note, send_and_linger
