"""The interface to the places where a job's work can run: local workers, or a Ray cluster."""

from collections.abc import Callable
from typing import Any, Protocol, TypeVar

T = TypeVar("T")

Report = Callable[[dict[str, Any]], None]


class Runner(Protocol):
    async def run(self, work: Callable[[Report], T], report: Report) -> T:
        """Call `work` in another process, and return what it returns.

        `work`, its result and the `BoostdError`s that it raises can all be pickled. The values that it
        reports reach `report`, on any thread; each replaces the one before, so some may be skipped.
        Cancelling the caller stops the work. If its process or machine dies, this raises `WorkerLost`.
        """

    async def close(self) -> None:
        """Release every process and connection."""
