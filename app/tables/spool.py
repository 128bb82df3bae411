"""A large body in memory that has no name, which one process fills and another reads without a copy."""

import mmap
import os
import sys
import tempfile
import weakref


class Spool:
    """It owns a file descriptor. The memory goes when the last process that holds one lets go of it."""

    def __init__(self, descriptor: int | None = None) -> None:
        self.descriptor = _nameless_file() if descriptor is None else descriptor
        weakref.finalize(self, os.close, self.descriptor)

    def __len__(self) -> int:
        return os.fstat(self.descriptor).st_size

    def __reduce__(self) -> tuple[object, ...]:
        """Another machine gets a copy. A worker on this one is sent the descriptor: see `Channel`."""
        return _filled, (bytes(self.view()),)

    def write(self, piece: bytes) -> None:
        rest = memoryview(piece)
        while rest:
            rest = rest[os.write(self.descriptor, rest) :]

    def view(self) -> memoryview:
        return memoryview(mmap.mmap(self.descriptor, 0, prot=mmap.PROT_READ) if len(self) else b"")


def _nameless_file() -> int:
    if sys.platform == "linux":
        return os.memfd_create("boostd-body")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


def _filled(content: bytes) -> Spool:
    spool = Spool()
    spool.write(content)
    return spool
