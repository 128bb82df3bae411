"""What differs between SQLite and PostgreSQL."""

import os
import socket
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, cast

from sqlalchemy import URL, Connection, Engine, create_engine, event, func, make_url, select
from sqlalchemy.exc import ArgumentError

from ..errors import CannotStart, NotFound
from .space import LOG_BYTES, Space
from .tables import parts

OLDEST_SQLITE = (3, 34)
FILE_NAME = "boostd.db"


class Backend(ABC):
    engine: Engine
    begin_read: str  # Opens a transaction that sees one moment.
    begin_write: str  # Opens a transaction that excludes every other writer, in any process.

    @abstractmethod
    def is_full(self, error: BaseException | None) -> bool:
        """Whether the driver's error means that the disk has no room."""

    @abstractmethod
    def is_corrupt(self, error: BaseException | None) -> bool:
        """Whether it means that the pages which were read are damaged."""

    @abstractmethod
    def is_lost(self, error: BaseException | None) -> bool:
        """Whether it means that the database cannot be used for now. Any other is a statement's fault."""

    def is_transient(self, error: BaseException | None) -> bool:
        """Whether a failure to open the database is worth waiting out."""
        return True

    @contextmanager
    def interruptible(self, connection: Connection) -> Iterator[Callable[[], None]]:
        """Yields a function by which another thread ends this connection's wait for an answer."""
        yield lambda: None

    @abstractmethod
    def room(self, connection: Connection) -> int:
        """A figure in bytes that rises when there is more room for models."""

    @abstractmethod
    def reclaim(self, connection: Connection, *, urgent: bool) -> None:
        """Make the space of deleted data usable, outside a transaction. It is urgent on a full disk."""

    def accepts(self, connection: Connection) -> bool:
        """Whether the disk has room for new data, counting what the open transaction has written."""
        return True

    def before_commit(self, connection: Connection) -> None:  # noqa: B027
        """Called at the end of each transaction that writes."""

    @contextmanager
    def using_reserve(self) -> Iterator[None]:
        """Lend the disk space that is set aside for deleting."""
        yield


class SQLite(Backend):
    begin_read = "BEGIN"
    begin_write = "BEGIN IMMEDIATE"
    LOCK_WAIT_SECONDS = 10  # The only wait that SQLite has, and one that cannot be interrupted.

    def __init__(self, folder: Path) -> None:
        if sqlite3.sqlite_version_info < OLDEST_SQLITE:
            oldest = ".".join(map(str, OLDEST_SQLITE))
            raise CannotStart(
                f"This Python has SQLite {sqlite3.sqlite_version}. boostd needs {oldest} or later."
            )
        path = folder / FILE_NAME
        self._space = Space(path)
        if not path.exists():
            path.touch(0o600)  # Models hold category names and labels from the users' data.
        url = URL.create("sqlite", database=str(path))
        self.engine = create_engine(
            url, connect_args={"timeout": self.LOCK_WAIT_SECONDS}, hide_parameters=True
        )
        event.listen(self.engine, "connect", self._configure)

    @staticmethod
    def _configure(connection: sqlite3.Connection, _: Any) -> None:
        if not connection.execute("PRAGMA page_count").fetchone()[0]:
            connection.execute("PRAGMA auto_vacuum = INCREMENTAL")
        connection.executescript(f"""
            PRAGMA journal_mode = WAL;
            PRAGMA journal_size_limit = {LOG_BYTES};
            PRAGMA temp_store = MEMORY;  -- Or a delete could need room in the temporary folder.
            PRAGMA synchronous = FULL;
            PRAGMA fullfsync = ON;
            PRAGMA secure_delete = FAST;  -- ON would write as much to delete a model as to store it.
        """)

    def is_full(self, error: BaseException | None) -> bool:
        names = ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE")
        return getattr(error, "sqlite_errorname", None) in names

    def is_corrupt(self, error: BaseException | None) -> bool:
        return "CORRUPT" in getattr(error, "sqlite_errorname", "")

    def is_transient(self, error: BaseException | None) -> bool:
        return "BUSY" in getattr(error, "sqlite_errorname", "")  # Another process is making the file.

    def is_lost(self, error: BaseException | None) -> bool:
        kinds = ("BUSY", "CANTOPEN", "IOERR", "LOCKED", "NOMEM", "NOTADB", "PERM", "PROTOCOL", "READONLY")
        return getattr(error, "sqlite_errorname", "").removeprefix("SQLITE_").startswith(kinds)

    def room(self, connection: Connection) -> int:
        return self._space.room(_driver(connection))

    def reclaim(self, connection: Connection, *, urgent: bool) -> None:
        db = _driver(connection)
        db.execute("PRAGMA busy_timeout = 250")  # Writers wait while a checkpoint waits for readers.
        try:
            self._space.reclaim(db, seconds=2 if urgent else 0.1, thorough=urgent)
        finally:
            db.execute(f"PRAGMA busy_timeout = {self.LOCK_WAIT_SECONDS * 1000}")

    def accepts(self, connection: Connection) -> bool:
        return self._space.accepts(_driver(connection))

    def before_commit(self, connection: Connection) -> None:
        self._space.before_commit(_driver(connection))

    @contextmanager
    def using_reserve(self) -> Iterator[None]:
        self._space.free_reserve()
        try:
            yield
        finally:
            self._space.hold_reserve()


def _driver(connection: Connection) -> sqlite3.Connection:
    return cast(sqlite3.Connection, connection.connection.driver_connection)


class PostgreSQL(Backend):
    # The server does not notice that a client has given up while it waits for a lock, so it has limits too.
    begin_read = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SET LOCAL lock_timeout = '5s'"
    begin_write = (
        "SET TRANSACTION ISOLATION LEVEL READ COMMITTED;"
        "SET LOCAL lock_timeout = '45s';"
        "SET LOCAL idle_in_transaction_session_timeout = '30s';"  # A frozen replica must let go of the lock.
        f"SELECT pg_advisory_xact_lock({int.from_bytes(b'boostd')})"
    )

    def __init__(self, address: str) -> None:
        try:
            url = make_url(address)
        except (ArgumentError, ValueError):
            url = None
        if url is None or url.get_backend_name() not in ("postgresql", "postgres"):
            raise CannotStart("BOOSTD_DATABASE_URL must look like postgresql://USER:PASSWORD@HOST/DATABASE.")
        defaults = {
            "connect_timeout": "3",
            "tcp_user_timeout": "10000",
            "keepalives_idle": "5",
            "target_session_attrs": "primary",  # Of several hosts, the one that is not a standby.
        }
        url = url.set(drivername="postgresql+psycopg", query={**defaults, **url.query})
        try:
            self.engine = create_engine(url, connect_args={"prepare_threshold": None}, hide_parameters=True)
        except ImportError:
            raise CannotStart(
                'PostgreSQL needs the postgres extra. In a clone of boostd, run: pip install ".[postgres]"'
            ) from None

    def is_full(self, error: BaseException | None) -> bool:
        return getattr(error, "sqlstate", None) == "53100"

    def is_corrupt(self, error: BaseException | None) -> bool:
        return getattr(error, "sqlstate", None) in ("XX001", "XX002")

    def is_lost(self, error: BaseException | None) -> bool:
        import psycopg

        state = getattr(error, "sqlstate", None)
        if state is None:  # The server said nothing.
            return isinstance(error, psycopg.OperationalError | psycopg.InterfaceError)
        # The connection, a read-only or idle session, a conflict, resources, a lock, a shutdown, the system.
        return bool(state.startswith(("08", "25006", "25P03", "40", "53", "55P03", "57", "58")))

    @contextmanager
    def interruptible(self, connection: Connection) -> Iterator[Callable[[], None]]:
        """A frozen server's system still answers TCP, so no timeout of the socket's would ever pass."""
        with socket.socket(fileno=os.dup(connection.connection.fileno())) as same_socket:
            yield lambda: same_socket.shutdown(socket.SHUT_RDWR)

    def room(self, connection: Connection) -> int:
        """PostgreSQL does not tell how much of its disk is free, so only deletes show."""
        return -(connection.scalar(select(func.sum(func.length(parts.c.data)))) or 0)

    def reclaim(self, connection: Connection, *, urgent: bool) -> None:
        if urgent:  # Autovacuum waits until a fifth of a table is dead.
            connection.exec_driver_sql(f"VACUUM (SKIP_LOCKED) {parts.name}")


def back_up(folder: Path, target: Path) -> None:
    """Copy the SQLite database as it stands at one moment, while services go on using it."""
    if not (folder / FILE_NAME).exists():
        raise NotFound(f"There is no database in {folder}. Name the service's folder with --data-dir.")
    target.touch(0o600, exist_ok=False)
    try:
        with closing(sqlite3.connect(folder / FILE_NAME)) as source:
            source.execute("VACUUM INTO ?", [str(target)])
        with target.open("rb") as copy:
            os.fsync(copy.fileno())
    except BaseException:
        target.unlink()
        raise
