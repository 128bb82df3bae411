"""The models that one serving process holds in memory, kept in sync with the database."""

import asyncio
from contextlib import suppress
from typing import NamedTuple
from weakref import WeakValueDictionary

from sqlalchemy import Connection, select

from ..errors import Conflict, DamagedModel, DatabaseLost, NotFound, quote
from ..logs import fields, log
from ..modeling.model import Model
from . import catalog
from .artifact import Loaded, load, model_cache
from .catalog import Version
from .database import Database
from .tables import models

POLL_SECONDS = 0.1  # How soon a change that another process made is noticed.
_IDS_IN_A_QUERY = 1000


class Served(NamedTuple):
    """A model and its version. A request holds one throughout, so a refit cannot change its answer."""

    version: Version
    model: Model


class Registry:
    """Used from the event loop only. Asking for a loaded model never touches the database."""

    def __init__(self, database: Database, budget: int) -> None:
        self.database = database
        self.cache = model_cache(budget)
        self._versions: dict[str, dict[int | None, Version]] = {}  # The key None is the current one.
        # Held while a model's state is read and cached, so that an older state never replaces a newer one.
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        # The database's newest change when all of the above last agreed with it, or None if that is in doubt.
        self._agreed_at: str | None = None
        self._damaged: set[str] = set()

    async def serving(self, model: str, number: int | None = None) -> Served:
        """The version that answers predictions: the one pinned by `number`, or the active one."""
        served = await self.get(model, number)
        if number is None and not served.version.active:
            raise Conflict(
                f"Model {quote(model)} has only staged versions.",
                "Pin one with ?version=, or POST it to /rollback to serve it.",
            )
        return served

    async def get(self, model: str, number: int | None = None) -> Served:
        found = self._cached(model, number)
        if found is None:
            async with self._lock(model):
                found = self._cached(model, number) or await self._fetch(model, number)
        version, loaded = found
        if loaded.model is None:
            raise DamagedModel(
                f"Version {version.number} of model {quote(model)} cannot be loaded. {loaded.fault} "
                "Roll back, refit or restore a backup."
            )
        return Served(version, loaded.model)

    async def exactly(self, version: Version) -> Model:
        """The model of a version that was just read from the database, however far behind this process is."""
        number = None if version.active else version.number
        served = await self.get(version.model, number)
        if served.version.key != version.key:
            await self.catch_up(version.model)
            served = await self.get(version.model, version.number)
        return served.model

    async def add_committed(self, version: Version, loaded: Loaded) -> None:
        """Cache a version that this process has just committed, without reading it back."""
        async with self._lock(version.model):
            if version.active:
                self.cache[version.key] = loaded
                self._versions.setdefault(version.model, {}).setdefault(None, version)
                self._agreed_at = None
        await self.catch_up(version.model)

    async def catch_up(self, model: str) -> None:
        """Refresh a model now if the database answers. Otherwise `poll_changes` does so later."""
        with suppress(DatabaseLost):
            await self._refresh(model)

    async def poll_changes(self) -> None:
        """Refresh the models that differ from the database's.

        They are compared by entity tag, which is random. A count of changes would not do: it goes back when a
        backup is restored or a standby that lags is promoted, and its numbers are then given out again.
        """
        newest = await self.database.read(_newest_tag)
        if newest == self._agreed_at:
            return
        self._agreed_at = newest
        try:
            held = {model: {each.etag for each in known.values()} for model, known in self._versions.items()}
            stored = await self.database.read(lambda db: _tags(db, [*held]))
            await asyncio.gather(*(self._refresh(m) for m, tags in held.items() if tags != {stored.get(m)}))
        except BaseException:
            self._agreed_at = None
            raise

    async def forget_damage(self) -> None:
        """Let versions that did not load be read again, since a restore may have mended them."""
        for key in self._damaged:
            self.cache.pop(key, None)
        self._damaged.clear()

    def _lock(self, model: str) -> asyncio.Lock:
        return self._locks.setdefault(model, asyncio.Lock())

    def _cached(self, model: str, number: int | None) -> tuple[Version, Loaded] | None:
        try:
            version = self._versions[model][number]
            return version, self.cache[version.key]
        except KeyError:
            return None

    async def _fetch(self, model: str, number: int | None) -> tuple[Version, Loaded]:
        def read(db: Connection) -> tuple[Version, bytes | None]:
            version = catalog.find(db, model, number)
            return version, None if version.key in self.cache else catalog.read_file(db, version)

        loaded = None
        while loaded is None:  # Again only if the cache dropped the model during the read.
            version, file = await self.database.read(read)
            loaded = self.cache.get(version.key) if file is None else await asyncio.to_thread(load, file)
        if loaded.fault:
            log.error("A stored model is damaged", extra=fields(model=model, version=version.number))
            self._damaged.add(version.key)
        self.cache[version.key] = loaded
        self._versions.setdefault(model, {})[number] = version
        self._agreed_at = None  # The commit that this came from may be lost before the next poll sees it.
        return version, loaded

    async def _refresh(self, model: str) -> None:
        async with self._lock(model):
            known = self._versions.get(model, {})
            before = {version.key for version in known.values()}
            for number, version in [*known.items()]:
                if version.key not in self.cache:
                    del known[number]
                    continue
                try:
                    await self._fetch(model, number)  # The old version serves until the new one is ready.
                except NotFound:
                    del known[number]
            for key in before - {version.key for version in known.values()}:
                self.cache.pop(key, None)
            if not known:
                self._versions.pop(model, None)


def _newest_tag(db: Connection) -> str:
    return db.scalar(select(models.c.etag).order_by(models.c.last_change.desc()).limit(1)) or ""


def _tags(db: Connection, ids: list[str]) -> dict[str, str]:
    tags: dict[str, str] = {}
    for start in range(0, len(ids), _IDS_IN_A_QUERY):
        chosen = models.c.id.in_(ids[start : start + _IDS_IN_A_QUERY])
        tags |= {row.id: row.etag for row in db.execute(select(models.c.id, models.c.etag).where(chosen))}
    return tags
