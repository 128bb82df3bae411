"""Models and their versions in the database. Each function runs inside its caller's transaction."""

import re
import secrets
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from typing import Any, NamedTuple

import orjson
from sqlalchemy import ColumnElement, Connection, Row, bindparam, delete, func, insert, select, update

from ..errors import Conflict, NotFound, PreconditionFailed, quote
from . import history
from .artifact import Artifact
from .history import Cause
from .tables import models, parts, scores, traffic, versions

ID_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$"
PART_BYTES = 2**21

_SUMMARY = ("task", "n_samples", "n_features", "n_iterations", "fit_seconds", "data", "metadata")


@dataclass(frozen=True)
class Version:
    model: str
    number: int
    key: str
    created_at: float
    active: bool
    etag: str  # The model's: it changes with any of its versions.

    def heading(self) -> dict[str, Any]:
        """The first fields of a description."""
        created_at = datetime.fromtimestamp(self.created_at, UTC)
        return {"id": self.model, "version": self.number, "created_at": created_at, "active": self.active}


@dataclass(frozen=True)
class Condition:
    """The entity tags of If-Match and If-None-Match, unquoted; "*" stands for any."""

    match: tuple[str, ...] | None = None
    none_match: tuple[str, ...] = ()

    def check(self, connection: Connection, model: str) -> None:
        if self.match is None and not self.none_match:
            return
        row = _model_row(connection, model)
        tags = {"*", row.etag} if row else set()
        self.check_match(model, tags)
        if not tags.isdisjoint(self.none_match):
            raise PreconditionFailed(f"Model {quote(model)} already exists.", "So If-None-Match failed.")

    def check_match(self, model: str, tags: set[str]) -> None:
        if self.match is not None and tags.isdisjoint(self.match):
            state = "has changed since it was read" if tags else "does not exist"
            raise PreconditionFailed(
                f"Model {quote(model)} {state}.", "So If-Match failed. Read it again first."
            )


class ModelPage(NamedTuple):
    models: list[dict[str, Any]]
    total: int
    next_cursor: int | None


def is_id(text: str) -> bool:
    return re.fullmatch(ID_PATTERN, text) is not None


def find(connection: Connection, model: str, number: int | None = None) -> Version:
    """A model's version by its number, or its current one."""
    head = _require_model(connection, model)
    wanted = head.version if number is None else number
    row = connection.execute(_VERSION, {"model": model, "number": wanted}).first()
    if row is None:
        raise NotFound(f"Model {quote(model)} has no version {number}.", "GET its /versions to list them.")
    return _version(row)


def exists(connection: Connection, model: str) -> bool:
    return _model_row(connection, model) is not None


def read_file(connection: Connection, version: Version) -> bytes:
    query = select(parts.c.data).where(parts.c.key == version.key).order_by(parts.c.position)
    return b"".join([*connection.scalars(query)])


def read_pieces(connection: Connection, version: Version) -> Iterator[bytes]:
    """The file, read only as far as it is used."""
    query = select(parts.c.data).where(parts.c.key == version.key)
    for position in count():
        if (piece := connection.scalar(query.where(parts.c.position == position))) is None:
            return
        yield piece


def serving(connection: Connection, model: str) -> Version | None:
    head = _model_row(connection, model)
    return find(connection, model) if head and head.serving else None


def is_stored(connection: Connection, version: Version) -> bool:
    return version.key in existing_keys(connection, version.model, [version.number])


def current_recipe(connection: Connection, model: str) -> bytes | None:
    recipe: bytes | None = connection.scalar(_RECIPE, {"model": model})
    return recipe


def existing_keys(connection: Connection, model: str, numbers: Collection[int]) -> set[str]:
    query = select(versions.c.key).where(versions.c.model == model, versions.c.number.in_(numbers))
    return set(connection.scalars(query)) if numbers else set()


def last_change(connection: Connection) -> int:
    return connection.scalar(_LAST_CHANGE) or 0


def list_models(
    connection: Connection, limit: int, offset: int, search: str = "", cursor: int | None = None
) -> ModelPage:
    """Short descriptions of the models whose id holds `search`, newest first.

    A cursor is a place in the order of creation, which other models do not move as they come and go.
    """
    if not is_id(f"a{search}") and not is_id(search):
        return ModelPage([], 0, None)
    found = models.c.id.icontains(search, autoescape=True)
    query = _SUMMARIES.add_columns(models.c.first_change).where(_IS_CURRENT, found)
    if cursor is not None:
        query = query.where(models.c.first_change < cursor)
    query = query.order_by(models.c.first_change.desc()).limit(limit + 1).offset(offset)
    rows = connection.execute(query).all()
    total = connection.scalar(select(func.count(models.c.version)).where(found)) or 0
    following = rows[limit - 1].first_change if len(rows) > limit else None
    return ModelPage([_summary(row) for row in rows[:limit]], total, following)


def list_versions(connection: Connection, model: str) -> list[dict[str, Any]]:
    _require_model(connection, model)
    query = _SUMMARIES.where(versions.c.model == model).order_by(versions.c.number)
    return [_summary(row) for row in connection.execute(query)]


def add_version(
    connection: Connection, model: str, artifact: Artifact, cause: Cause, *, activate: bool
) -> Version:
    head = _model_row(connection, model)
    number = head.last_version + 1 if head else 1
    key = secrets.token_hex(16)
    summary = {name: artifact.description.get(name) for name in _SUMMARY}
    metrics = (artifact.description.get("validation") or {}).items()
    summary["validation"] = {
        name: float(value) for name, value in metrics if isinstance(value, float)
    } or None
    connection.execute(
        _ADD_VERSION,
        {
            "model": model,
            "number": number,
            "key": key,
            "created_at": time.time(),
            "summary": orjson.dumps(summary | {"size_bytes": len(artifact.file)}),
            "recipe": artifact.recipe,
        },
    )
    for position, start in enumerate(range(0, len(artifact.file), PART_BYTES)):
        data = artifact.file[start : start + PART_BYTES]
        connection.execute(_ADD_PART, {"key": key, "position": position, "data": data})

    state = {"version": number, "serving": activate, "last_version": number}
    if head is None:
        change = _change_fields(connection)
        connection.execute(_DELETE_MODEL, {"model": model})
        connection.execute(_ADD_MODEL, {"id": model, "first_change": change["last_change"]} | state | change)
    elif head.serving and not activate:
        _update(connection, model, last_version=number)
    else:
        _update(connection, model, **state)
    history.add(connection, model, [number], "stored", cause)
    if activate:
        history.add(connection, model, [number], "served", cause)
    return find(connection, model, number)


def activate(connection: Connection, model: str, number: int, cause: Cause) -> Version:
    if not find(connection, model, number).active:
        history.add(connection, model, [number], "served", cause)
    _update(connection, model, version=number, serving=True)
    return find(connection, model)


def promote(connection: Connection, old: Version, new: Version) -> Version:
    """Serve `new`, provided that it takes the place of `old`, which it was compared with."""
    current = serving(connection, old.model)
    if current is None or current.key != old.key or not is_stored(connection, new):
        raise Conflict(
            f"Model {quote(old.model)} changed while versions {old.number} and {new.number} were compared, "
            "so nothing was activated. Compare again with the version that serves now."
        )
    return activate(connection, new.model, new.number, "compare")


def delete_version(connection: Connection, model: str, number: int) -> None:
    if find(connection, model, number).active:
        raise Conflict(
            f"Version {number} of model {quote(model)} is serving. "
            "Roll back to another version first, or delete the whole model."
        )
    _delete_versions(connection, model, "delete", versions.c.number == number)
    head = _require_model(connection, model)
    newest = connection.scalar(select(func.max(versions.c.number)).where(versions.c.model == model))
    _update(connection, model, version=head.version if head.serving else newest)


def prune(connection: Connection, model: str, keep: int) -> None:
    """Delete all but the newest `keep` versions and the one that serves."""
    number = versions.c.number
    newest = select(number).where(versions.c.model == model).order_by(number.desc()).limit(keep)
    oldest_kept = min(connection.scalars(newest))
    current = _require_model(connection, model).version
    _delete_versions(connection, model, "prune", number < oldest_kept, number != current)


def delete_model(connection: Connection, model: str) -> None:
    _require_model(connection, model)
    _delete_versions(connection, model, "delete")
    history.forget(connection, model)
    _update(connection, model, version=None, serving=False)


_IS_CURRENT = (versions.c.model == models.c.id) & (versions.c.number == models.c.version)
_VERSIONS = select(
    *versions.c["model", "number", "key", "created_at"], *models.c["version", "serving", "etag"]
).join_from(models, versions, versions.c.model == models.c.id)
_SUMMARIES = _VERSIONS.add_columns(versions.c.summary)

# Every fit runs these. Building a statement takes longer than running it, so they are built once.
_IS_MODEL = models.c.id == bindparam("model")
_MODEL = select(models).where(_IS_MODEL, models.c.version.is_not(None))
_VERSION = _VERSIONS.where(_IS_MODEL, versions.c.number == bindparam("number"))
_RECIPE = select(versions.c.recipe).join_from(models, versions, _IS_CURRENT).where(_IS_MODEL)
_LAST_CHANGE = select(func.max(models.c.last_change))
_ADD_MODEL, _ADD_VERSION, _ADD_PART = insert(models), insert(versions), insert(parts)
_UPDATE_MODEL, _DELETE_MODEL = update(models).where(_IS_MODEL), delete(models).where(_IS_MODEL)


def _version(row: Row[*tuple[Any, ...]]) -> Version:
    active = row.serving and row.number == row.version
    return Version(row.model, row.number, row.key, row.created_at, active, row.etag)


def _summary(row: Row[*tuple[Any, ...]]) -> dict[str, Any]:
    return {**_version(row).heading(), "data": None, "metadata": {}, **orjson.loads(row.summary)}


def _model_row(connection: Connection, model: str) -> Row[*tuple[Any, ...]] | None:
    if not is_id(model):  # PostgreSQL rejects some other text, such as NUL.
        return None
    return connection.execute(_MODEL, {"model": model}).first()


def _require_model(connection: Connection, model: str) -> Row[*tuple[Any, ...]]:
    if row := _model_row(connection, model):
        return row
    raise NotFound(f"There is no model {quote(model)}.", "GET /models lists them.")


def _change_fields(connection: Connection) -> dict[str, Any]:
    return {"etag": secrets.token_hex(12), "last_change": last_change(connection) + 1}


def _update(connection: Connection, model: str, **values: Any) -> None:
    connection.execute(_UPDATE_MODEL, {"model": model} | values | _change_fields(connection))


def _delete_versions(
    connection: Connection, model: str, cause: Cause, *conditions: ColumnElement[bool]
) -> None:
    chosen = (versions.c.model == model, *conditions)
    numbers = connection.scalars(select(versions.c.number).where(*chosen).order_by(versions.c.number))
    history.add(connection, model, list(numbers), "deleted", cause)
    for table in (parts, scores, traffic):
        connection.execute(delete(table).where(table.c.key.in_(select(versions.c.key).where(*chosen))))
    connection.execute(delete(versions).where(*chosen))
