"""What differs between SQLite and PostgreSQL."""

import os
import sqlite3
from abc import ABC, abstractmethod
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError

from ..errors import CannotStart, NotFound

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

    def is_transient(self, error: BaseException | None) -> bool:
        """Whether a failure to open the database is worth waiting out."""
        return True

    def hold_reserve(self) -> None:  # noqa: B027
        """Set aside the disk space that deleting needs, or raise OSError."""

    def free_reserve(self) -> None:  # noqa: B027
        """Give up that space."""

    def shrink(self) -> None:  # noqa: B027
        """Give a few megabytes of deleted data back to the disk, if there are any."""


class SQLite(Backend):
    begin_read = "BEGIN"
    begin_write = "BEGIN IMMEDIATE"

    def __init__(self, folder: Path) -> None:
        self._reserve = folder / "boostd.reserve"
        path = folder / FILE_NAME
        if not path.exists():
            path.touch(0o600)  # Models hold category names and labels from the users' data.
        url = URL.create("sqlite", database=str(path))
        self.engine = create_engine(url, connect_args={"timeout": 30}, hide_parameters=True)
        event.listen(self.engine, "connect", self._configure)

    @staticmethod
    def _configure(connection: sqlite3.Connection, _: Any) -> None:
        if not connection.execute("PRAGMA page_count").fetchone()[0]:
            connection.execute("PRAGMA auto_vacuum = INCREMENTAL")
        connection.executescript("""
            PRAGMA journal_mode = WAL;
            PRAGMA journal_size_limit = 8000000;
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

    def hold_reserve(self) -> None:
        if not self._reserve.exists():
            try:
                self._reserve.write_bytes(os.urandom(2**21))  # A file system may store zeros in no space.
            except OSError:
                self.free_reserve()
                raise

    def free_reserve(self) -> None:
        self._reserve.unlink(missing_ok=True)

    def shrink(self) -> None:
        with suppress(sqlite3.OperationalError), closing(self.engine.raw_connection()) as connection:
            cursor: Any = connection.cursor()
            if cursor.execute("PRAGMA freelist_count").fetchone()[0] > 256:
                cursor.executescript("PRAGMA incremental_vacuum(4096); PRAGMA wal_checkpoint;")


class PostgreSQL(Backend):
    begin_read = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
    begin_write = (
        "SET TRANSACTION ISOLATION LEVEL READ COMMITTED;"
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
        timeouts = {"connect_timeout": "3", "tcp_user_timeout": "10000", "keepalives_idle": "5"}
        url = url.set(drivername="postgresql+psycopg", query={**timeouts, **url.query})
        try:
            self.engine = create_engine(
                url, connect_args={"prepare_threshold": None}, pool_pre_ping=True, hide_parameters=True
            )
        except ImportError:
            raise CannotStart(
                'PostgreSQL needs the postgres extra. In a clone of boostd, run: pip install ".[postgres]"'
            ) from None

    def is_full(self, error: BaseException | None) -> bool:
        return getattr(error, "sqlstate", None) == "53100"

    def is_corrupt(self, error: BaseException | None) -> bool:
        return getattr(error, "sqlstate", None) in ("XX001", "XX002")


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
