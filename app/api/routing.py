"""What the gateway knows of each route: who may use it, and whether to call it directly."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from fastapi import Response
from fastapi.routing import iter_route_contexts
from starlette.routing import BaseRoute, compile_path

from .call import Call

F = TypeVar("F", bound=Callable[..., Any])
Direct = Callable[[Call], Awaitable[Response]]


class Role(IntEnum):
    ANYONE = 0
    PREDICTOR = 1  # Holds the predict key. A route's `{id}` must be one of that key's models.
    ADMIN = 2


_roles: dict[object, Role] = {}
_direct: set[object] = set()


def allow(role: Role) -> Callable[[F], F]:
    """Open an endpoint, or a mounted application, to a lesser role. Unmarked ones need the API key."""

    def mark(endpoint: F) -> F:
        _roles[endpoint] = role
        return endpoint

    return mark


def direct(endpoint: Direct) -> Direct:
    """Have the gateway call an endpoint itself, which saves FastAPI's 40 µs or so a request.

    The endpoint takes only the `Call`, and returns a plain `Response`. Its route's dependencies do not
    run; they only describe its parameters in OpenAPI.
    """
    _direct.add(endpoint)
    return endpoint


@dataclass(frozen=True)
class Route:
    template: str
    pattern: re.Pattern[str]
    methods: frozenset[str] | None  # None for a mount, which takes any.
    role: Role
    direct: Direct | None


class Match(NamedTuple):
    route: Route | None
    params: dict[str, str]
    other_methods: str = ""  # Those that the path does take, when it does not take the one asked for.


class Routes:
    def __init__(self, routes: Sequence[BaseRoute]) -> None:
        self.all = []
        for found in iter_route_contexts(routes):
            target: Any = found.endpoint or found.app
            template = found.path or ""
            pattern = compile_path(template if found.endpoint else template + "/{path:path}")[0]
            methods = frozenset(found.methods) if found.methods else None
            role = _roles.get(target, Role.ADMIN)
            self.all.append(Route(template, pattern, methods, role, target if target in _direct else None))
        self.match = lru_cache(2**14)(self.search)

    def search(self, method: str, path: str) -> Match:
        method = "GET" if method == "HEAD" else method
        others: set[str] = set()
        for route in self.all:
            if found := route.pattern.fullmatch(path):
                if route.methods is None or method in route.methods:
                    return Match(route, found.groupdict())
                others |= route.methods
        return Match(None, {}, ", ".join(sorted(others)))
