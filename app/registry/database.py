"""Transactions, run off the event loop. Each is a plain function of a connection."""

import asyncio
import errno
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from sqlalchemy import Connection, column, inspect, select, table
from sqlalchemy.exc import DBAPIError, IntegrityError

from ..errors import CannotStart, DamagedModel, DatabaseLost, DiskFull
from ..logs import log
from .engines import Backend

T = TypeVar("T")
Transaction = Callable[[Connection], T]

MIGRATIONS = Path(__file__).with_name("migrations")
VERSION_TABLE = "boostd_layout"
START_WAIT_SECONDS = 30  # How long to wait for a database that is starting beside the service.

_FULL = "The service's disk is full, so nothing was stored. Delete models or versions, or add space."


class Database:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        # Writers exclude each other anyway. One thread keeps them in order, and out of the readers' way.
        self._writer = ThreadPoolExecutor(1, "database-writer")
        self._readers = ThreadPoolExecutor(4, "database-reader")

    async def read(self, transaction: Transaction[T]) -> T:
        return await asyncio.wrap_future(self._readers.submit(self._read, transaction))

    async def add(self, transaction: Transaction[T]) -> T:
        """Commit something new, unless that would use the disk space kept in reserve."""
        return await asyncio.wrap_future(self._writer.submit(self._add, transaction))

    async def change(self, transaction: Transaction[T]) -> T:
        """Commit a delete or a small update. On a full disk it uses the reserved space."""
        return await asyncio.wrap_future(self._writer.submit(self._change, transaction))

    async def shrink(self) -> None:
        await asyncio.wrap_future(self._writer.submit(self._backend.shrink))

    def migrate(self) -> None:
        """Make the tables, or bring them up to this release's schema."""
        deadline = time.monotonic() + START_WAIT_SECONDS
        while True:
            try:
                if not self._read(_is_current):
                    self._add(_upgrade)
                return
            except DatabaseLost as error:
                reason = str(error.__cause__).splitlines()[0]
                if time.monotonic() > deadline or not self._backend.is_transient(error.__cause__):
                    raise CannotStart(f"The database cannot be opened: {reason}") from None
                log.warning("Waiting for the database: %s", reason)
                time.sleep(1)

    def close(self) -> None:
        for threads in (self._writer, self._readers):
            threads.shutdown(cancel_futures=True)
        self._backend.engine.dispose()

    def _read(self, transaction: Transaction[T]) -> T:
        return self._run_using_reserve(self._backend.begin_read, transaction)

    def _change(self, transaction: Transaction[T]) -> T:
        return self._run_using_reserve(self._backend.begin_write, transaction)

    def _add(self, transaction: Transaction[T]) -> T:
        try:
            self._backend.hold_reserve()
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise DiskFull(_FULL) from error
            raise DatabaseLost(f"The data folder cannot be written: {error.strerror}.") from error
        return self._run(self._backend.begin_write, transaction)

    def _run_using_reserve(self, begin: str, transaction: Transaction[T]) -> T:
        try:
            return self._run(begin, transaction)
        except DiskFull:
            self._backend.free_reserve()
            return self._run(begin, transaction)

    def _run(self, begin: str, transaction: Transaction[T]) -> T:
        try:
            with self._backend.engine.begin() as connection:
                connection.exec_driver_sql(begin)
                return transaction(connection)
        except IntegrityError:
            raise
        except DBAPIError as error:
            if self._backend.is_full(error.orig):
                raise DiskFull(_FULL) from error.orig
            if self._backend.is_corrupt(error.orig):
                raise DamagedModel("This part of the database is damaged. Restore a backup.") from error.orig
            raise DatabaseLost(
                "The database does not answer. Models that are loaded still predict; try this again shortly."
            ) from error.orig


def _is_current(connection: Connection) -> bool:
    """Importing Alembic takes a good part of a start, so it is left alone when there is nothing to do."""
    if not inspect(connection).has_table(VERSION_TABLE):
        return False
    found = connection.scalar(select(column("version_num")).select_from(table(VERSION_TABLE)))
    known = sorted(path.name.partition("_")[0] for path in MIGRATIONS.glob("versions/*.py"))
    if found not in known:
        raise CannotStart("The database was written by a later release of boostd. Upgrade to open it.")
    return bool(found == known[-1])


def _upgrade(connection: Connection) -> None:
    from alembic import command, config

    setup = config.Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
    setup.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(setup, "head")
