"""The fast path for `predict`, `predict_proba` and `infer`.

FastAPI takes longer to find a route and solve its dependencies than boostd takes to predict one row. So for
these routes the fast path checks the key and the query, and calls the route's function itself. It lies under
all middleware and exception handlers, and leaves a request to FastAPI whenever the route has been given
another dependency or any dependency is overridden.
"""

from functools import lru_cache
from typing import Any

from fastapi import FastAPI, Request
from fastapi.dependencies.utils import request_params_to_args
from fastapi.routing import RouteContext, iter_route_contexts
from starlette.datastructures import QueryParams
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from .access import Role
from .dependencies import PREDICT_KEY, check_query, resources
from .routes.inference_protocol import infer
from .routes.predicting import predict, predict_proba

_ENDPOINTS = (predict, predict_proba, infer)
_ENDINGS = ("/predict", "/predict_proba", "/infer")
_OWN_DEPENDENCIES = [each.dependency for each in PREDICT_KEY]
_LONGEST_URL = 512  # Paths and queries are cached, so longer ones are left to FastAPI.


class FreshRequest(Request):
    """A request that no dependency has read, and whose body is read once."""

    async def body(self) -> bytes:
        """Starlette's own goes through a generator, which takes a twentieth of a one-row prediction."""
        body = b""
        while (message := await self.receive())["type"] == "http.request":
            body += bytes(message.get("body", b""))
            if not message.get("more_body"):
                return body
        raise ClientDisconnect


class FastRoute:
    def __init__(self, route: RouteContext) -> None:
        self.route, self.dependant = route.original_route, route.dependant
        self.parse_query = lru_cache(256)(self._parse_query)

    def _parse_query(self, query: bytes) -> dict[str, Any] | None:
        """The arguments that FastAPI would make of the query, or None if it would refuse it."""
        arguments, errors = request_params_to_args(self.dependant.query_params, QueryParams(query))
        return None if errors else arguments


class FastPath:
    def __init__(self, router: ASGIApp) -> None:
        self._router = router
        self._routes: list[RouteContext] = []
        self._fast: dict[int, FastRoute] = {}
        self._match = lru_cache(2**12)(self._search)

    def prepare(self, app: FastAPI) -> None:
        """Read the application's routes. Call it at the start, when users have made their changes."""
        self._routes = list(iter_route_contexts(app.routes))
        self._fast = {id(route): FastRoute(route) for route in self._routes if route.endpoint in _ENDPOINTS}
        self._match.cache_clear()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not (found := self._find(scope)):
            return await self._router(scope, receive, send)
        route, path_params, arguments = found
        scope["route"], scope["path_params"] = route.route, path_params.copy()
        request = FreshRequest(scope, receive)
        resources(request).access.authorize(scope, Role.PREDICTOR)
        if scope["query_string"]:
            await check_query(request)
        response = await route.dependant.call(request, path_params["id"], **arguments)
        return await response(scope, receive, send)  # type: ignore[no-any-return]

    def _find(self, scope: Scope) -> tuple[FastRoute, dict[str, str], dict[str, Any]] | None:
        """The route, its path's parameters and its query's arguments, unless FastAPI should answer."""
        if scope.get("method") != "POST" or not scope["path"].endswith(_ENDINGS):
            return None
        path, query = scope["path"].removeprefix(scope.get("root_path", "")), scope["query_string"]
        if len(path) + len(query) > _LONGEST_URL or not (match := self._match(path)):
            return None
        route, path_params = match
        if (
            scope["app"].dependency_overrides
            or [each.call for each in route.dependant.dependencies] != _OWN_DEPENDENCIES
            or "fastapi.telemetry" in scope  # OpenTelemetry's spans come from FastAPI's own routing.
            or (arguments := route.parse_query(query)) is None
        ):
            return None
        return route, path_params, arguments

    def _search(self, path: str) -> tuple[FastRoute, dict[str, str]] | None:
        """As in FastAPI, the first route that matches has the request, and it may be a user's own."""
        for route in self._routes:
            pattern = getattr(route, "path_regex", None)
            if pattern is None:  # A kind of route that may match anything.
                return None
            if (match := pattern.match(path)) and "POST" in (route.methods or ["POST"]):
                return (self._fast[id(route)], match.groupdict()) if id(route) in self._fast else None
        return None
