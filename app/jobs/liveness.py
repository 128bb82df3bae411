"""Telling whether the process that owns a job still lives."""

import fcntl
import secrets
import time
from collections.abc import Mapping
from pathlib import Path


class Presence:
    """Each serving process holds a lock on a file, which the system lets go however the process ends.

    That answers at once for the processes that share a data folder. Any other, such as a replica on
    another machine, counts as dead when its jobs' heartbeats have stood still for a while.
    """

    def __init__(self, data_dir: Path, lease_seconds: float) -> None:
        self._lease_seconds = lease_seconds
        self.name = secrets.token_hex(8)
        self.folder = data_dir / "processes"
        self.folder.mkdir(exist_ok=True)
        self._lock = (self.folder / f"{self.name}.lock").open("w")
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        # Timed on this process's own clock, so that machines need not agree on the time.
        self._seen: dict[tuple[str, int], float] = {}

    def neighbours(self) -> dict[str, bool]:
        """Whether each process that has a file here lives."""
        alive = {}
        for path in self.folder.glob("*.lock"):
            try:
                with path.open() as file:
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                alive[path.stem] = False
            except BlockingIOError:
                alive[path.stem] = True
            except FileNotFoundError:
                continue
        return alive

    def orphans(self, pending: Mapping[str, tuple[str, int]], neighbours: Mapping[str, bool]) -> list[str]:
        """Those of the pending jobs whose owner is dead."""
        now = time.monotonic()
        self._seen = {(job, beats): self._seen.get((job, beats), now) for job, (_, beats) in pending.items()}
        return [
            job
            for job, (owner, beats) in pending.items()
            if not neighbours.get(owner, now - self._seen[job, beats] < self._lease_seconds)
        ]

    def excuse(self) -> None:
        """Start every lease afresh: nobody could beat while the database was down."""
        self._seen.clear()

    def clear(self, name: str) -> None:
        for path in self.folder.glob(f"{name}.*"):
            path.unlink(missing_ok=True)

    def close(self) -> None:
        self.clear(self.name)
        self._lock.close()
