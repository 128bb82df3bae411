"""What a request says in its query and headers."""

from typing import Annotated, TypeVar

from fastapi import Path
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ..errors import InvalidRequest, quote
from ..interop.formats import ExportFormat, ImportFormat
from ..jobs.records import Kind, Status
from ..registry.catalog import ID_PATTERN, Condition
from .call import Call
from .replies import invalid_request

Number = Annotated[int, Field(ge=1, lt=2**31)]
PathNumber = Annotated[int, Path(ge=1, lt=2**31, examples=[1])]


class Options(BaseModel):
    """A route's query. Unknown names are refused: `DELETE /models/a?version=2` must not delete all of a."""

    model_config = ConfigDict(extra="forbid", frozen=True)


class Pinned(Options):
    version: Number | None = Field(None, description="A version to use in place of the one that serves.")


class Deciding(Pinned):
    threshold: float | None = Field(
        None, ge=0, le=1, description="For two classes: the probability from which the larger label is given."
    )


class Scoring(Pinned):
    staged: bool = Field(False, description="Also score the model as it stood after each round.")


class Exporting(Pinned):
    format: ExportFormat = "native"


class Storing(Options):
    activate: bool = Field(True, description="With `false`, the new version is stored but does not serve.")


class Importing(Storing):
    format: ImportFormat = "native"
    id: str | None = Field(None, pattern=ID_PATTERN, description="Store it as a new version of this id.")


class Paged(Options):
    limit: int = Field(100, ge=1, le=1000)
    offset: int = Field(0, ge=0, lt=2**31)


class JobFilter(Paged):
    limit: int = Field(20, ge=1, le=100)
    status: Status | None = None
    model: str | None = Field(None, pattern=ID_PATTERN)
    kind: Kind | None = None


T = TypeVar("T", bound=Options)


def split_query(call: Call, kind: type[T]) -> tuple[T, list[tuple[str, str]]]:
    """The route's own options, and the rest of the query, which describes the table in the body."""
    own: dict[str, str] = {}
    rest = []
    for name, value in call.query():
        if name not in kind.model_fields:
            rest.append((name, value))
        elif own.setdefault(name, value) != value:
            raise InvalidRequest(f"The query gives {quote(name)} twice. Give it once.")
    try:
        return kind.model_validate(own), rest
    except ValidationError as error:
        raise invalid_request(error.errors()) from None


def read_query(call: Call, kind: type[T]) -> T:
    options, rest = split_query(call, kind)
    if rest:
        known = ", ".join(kind.model_fields) or "none"
        raise InvalidRequest(f"{quote(rest[0][0])} is not an option of this route, which takes {known}.")
    return options


def read_condition(call: Call) -> Condition:
    def tags(name: bytes) -> tuple[str, ...]:
        # A proxy that compresses marks a tag as weak, and a shell drops its quotes. It is still ours.
        return tuple(tag.strip().removeprefix("W/").strip('"') for tag in call.header(name).split(","))

    return Condition(tags(b"if-match") if b"if-match" in call.headers else None, tags(b"if-none-match"))
