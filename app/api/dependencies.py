"""What routes ask FastAPI for: the service, a key, a checked query, and their path and header parameters."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Header, Path, Request, Security
from fastapi.dependencies.utils import get_flat_params
from fastapi.params import Query
from fastapi.routing import RouteContext
from fastapi.security import HTTPBearer

from ..errors import InvalidRequest, Unexpected, quote
from ..jobs.service import Service
from ..modeling.reading import unknown_option
from ..modeling.requests import is_list, spellings
from ..registry.catalog import ID_PATTERN, Condition
from .access import Access, Role
from .metrics import Metrics


@dataclass(frozen=True)
class QueryNames:
    """What one route takes in its query."""

    spellings: dict[str, str]  # Each leads to the option's own name.
    lists: set[str]
    ignored: set[str]


@dataclass(frozen=True)
class Resources:
    """What the lifespan opened. It is kept as `app.state.boostd`."""

    service: Service
    access: Access
    metrics: Metrics
    query_names: dict[int, QueryNames]  # By the `id` of the route.


def resources(request: Request) -> Resources:
    try:
        found: Resources = request.scope["app"].state["boostd"]
    except KeyError:
        raise Unexpected(
            "boostd has not started. An application that mounts it must run its lifespan."
        ) from None
    return found


async def get_service(request: Request) -> Service:
    return resources(request).service


_bearer = Security(HTTPBearer(scheme_name="key", auto_error=False))  # A service on loopback may have no key.


async def require_api_key(request: Request, _: Annotated[object, _bearer]) -> None:
    resources(request).access.authorize(request.scope, Role.ADMIN)


async def require_predict_key(request: Request, _: Annotated[object, _bearer]) -> None:
    """The API key will do as well."""
    resources(request).access.authorize(request.scope, Role.PREDICTOR)


async def allow_anyone(request: Request) -> None:
    """A service without a key still answers only its own machine."""
    resources(request).access.authorize(request.scope, Role.ANYONE)


def query_names(routes: Sequence[RouteContext]) -> dict[int, QueryNames]:
    """The names that each route declares, with those of any dependency that a user has added."""
    found = {}
    for route in routes:
        fields = [field for field in get_flat_params(route.dependant) if _is_in_query(field.field_info)]
        models = [field.field_info.annotation for field in route.dependant.query_params]
        found[id(route.original_route)] = QueryNames(
            {each: field.name for field in fields for each in spellings(field.name, field.field_info)},
            {field.name for field in fields if is_list(field.field_info.annotation)},
            {name for model in models for name in getattr(model, "ignored", ())},
        )
    return found


def _is_in_query(field: object) -> bool:
    return isinstance(field, Query) or not hasattr(field, "in_")  # The fields of a model have no place.


async def check_query(request: Request) -> None:
    """FastAPI would pass over an unknown name, but `DELETE /models/a?version=2` must not delete all of a."""
    names = resources(request).query_names[id(request.scope["route"])]
    given: dict[str, tuple[str, str | None]] = {}
    for spelling, value in request.query_params.multi_items():
        if name := names.spellings.get(spelling):
            entry = spelling, None if name in names.lists else value
            if given.setdefault(name, entry) != entry:
                raise InvalidRequest(f"The query gives {quote(name)} twice. Give it once.")
        elif spelling not in names.ignored:
            raise unknown_option(spelling, names.spellings.values())


API_KEY = [Security(require_api_key), Depends(check_query)]
PREDICT_KEY = [Security(require_predict_key), Depends(check_query)]
NO_KEY = [Depends(allow_anyone)]


def header_lines(description: str) -> Any:
    """A header that holds a list, which may come on one line or on several."""
    return Header(description=description, json_schema_extra={"anyOf": [{"type": "string"}]})


def entity_tags(lines: list[str] | None) -> tuple[str, ...]:
    # A proxy that compresses marks a tag as weak, and a shell drops its quotes. It is still ours.
    return tuple(tag.strip().removeprefix("W/").strip('"') for line in lines or () for tag in line.split(","))


IfMatch = Annotated[list[str] | None, header_lines("Go ahead only if the model's ETag is one of these.")]
IfNoneMatch = Annotated[
    list[str] | None,
    header_lines("With `*`, a change goes ahead only if there is no such model. A read answers 304."),
]


async def get_condition(if_match: IfMatch = None, if_none_match: IfNoneMatch = None) -> Condition:
    return Condition(entity_tags(if_match) or None, entity_tags(if_none_match))


ServiceDep = Annotated[Service, Depends(get_service)]
ConditionDep = Annotated[Condition, Depends(get_condition)]
# The pattern is only documented: an id that cannot exist gets the same 404 as any other that does not.
ModelId = Annotated[
    str, Path(json_schema_extra={"pattern": ID_PATTERN}, openapi_examples={"demo": {"value": "demo"}})
]
