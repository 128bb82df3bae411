"""A program that gives the disk blocks of a SQLite database's unused pages back, without writing a byte.

It is the way out when the log holds more than the disk has room to checkpoint, as SQLite itself can then free
nothing. The leaves of the free list are never read, so they can become holes in the file.
The layouts are those of https://sqlite.org/fileformat2.html and https://sqlite.org/walformat.html.
"""

import fcntl
import mmap
import os
import sqlite3
import struct
import sys
from collections.abc import Iterator
from itertools import groupby

LOG_HEADER, FRAME_HEADER = 32, 24
# In the log's index: five readers' last frames, and the bytes that they lock.
READ_MARKS, READ_LOCKS = 100, 123


def has_earlier_reader(index: int, committed_frames: int) -> bool:
    """Whether a reader, such as a backup, began before the last commit, and may need the free pages."""
    for slot, last_frame in enumerate(struct.unpack("=5I", os.pread(index, 20, READ_MARKS))):
        try:
            if last_frame != committed_frames:
                fcntl.lockf(index, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, READ_LOCKS + slot)
                fcntl.lockf(index, fcntl.LOCK_UN, 1, READ_LOCKS + slot)
        except (BlockingIOError, PermissionError):
            return True
    return False


def unused_pages(file: int, log: int, committed_frames: int, page_size: int) -> Iterator[int]:
    """The free list's leaves as of the last commit. Pages are numbered from 1."""
    in_log = {}
    for frame in range(committed_frames):
        start = LOG_HEADER + frame * (FRAME_HEADER + page_size)
        in_log[int.from_bytes(os.pread(log, 4, start))] = start + FRAME_HEADER

    def read(page: int) -> bytes:
        source, start = (log, in_log[page]) if page in in_log else (file, (page - 1) * page_size)
        return os.pread(source, page_size, start)

    (trunk,) = struct.unpack_from(">I", read(1), 32)
    while trunk:
        content = read(trunk)
        trunk, count = struct.unpack_from(">II", content)
        # A checkpoint writes the pages that are in the log, and would need their blocks again.
        yield from (page for page in struct.unpack_from(f">{count}I", content, 8) if page not in in_log)


def release(path: str) -> None:
    db = sqlite3.connect(path)
    db.execute("BEGIN IMMEDIATE")  # No page can come into use meanwhile.
    (page_size,) = db.execute("PRAGMA page_size").fetchone()
    file, log, index = (os.open(path + suffix, os.O_RDWR) for suffix in ("", "-wal", "-shm"))
    (committed_frames,) = struct.unpack("=I", os.pread(index, 4, 16))
    if has_earlier_reader(index, committed_frames):
        os._exit(os.EX_TEMPFAIL)
    pages = sorted(unused_pages(file, log, committed_frames, page_size))
    mapped = mmap.mmap(file, 0)
    for _, run in groupby(enumerate(pages), lambda pair: pair[1] - pair[0]):
        adjacent = [page for _, page in run]
        start, end = (adjacent[0] - 1) * page_size, min(adjacent[-1] * page_size, len(mapped))
        start, end = start + -start % mmap.PAGESIZE, end - end % mmap.PAGESIZE
        if start < end:
            mapped.madvise(mmap.MADV_REMOVE, start, end - start)
    os._exit(0)  # Closing any of these files first would drop SQLite's locks while it still relies on them.


if __name__ == "__main__":
    release(sys.argv[1])
