"""The service under abuse: kill -9 during refits, a soak under refits, and latency beside large requests.

`python -m benchmarks.resilience [kills|soak|latency]...`. The tests run short versions of the first two.
"""

import argparse
import itertools
import random
import socket
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import orjson
import psutil

from benchmarks.harness import table
from benchmarks.serving import Server, until

ROWS = [[0, 0], [1, 1], [1, 0], [0, 1]]


def refit_request(serial: int) -> dict[str, Any]:
    """The labels carry the serial number, and the trees its parity, so that a mixed answer shows."""
    first, second = (f"{serial}-a", f"{serial}-b") if serial % 2 else (f"{serial}-b", f"{serial}-a")
    return {"X": ROWS, "y": [first, second, second, first], "params": {"n_estimators": 50}}


def serial_of(answer: dict[str, Any]) -> int:
    """The request that made the model behind this answer about ROWS[0], once its parts are seen to agree."""
    serial = int(answer["classes"][0].removesuffix("-a"))
    assert answer["classes"] == [f"{serial}-a", f"{serial}-b"], answer
    assert (answer["probabilities"][0][0] > 0.5) == bool(serial % 2), answer
    return serial


@contextmanager
def refitting(servers: Sequence[Server], model: str, serials: Iterator[int]) -> Iterator[dict[int, int]]:
    """Refit without pause, from two clients. Yields the serial number of each acknowledged version."""
    acknowledged: dict[int, int] = {}
    done = threading.Event()

    def refit(server: Server) -> None:
        with suppress(httpx.TransportError):  # The server was killed.
            while not done.is_set():
                serial = next(serials)
                reply = server.client.put(f"/models/{model}", json=refit_request(serial))
                assert acknowledged.setdefault(reply.raise_for_status().json()["version"], serial) == serial

    with ThreadPoolExecutor(2) as threads:
        clients = [threads.submit(refit, server) for server in (servers[0], servers[-1])]
        try:
            until(lambda: acknowledged or any(client.done() for client in clients))
            yield acknowledged
        finally:
            done.set()
    for client in clients:
        client.result()


def kill_rounds(servers: Sequence[Server], rounds: int, seed: int = 0) -> int:
    """Kill the servers by turns in mid-refit. Returns the number of acknowledged versions, all intact."""
    chance, serials, model = random.Random(seed), itertools.count(), f"killed-{seed}"
    known: set[int] = set()
    total = 0
    for victim in itertools.islice(itertools.cycle(servers), rounds):
        with refitting([victim], model, serials) as acknowledged:
            time.sleep(chance.uniform(0, 0.2))
            workers = victim.children()
            victim.kill()
        client = victim.start().client
        assert not [worker for worker in workers if is_running(worker)]
        assert not any(client.get(f"/jobs?status={state}").json()["total"] for state in ("queued", "running"))

        stored = [each["version"] for each in client.get(f"/models/{model}/versions").json()["versions"]]
        assert stored == list(range(1, len(stored) + 1))
        assert known | acknowledged.keys() <= set(stored)
        for version, server in itertools.product(set(stored) - known, servers):
            reply = server.client.post(
                f"/models/{model}/predict_proba?version={version}", json={"X": ROWS[:1]}
            )
            serial = serial_of(reply.raise_for_status().json())
            assert acknowledged.get(version, serial) == serial
        assert client.get(f"/models/{model}").json()["version"] == stored[-1]
        known = set(stored)
        total += len(acknowledged)
    return total


def is_running(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Connection:
    """Bare HTTP, so that the client costs far less than the server."""

    def __init__(self, server: Server) -> None:
        self._socket = socket.create_connection(("127.0.0.1", server.port))
        self._replies = self._socket.makefile("rb")
        self._key = server.client.headers.get("Authorization", "")

    def __enter__(self) -> "Connection":
        return self

    def __exit__(self, *_: object) -> None:
        self._replies.close()
        self._socket.close()

    def post(self, path: str, body: bytes, times: int = 1) -> list[bytes]:
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: {self._key}\r\n"
        head += f"Content-Length: {len(body)}\r\n\r\n"
        for part in [head.encode(), body] if len(body) > 2**20 else [(head.encode() + body) * times]:
            self._socket.sendall(part)
        return [self._read() for _ in range(times)]

    def _read(self) -> bytes:
        status, *headers = iter(self._replies.readline, b"\r\n")
        body = self._replies.read(next(int(h[15:]) for h in headers if h.startswith(b"content-length:")))
        assert status.startswith(b"HTTP/1.1 20"), body
        return body


def soak(servers: Sequence[Server], predictions: int) -> tuple[int, list[float]]:
    """Predict under continuous refits. Returns the versions seen, and the memory in MB at each tenth."""
    body, process = orjson.dumps({"X": ROWS[:1]}), psutil.Process(servers[0].process.pid)
    answers: set[bytes] = set()
    memory = []
    with refitting(servers, "soaked", itertools.count()) as acknowledged:
        for tenth, server in zip(range(10), itertools.cycle(servers)):
            until(lambda tenth=tenth: len(acknowledged) > tenth)  # A short soak must not outrun the refits.
            with Connection(server) as connection:
                for _ in range(predictions // 500):
                    answers.update(connection.post("/models/soaked/predict_proba", body, 50))
            memory.append(process.memory_info().rss / 1e6)
    for answer in map(orjson.loads, answers):
        assert acknowledged[answer["version"]] == serial_of(answer)
    return len(answers), memory


def latencies(server: Server, row: bytes, load: Callable[[], object]) -> list[float]:
    """Milliseconds for one-row predictions at 500 a second, each from when it was due, while `load` runs."""
    times = []
    with Connection(server) as connection, ThreadPoolExecutor(1) as threads:
        running, start = threads.submit(load), time.perf_counter()
        while not running.done():
            due = start + len(times) / 500
            time.sleep(max(0, due - time.perf_counter()))
            connection.post("/models/steady/predict_proba", row)
            times.append((time.perf_counter() - due) * 1000)
        running.result()
    return times


def latency_table(server: Server) -> str:
    X = np.random.default_rng(0).normal(size=(365_000, 28))
    y = (X[:, 0] * X[:, 1] + X[:, 2] > 0).astype(int)

    def body(rows: int, **rest: object) -> bytes:
        return orjson.dumps({"X": X[:rows], **rest}, option=orjson.OPT_SERIALIZE_NUMPY)

    def post(path: str, content: bytes, times: int) -> None:
        with Connection(server) as connection:
            for _ in range(times):
                connection.post(path, content)

    params = {"preset": "leafwise"}
    server.client.put("/models/steady", content=body(20_000, y=y[:20_000], params=params)).raise_for_status()
    fit, batch = body(len(X), y=y, params=params), body(91_000)
    loads = {
        "Nothing else": lambda: time.sleep(2),
        f"A {len(fit) / 1e6:.0f} MB JSON fit uploads and trains": lambda: post("/models", fit, 1),
        f"{len(batch) / 1e6:.0f} MB predictions run": lambda: post("/models/steady/predict_proba", batch, 8),
    }
    rows = []
    for name, load in loads.items():
        times = latencies(server, body(1), load)
        rows.append([name, len(times), *(f"{ms:.1f}" for ms in np.percentile(times, [50, 99, 100]))])
    return table(["While", "One-row predictions", "Median ms", "p99 ms", "Worst ms"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["latency", "soak", "kills"])
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--predictions", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder), "--no-access-log") as server:
        if "latency" in options.parts:
            print(latency_table(server), end="\n\n")
        if "soak" in options.parts:
            versions, memory = soak([server], options.predictions)
            row = [f"{options.predictions:,}", versions, " ".join(f"{mb:.0f}" for mb in memory)]
            print(
                table(["Sound predictions", "Versions that answered", "MB at each tenth"], [row]), end="\n\n"
            )
        if "kills" in options.parts:
            kept = kill_rounds([server], options.rounds, options.seed)
            print(table(["Rounds of kill -9", "Acknowledged versions, all intact"], [[options.rounds, kept]]))


if __name__ == "__main__":
    main()
