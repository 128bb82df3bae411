"""The models that one serving process holds in memory, kept in step with the database."""

import asyncio
from contextlib import suppress
from typing import NamedTuple
from weakref import WeakValueDictionary

from sqlalchemy import Connection

from ..errors import Conflict, DamagedModel, DatabaseLost, NotFound, quote
from ..logs import fields, log
from ..modeling.model import Model
from . import catalog
from .artifact import Loaded, load, model_cache
from .catalog import Version
from .database import Database

POLL_SECONDS = 0.1  # How soon a change that another process made is noticed.


class Served(NamedTuple):
    """A model with its identity. Whoever holds one answers from one version, whatever happens meanwhile."""

    version: Version
    model: Model


class Registry:
    """Used from the event loop only. Asking for a loaded model never touches the database."""

    def __init__(self, database: Database, budget: int) -> None:
        self.database = database
        self.cache = model_cache(budget)
        self._names: dict[str, dict[int | None, Version]] = {}  # None names the current version.
        # Held from reading a model's state to noting it here, so that an old reading never replaces a new.
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._last_change: int | None = None

    async def serving(self, model: str, number: int | None = None) -> Served:
        """The version that answers predictions: the one pinned by `number`, or the active one."""
        served = await self.get(model, number)
        if number is None and not served.version.active:
            raise Conflict(
                f"Model {quote(model)} has only staged versions. Pin one with ?version=, "
                "or POST it to /rollback to serve it."
            )
        return served

    async def get(self, model: str, number: int | None = None) -> Served:
        found = self._held(model, number)
        if found is None:
            async with self._lock(model):
                found = self._held(model, number) or await self._fetch(model, number)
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

    async def adopt(self, version: Version, loaded: Loaded) -> None:
        """Take in a version that this process has just committed, without reading it back."""
        async with self._lock(version.model):
            if version.active:
                self.cache[version.key] = loaded
                self._names.setdefault(version.model, {}).setdefault(None, version)
        await self.catch_up(version.model)

    async def catch_up(self, model: str) -> None:
        """Refresh a model now if the database answers. Otherwise `follow` does so once it is back."""
        with suppress(DatabaseLost):
            await self._refresh(model)

    async def follow(self) -> None:
        """Take in the changes that any process has made since the last call."""
        if self._last_change is None:
            self._last_change = await self.database.read(catalog.last_change)
        since = self._last_change
        changes = await self.database.read(lambda db: catalog.changes_since(db, since))
        await asyncio.gather(*(self._refresh(m) for m in changes if m in self._names or m in self._locks))
        self._last_change = max(changes.values(), default=since)

    def _lock(self, model: str) -> asyncio.Lock:
        return self._locks.setdefault(model, asyncio.Lock())

    def _held(self, model: str, number: int | None) -> tuple[Version, Loaded] | None:
        try:
            version = self._names[model][number]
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
        self.cache[version.key] = loaded
        self._names.setdefault(model, {})[number] = version
        return version, loaded

    async def _refresh(self, model: str) -> None:
        async with self._lock(model):
            names = self._names.get(model, {})
            before = {version.key for version in names.values()}
            if pinned := [number for number in names if number is not None]:
                alive = await self.database.read(lambda db: catalog.surviving_keys(db, model, pinned))
                for number in pinned:
                    if names[number].key not in alive or names[number].key not in self.cache:
                        del names[number]
            if None in names and names[None].key in self.cache:
                try:
                    await self._fetch(model, None)  # The old version serves until the new one is ready.
                except NotFound:
                    del names[None]
            else:
                names.pop(None, None)
            for key in before - {version.key for version in names.values()}:
                self.cache.pop(key, None)
            if not names:
                self._names.pop(model, None)
