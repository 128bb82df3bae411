"""Transactions, run off the event loop and under a deadline. Each is a plain function of a connection."""

import asyncio
import sqlite3
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from sqlalchemy import Connection, column, inspect, select, table
from sqlalchemy.exc import DBAPIError

from ..errors import BoostdError, CannotStart, DamagedModel, DatabaseLost, DiskFull, Unexpected
from ..logs import log
from . import catalog
from .call import LOST, Call
from .engines import Backend

T = TypeVar("T")
Transaction = Callable[[Connection], T]

MIGRATIONS = Path(__file__).with_name("migrations")
VERSION_TABLE = "boostd_layout"
START_WAIT_SECONDS = 30  # How long to wait for a database that is starting beside the service.
CALL_SECONDS = 60  # Time for any call, such as one that stores a large model.
PROBE_SECONDS = 3  # A database that takes this long over one row is silent, and no call waits for it.
MORE_ROOM = 2**16  # A gain of fewer bytes than this is only the database's own small changes.

_FULL = "The service's disk is full, so nothing was stored. Delete models or versions, or add space."


class Database:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        # Writers exclude each other anyway. One thread keeps them in order, and out of the readers' way.
        self._writer = ThreadPoolExecutor(1, "database-writer")
        self._readers = ThreadPoolExecutor(4, "database-reader")
        self._prober = ThreadPoolExecutor(1, "database-probe")  # Busy threads must not pass for silence.
        self._deadlines: set[asyncio.Timeout] = set()
        self._silent = False
        self._accepts = True
        self._room_when_refused: int | None = None
        self._last_fault = ""
        self.up = True

    @property
    def has_room(self) -> bool:
        """False while the disk is full, and from a refusal until there is more room or a model is stored."""
        return self._accepts and self._room_when_refused is None

    async def read(self, transaction: Transaction[T]) -> T:
        return await self._call(self._readers, partial(self._read, transaction))

    async def add(self, transaction: Transaction[T]) -> T:
        """Commit something new, unless that would use the disk space kept in reserve."""
        return await self._call(self._writer, partial(self._add, transaction))

    async def change(self, transaction: Transaction[T]) -> T:
        """Commit a delete or a small update. On a full disk it uses the reserved space."""
        return await self._call(self._writer, partial(self._change, transaction))

    async def reclaim(self) -> None:
        """Give some of the space of deleted data back, and bring `has_room` up to date."""
        await self._call(self._writer, lambda call: self._reclaim(call, urgent=not self.has_room))

    async def probe(self) -> None:
        """Bring `up` up to date. While the database is silent, every other call fails at once."""
        start = time.monotonic()
        try:
            await self._wait(self._prober, partial(self._read, catalog.last_change), PROBE_SECONDS)
        except BoostdError as error:
            if self.up:
                log.error("The database is lost: %s", _reason(error))
            self.up, self._silent = False, time.monotonic() - start > PROBE_SECONDS - 0.1
            for deadline in self._deadlines:
                if self._silent and not deadline.expired():
                    deadline.reschedule(0)
        else:
            if not self.up:
                log.info("The database is back")
            self.up, self._silent = True, False

    def migrate(self) -> None:
        """Make the tables, or bring them up to this release's schema."""
        deadline = time.monotonic() + START_WAIT_SECONDS
        while True:
            call = Call()
            timer = threading.Timer(CALL_SECONDS, call.abandon)
            timer.start()
            try:
                if not self._read(_is_current, call):
                    self._change(_upgrade, call)
                return
            except DiskFull:
                raise CannotStart("The disk is full. Free a few megabytes to open the database.") from None
            except DatabaseLost as error:
                if time.monotonic() > deadline or not self._backend.is_transient(error.__cause__):
                    raise CannotStart(f"The database cannot be opened: {_reason(error)}") from None
                log.warning("Waiting for the database: %s", _reason(error))
            finally:
                timer.cancel()
            time.sleep(1)

    def close(self) -> None:
        for threads in (self._writer, self._readers, self._prober):
            threads.shutdown(cancel_futures=True)
        self._backend.engine.dispose()

    async def _call(self, threads: ThreadPoolExecutor, work: Callable[[Call], T]) -> T:
        if self._silent:
            raise DatabaseLost(LOST)
        return await self._wait(threads, work, CALL_SECONDS)

    async def _wait(self, threads: ThreadPoolExecutor, work: Callable[[Call], T], seconds: float) -> T:
        call, deadline = Call(), asyncio.timeout(seconds)
        try:
            async with deadline:
                self._deadlines.add(deadline)
                return await asyncio.wrap_future(threads.submit(work, call))
        except TimeoutError:
            raise DatabaseLost(LOST) from TimeoutError("It gave no answer in time.")
        finally:
            self._deadlines.discard(deadline)
            call.abandon()

    # The rest runs on the threads.

    def _read(self, transaction: Transaction[T], call: Call) -> T:
        """Even a reader needs a little space, if it is the first to open SQLite's log."""
        return self._run_using_reserve(call, self._backend.begin_read, transaction)

    def _change(self, transaction: Transaction[T], call: Call) -> T:
        return self._run_using_reserve(call, self._backend.begin_write, partial(self._write, transaction))

    def _add(self, transaction: Transaction[T], call: Call) -> T:
        stored_a_model = False  # Room for a job's record, or for some counts, says little.

        def add(connection: Connection) -> T:
            nonlocal stored_a_model
            before = None if self._room_when_refused is None else catalog.last_change(connection)
            result = self._write(transaction, connection)
            if not self._backend.accepts(connection):
                raise DiskFull(_FULL)
            stored_a_model = before is not None and catalog.last_change(connection) > before
            return result

        try:
            result = self._run(call, self._backend.begin_write, add)
        except DiskFull:
            try:
                self._reclaim(call, urgent=True)
                result = self._run(call, self._backend.begin_write, add)
            except DiskFull:
                self._room_when_refused = self._read(self._backend.room, call)
                raise
        if stored_a_model:
            self._accepts, self._room_when_refused = True, None
        return result

    def _write(self, transaction: Transaction[T], connection: Connection) -> T:
        result = transaction(connection)
        self._backend.before_commit(connection)
        return result

    def _reclaim(self, call: Call, *, urgent: bool) -> None:
        def reclaim(connection: Connection) -> None:
            try:
                self._backend.reclaim(connection, urgent=urgent)
            finally:
                self._accepts = self._backend.accepts(connection)
            before = self._room_when_refused
            if before is not None and self._backend.room(connection) > before + MORE_ROOM:
                self._room_when_refused = None

        self._run(call, None, reclaim)

    def _run_using_reserve(self, call: Call, begin: str, transaction: Transaction[T]) -> T:
        try:
            return self._run(call, begin, transaction)
        except DiskFull:
            with self._backend.using_reserve():
                with suppress(DiskFull, DatabaseLost):
                    self._run(call, None, partial(self._backend.reclaim, urgent=True))
                return self._run(call, begin, transaction)

    def _run(self, call: Call, begin: str | None, transaction: Transaction[T], *, retry: bool = True) -> T:
        """Without `begin`, each statement commits by itself."""
        begun = False
        try:
            with (
                self._backend.engine.connect() as connection,
                self._backend.interruptible(connection) as interrupt,
                call.interrupted_by(interrupt),
            ):
                if begin is None:
                    connection.execution_options(isolation_level="AUTOCOMMIT")
                with connection.begin():
                    if begin:
                        connection.exec_driver_sql(begin)
                    begun = True
                    result = transaction(connection)
                    call.check()
                    return result
        except DBAPIError as error:
            if error.connection_invalidated and retry and not begun:  # It was closed while it lay idle.
                call.check()
                return self._run(call, begin, transaction, retry=False)
            raise self._explain(error.orig) from error.orig
        except sqlite3.Error as error:  # `Space` uses the driver directly.
            raise self._explain(error) from error

    def _explain(self, error: BaseException | None) -> BoostdError:
        if self._backend.is_full(error):
            return DiskFull(_FULL)
        if self._backend.is_corrupt(error):
            return DamagedModel("This part of the database is damaged. Restore a backup.")
        if self._backend.is_lost(error):
            return DatabaseLost(LOST)
        fault = str(error).partition("\n")[0]  # Further lines may quote the user's data.
        if fault != self._last_fault:  # A background task would repeat it many times a second.
            log.error("The database refused a statement: %s", fault, stack_info=True)
        self._last_fault = fault
        return Unexpected("The database refused a statement. The service's log has the cause.")


def _reason(error: BoostdError) -> str:
    return str(error.__cause__ or error).partition("\n")[0]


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
