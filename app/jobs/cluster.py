"""Fits on a Ray cluster. Ray chooses the node, and stops the work when the process that asked for it ends.

That process is one of the local pool's workers, never the server: Ray ends a driver that loses its cluster,
and predictions must go on. Cancelling kills the worker, as it does for a local fit.
"""

import importlib.util
import logging
import os
import pickle
import signal
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar, cast
from urllib.parse import urlsplit

from .. import __version__
from ..errors import BoostdError, CannotStart, MissingExtra, WorkerLost, quote
from ..logs import log
from ..settings import Settings
from .runner import Report, Runner
from .worker import attempt

T = TypeVar("T")

POLL_SECONDS = 0.1
CONNECT_SECONDS = 5.0
START_ATTEMPTS = 3

_LOST = "The job's Ray node or the head went away or ran out of memory. Nothing was changed; try again."
_INSTALL = "Each node needs this release of boostd, with the same Python and Ray as the service."


@dataclass(frozen=True)
class Reservation:
    """Where a job goes, and what it reserves there."""

    address: str
    threads: int
    cpus: int | None  # If None, one for each thread, or all of the largest node's if that is fewer.
    memory: int | None
    wait_seconds: float = 600  # Time for an autoscaler to add a node that is large enough.

    @property
    def head(self) -> tuple[str, int]:
        parts = urlsplit("//" + self.address.removeprefix("ray://"))
        if not (parts.hostname and parts.port) or parts.path:
            raise ValueError(self.address)
        return parts.hostname, parts.port


class Cluster:
    """The `Runner` for BOOSTD_RAY_ADDRESS."""

    def __init__(self, settings: Settings, local: Runner) -> None:
        if __package__ != "boostd.jobs":  # Work is pickled under this name, and nodes could not import it.
            raise CannotStart("Ray's nodes import boostd, not app. Run `uvicorn boostd.main:app` instead.")
        self._local = local
        address, memory = settings.ray_address or "", settings.ray_memory_bytes
        self._reservation = Reservation(address, settings.threads, settings.ray_cpus, memory)
        try:
            self._reservation.head  # noqa: B018
        except ValueError:
            raise CannotStart(
                f"BOOSTD_RAY_ADDRESS is {quote(address)}. Write it as ray://HOST:10001, "
                "or as HOST:6379 on a machine that is one of the cluster's nodes."
            ) from None
        if importlib.util.find_spec("ray") is None:
            raise MissingExtra(
                'BOOSTD_RAY_ADDRESS needs the ray extra. In a clone of boostd, run: pip install ".[ray]"'
            )

    async def run(self, work: Callable[[Report], T], report: Report) -> T:
        try:
            outcome = await self._local.run(partial(attempt, partial(drive, self._reservation, work)), report)
        except WorkerLost:  # The driver itself died, as it does a minute after the cluster's head.
            raise WorkerLost(_LOST) from None
        return cast(T, _unwrap(outcome))

    async def close(self) -> None:
        """Each job has a connection of its own, so a cluster that restarts is simply there again."""


class Fitter:
    """The actor that does one job on a node. Ray calls `progress` on a second thread."""

    def __init__(self) -> None:
        self._latest: dict[str, Any] | None = None

    def version(self) -> str:
        return __version__

    def run(self, work: bytes) -> tuple[str, object]:
        return attempt(pickle.loads(work), partial(setattr, self, "_latest"))

    def progress(self) -> dict[str, Any] | None:
        return self._latest


def drive(reservation: Reservation, work: Callable[[Report], object], report: Report) -> Any:
    """Have the cluster do the work, and relay its progress."""
    os.environ["RAY_CLIENT_RECONNECT_GRACE_PERIOD"] = "0"  # Or a cancelled fit would go on for a while.
    os.environ["RAY_ENABLE_AUTO_CONNECT"] = "0"  # Or, once cut off, Ray would start a cluster here.
    import ray

    try:
        _connect(reservation)
        return _unwrap(_supervise(reservation, work, report))
    except BoostdError:
        raise
    except Exception as error:  # The work's own errors are BoostdErrors. Ray's have no common class.
        log.warning("Ray lost a job: %s", type(error).__name__)
        raise WorkerLost(_LOST) from None
    finally:
        ray.shutdown()


def _unwrap(outcome: tuple[str, Any]) -> Any:
    kind, value = outcome
    if kind == "error":
        raise value
    return value


def _connect(reservation: Reservation) -> None:
    import ray

    join = partial(ray.init, reservation.address, log_to_driver=False, logging_level=logging.ERROR)
    on_terminate = signal.getsignal(signal.SIGTERM)
    try:
        socket.create_connection(reservation.head, CONNECT_SECONDS).close()  # Ray would retry for minutes.
        for _ in range(2):  # Now and then, Ray Client's server crashes as it forks for a new client.
            with suppress(ConnectionAbortedError):
                join()
                return
            ray.shutdown()
        join()
    except (OSError, RuntimeError, ValueError) as error:
        log.error("Cannot join the Ray cluster at %s: %s", reservation.address, error)
        raise WorkerLost("The Ray cluster cannot be joined. The service's log has the cause.") from None
    finally:
        signal.signal(signal.SIGTERM, on_terminate)  # Ray's handler would cut a drain short.


def _supervise(reservation: Reservation, work: Callable[[Report], object], report: Report) -> Any:
    import ray

    fitter = _start_fitter(reservation)
    outcome = fitter.run.remote(ray.put(pickle.dumps(work, pickle.HIGHEST_PROTOCOL)))
    while True:
        done, _ = ray.wait([outcome], timeout=POLL_SECONDS)
        if progress := ray.get(fitter.progress.remote()):
            report(progress)
        if done:
            return ray.get(outcome)


def _node_sizes() -> list[tuple[int, int]]:
    """Each live node's CPUs and memory."""
    import ray

    nodes: Any = ray.nodes
    sizes = [node["Resources"] for node in nodes() if node["Alive"]]
    return [(int(size.get("CPU", 0)), int(size.get("memory", 0))) for size in sizes]


def _start_fitter(reservation: Reservation) -> Any:
    """An actor that has answered. Until Ray notices that a node is lost, it goes on placing them there."""
    import ray

    for _ in range(START_ATTEMPTS):
        largest = max((cpus for cpus, _ in _node_sizes()), default=0)
        cpus = reservation.cpus or min(reservation.threads, largest) or 1
        options = {"num_cpus": cpus, "memory": reservation.memory, "max_concurrency": 2}
        fitter: Any = ray.remote(Fitter).options(**options).remote()
        version = fitter.version.remote()
        _await_node(reservation, cpus, version)
        try:
            found = ray.get(version)
        except ray.exceptions.RayError as error:  # No table has been sent, so the text holds none of it.
            log.warning("A job could not start on a Ray node: %s", error)
            continue
        if found != __version__:
            raise WorkerLost(f"The node has boostd {found}, and the service {__version__}. {_INSTALL}")
        return fitter
    raise WorkerLost(f"The job could not start on a node; the service's log has the cause. {_INSTALL}")


def _await_node(reservation: Reservation, cpus: int, version: Any) -> None:
    """Wait as long as it takes for a busy node, but not for one that does not exist."""
    import ray

    deadline = time.monotonic() + reservation.wait_seconds
    while not ray.wait([version], timeout=1)[0]:
        if any(size[0] >= cpus and size[1] >= (reservation.memory or 0) for size in _node_sizes()):
            deadline = time.monotonic() + reservation.wait_seconds
        elif time.monotonic() > deadline:
            raise WorkerLost(
                f"No node of the cluster has room for a fit, which reserves {cpus} CPUs. "
                "Add one, or lower BOOSTD_RAY_CPUS or BOOSTD_RAY_MEMORY_BYTES."
            )
