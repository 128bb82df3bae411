"""Detects whether the process that owns a job is still alive."""

import fcntl
import secrets
import time
from collections.abc import Mapping
from pathlib import Path


class Liveness:
    """Each serving process holds a lock on a file, which the system releases however the process ends.

    Processes that share a data folder test each other's locks. Any other process, such as a replica on
    another machine, counts as dead once its jobs have had no heartbeat for `lease_seconds`.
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

    def local_processes(self) -> dict[str, bool]:
        """The name of each process that has a lock file here, and whether it is alive."""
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

    def orphaned_jobs(self, pending: Mapping[str, tuple[str, int]], local: Mapping[str, bool]) -> list[str]:
        """The pending jobs whose owner is dead."""
        now = time.monotonic()
        self._seen = {(job, count): self._seen.get((job, count), now) for job, (_, count) in pending.items()}
        return [
            job
            for job, (owner, count) in pending.items()
            if not local.get(owner, now - self._seen[job, count] < self._lease_seconds)
        ]

    def restart_leases(self) -> None:
        """No process can write a heartbeat while the database is down, so that time must not count."""
        self._seen.clear()

    def remove_files(self, name: str) -> None:
        for path in self.folder.glob(f"{name}.*"):
            path.unlink(missing_ok=True)

    def close(self) -> None:
        self.remove_files(self.name)
        self._lock.close()
