"""Keeps a SQLite database able to shrink on a full disk.

A commit goes to the write-ahead log, and a checkpoint later copies it into the database's file. Only then can
the log be reused, or the file be cut short. So a commit that the file has no room for stops all progress, and
even a delete needs space first. Hence the two rules here: commit only what a checkpoint can copy, and keep a
reserve for deleting.
"""

import os
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

MIB = 2**20
HEADROOM = MIB  # With less than this free, the disk counts as full.
LOG_BYTES = 2 * MIB  # The log's file keeps this much between uses, which no other program can take.
CACHE_BYTES = 2 * MIB  # How much of an open transaction SQLite may not have written yet.
LOOSE_PAGES = 256  # Up to this many pages may wait for a checkpoint, or lie unused.
STEP_PAGES = 4096


class Space:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._log, self._reserve = Path(f"{path}-wal"), path.with_suffix(".reserve")
        self._released_pages = 0

    def room(self, db: sqlite3.Connection) -> int:
        """The bytes that would be free if the database took no more than its data."""
        unused = _pragma(db, "freelist_count") * _pragma(db, "page_size")
        return self._free() + _size(self._log) + _size(self._reserve) + unused - self._growth(db)

    def accepts(self, db: sqlite3.Connection) -> bool:
        """Whether new data may be committed, counting what the open transaction has written."""
        growth = max(0, self._growth(db)) + self._holes()
        return self.hold_reserve() and self._free() >= growth + min(growth, CACHE_BYTES) + HEADROOM

    def before_commit(self, db: sqlite3.Connection) -> None:
        """A checkpoint that cannot finish would still use up the free space, so SQLite must not try one."""
        db.execute(f"PRAGMA wal_autocheckpoint = {0 if self._is_stuck(db) else LOOSE_PAGES}")

    def hold_reserve(self) -> bool:
        """Set aside as much of the reserve as there is room for, and say whether that is all of it."""
        # Deleting writes about a 400th of what it frees.
        missing = (2 + _size(self._path) // (256 * MIB)) * MIB - _size(self._reserve)
        if missing > 0:
            try:
                with self._reserve.open("ab") as file:
                    file.write(os.urandom(missing))  # A file system may store zeros in no space.
            except OSError:
                return False
        return True

    def free_reserve(self) -> None:
        self._reserve.unlink(missing_ok=True)

    def reclaim(self, db: sqlite3.Connection, seconds: float, *, thorough: bool) -> None:
        """Empty the log, and cut unused pages off the database's file, for about this long."""
        deadline = time.monotonic() + seconds
        loose = 0 if thorough else LOOSE_PAGES
        if not thorough and _pragma(db, "freelist_count") <= loose and _size(self._log) <= LOG_BYTES:
            return
        db.execute("PRAGMA wal_autocheckpoint = 0")
        while self._checkpoint(db) and _pragma(db, "freelist_count") > loose and time.monotonic() < deadline:
            if self._free() < HEADROOM:
                self.free_reserve()
            # A page that moves takes room in the log, and again where it lands if that is a hole.
            step = self._free() // 3 // _pragma(db, "page_size")
            db.executescript(f"PRAGMA incremental_vacuum({min(max(step, 16), STEP_PAGES)})")

    def _checkpoint(self, db: sqlite3.Connection) -> bool:
        """Whether the log could be emptied. A long reader, such as a backup, prevents that too."""
        if self._is_stuck(db) and (unused := _pragma(db, "freelist_count")) != self._released_pages:
            # In another process, as closing a file drops every lock that this one holds on it.
            script = Path(__file__).with_name("free_pages.py")
            outcome = subprocess.run([sys.executable, "-I", script, self._path], check=False)
            if outcome.returncode != os.EX_TEMPFAIL:  # Otherwise a reader was in the way.
                self._released_pages = unused
        if self._growth(db) > self._free() + _size(self._reserve):
            return False
        if self._is_stuck(db):
            self.free_reserve()
        mode = "TRUNCATE" if _size(self._log) > LOG_BYTES else "RESTART"
        return not _pragma(db, f"wal_checkpoint({mode})")

    def _is_stuck(self, db: sqlite3.Connection) -> bool:
        return self._growth(db) > self._free()

    def _growth(self, db: sqlite3.Connection) -> int:
        """The bytes that the next checkpoint adds to the database's file."""
        return _pragma(db, "page_count") * _pragma(db, "page_size") - _size(self._path)

    def _holes(self) -> int:
        """The bytes missing from the file. Compression looks alike, so they count only after a release."""
        if not self._released_pages:
            return 0
        file = self._path.stat()
        return max(0, file.st_size - file.st_blocks * 512)

    def _free(self) -> int:
        return shutil.disk_usage(self._path.parent).free


def _pragma(db: sqlite3.Connection, name: str) -> int:
    return int(db.execute(f"PRAGMA {name}").fetchall()[0][0])


def _size(path: Path) -> int:
    with suppress(FileNotFoundError):
        return path.stat().st_size
    return 0
