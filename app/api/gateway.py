"""What happens around every request: its id, access, CORS, faults, metrics and the log.

It is one layer of plain ASGI, because a one-row prediction takes less time than a stack of middleware.
"""

import asyncio
import itertools
import re
import secrets
import sys
from contextlib import suppress
from time import perf_counter

from fastapi import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .. import logs
from ..errors import BoostdError, Forbidden, MethodNotAllowed, NotFound, Unexpected, quote
from ..jobs.service import Service
from .access import Guard
from .call import SCOPE_KEY, Call
from .metrics import Metrics
from .replies import problem
from .routing import Match, Role, Routes

Headers = list[tuple[bytes, bytes]]

_REQUEST_ID = re.compile(rb"[\w.:=+/-]{1,128}")
_LONGEST_CACHED_PATH = 256
_PREFLIGHT = {
    "Access-Control-Allow-Headers": "Authorization, *",
    "Access-Control-Allow-Methods": "GET, POST, PUT, DELETE",
    "Access-Control-Allow-Private-Network": "true",
    "Access-Control-Max-Age": "7200",
}


class Gateway:
    def __init__(self, inner: ASGIApp, routes: Routes, service: Service, guard: Guard) -> None:
        self._inner, self._routes, self._service, self._guard = inner, routes, service, guard
        self.metrics = Metrics(service)
        self._origins = {origin.encode() for origin in service.settings.cors_origins}
        self._ids = map(f"{secrets.token_hex(6)}-{{:x}}".format, itertools.count(1))
        self._lines: list[str] | None = [] if service.settings.access_log else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = perf_counter()
        method, path = scope["method"], scope["path"].removeprefix(scope.get("root_path", ""))
        find = self._routes.match if len(path) < _LONGEST_CACHED_PATH else self._routes.search
        match = find(method, path)
        route = match.route

        call = Call(scope, receive)
        call.service, call.params = self._service, match.params
        given = call.headers.get(b"x-request-id")
        call.id = given.decode() if given and _REQUEST_ID.fullmatch(given) else next(self._ids)
        added = [(b"x-request-id", call.id.encode())]
        if self._origins:
            added += self._cors_headers(call)

        status = 500
        try:
            try:
                if route is None:
                    response = self._unrouted(call, match)
                else:
                    self._guard.admit(call, route.role)
                    if route.direct is None:
                        status = await self._delegate(call, receive, send, added)
                        return
                    response = await route.direct(call)
            except BoostdError as error:
                response = problem(call, error.with_traceback(None))  # Its frames hold on to the body.
            except Exception:
                logs.log.exception("A request met an unexpected fault", extra=logs.fields(request_id=call.id))
                response = problem(call, Unexpected())
            status = response.status_code
            added += response.raw_headers
            await send({"type": "http.response.start", "status": status, "headers": added})
            await send({"type": "http.response.body", "body": response.body})
        finally:
            call.release()
            seconds = perf_counter() - start
            self.metrics.observe(method if route else "", route.template if route else "", status, seconds)
            if self._lines is not None and not (status == 200 and path.startswith(("/health/", "/metrics"))):
                self._log(self._lines, call, status, seconds)

    async def _delegate(self, call: Call, receive: Receive, send: Send, added: Headers) -> int:
        """Let FastAPI answer, and return the status that it gave."""
        status = 0

        async def relay(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*added, (b"x-content-type-options", b"nosniff"), *message["headers"]]
            await send(message)

        call.scope[SCOPE_KEY] = call
        try:
            await self._inner(call.scope, receive, relay)
        except Exception:
            if not status:
                raise
            logs.log.exception("A request met an unexpected fault", extra=logs.fields(request_id=call.id))
        finally:
            del call.scope[SCOPE_KEY]
        return status

    def _unrouted(self, call: Call, match: Match) -> Response:
        method, path = call.scope["method"], quote(call.scope["path"])
        if method == "OPTIONS" and b"access-control-request-method" in call.headers:
            return self._preflight(call)
        self._guard.admit(call, Role.PREDICTOR)
        if not match.other_methods:
            raise NotFound(f"There is no route {path}. /docs lists the routes.")
        response = problem(call, MethodNotAllowed(f"{path} takes {match.other_methods}, not {method}."))
        response.headers["Allow"] = match.other_methods
        return response

    def _allowed_origin(self, call: Call) -> bytes | None:
        origin = call.headers.get(b"origin")
        return b"*" if b"*" in self._origins else origin if origin in self._origins else None

    def _cors_headers(self, call: Call) -> Headers:
        headers = [(b"vary", b"Origin")]
        if origin := self._allowed_origin(call):
            headers += [(b"access-control-allow-origin", origin), (b"access-control-expose-headers", b"*")]
        return headers

    def _preflight(self, call: Call) -> Response:
        if not self._allowed_origin(call):
            raise Forbidden(f"The origin {quote(call.header(b'origin'))} is not in BOOSTD_CORS_ORIGINS.")
        return Response(None, 204, _PREFLIGHT)

    def _log(self, lines: list[str], call: Call, status: int, seconds: float) -> None:
        """Queue a line, to be written with its neighbours. The query is left out: it may hold anything."""
        scope = call.scope
        if not lines:
            asyncio.get_running_loop().call_later(0.02, _flush, lines)
        about = {
            "method": scope["method"],
            "path": scope["path"][:_LONGEST_CACHED_PATH],
            "status": status,
            "ms": round(seconds * 1000, 2),
            "client": (scope.get("client") or ("",))[0],
            "request_id": call.id,
        }
        lines.append(logs.line("info", "Request", about) + "\n")


def _flush(lines: list[str]) -> None:
    with suppress(OSError):  # Such as a log on a full disk.
        sys.stderr.write("".join(lines))
    lines.clear()
