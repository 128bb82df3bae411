"""Every kind of hard use at once, against one service on loopback with a budget of 2 GiB.

Beside it, the API key keeps fitting and one client keeps predicting single rows. The exit code is 1 if the
service leaves its budget, loses a version, refuses a fit, lets the p99 of those rows pass 50 ms, or leaves
a kind of client waiting to the end. A run needs about a minute for every kind to have its turn.
Memory is the sum of the processes' proportional set sizes, which counts their shared libraries once.
"""

import argparse
import asyncio
import gzip
import io
import multiprocessing
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import orjson
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.harness import table
from benchmarks.serving import Server
from boostd.cli.serve import allow_many_connections
from boostd.tables.payload import CSV, JSON, PARQUET

BUDGET = 2**31
MOST_P99_MS = 50
API_KEY, PREDICT_KEY = "api-key", "predict-key"
SETTINGS = {"BOOSTD_MEMORY_BYTES": BUDGET, "BOOSTD_API_KEY": API_KEY, "BOOSTD_PREDICT_KEY": PREDICT_KEY}


def head(path, length, key=PREDICT_KEY, content_type=JSON, *more):
    lines = [f"POST {path} HTTP/1.1", "Host: localhost", f"Authorization: Bearer {key}"]
    lines += [f"Content-Type: {content_type}", f"Content-Length: {length}", *more]
    return "\r\n".join([*lines, "\r\n"]).encode()


def post(path, body, *details):
    return head(path, len(body), *details) + body


def parquet(rows, **cells):
    """A table that repeats each column's cell, or its list of cells, and so packs into almost nothing."""
    sink = io.BytesIO()
    columns = {
        name: np.resize(cell, rows) if np.ndim(cell) else pa.repeat(cell, rows)
        for name, cell in (cells or {"a": 1.0}).items()
    }
    pq.write_table(pa.table(columns), sink)
    return sink.getvalue()


def amounts(rows):
    values = np.random.default_rng(0).uniform(10_000, 99_999, rows)
    return "".join(["a\n", *(f'"{value:,.2f}"\n' for value in values)]).encode()


def fit_models(client):
    """`number` is a regressor and `many` has 50 classes. Both take one column, `a`."""
    a = np.random.default_rng(0).normal(size=1000)
    for model, y in {"number": 3 * a, "many": np.char.add("c", (np.arange(1000) % 50).astype(str))}.items():
        request = {"X": {"a": a.tolist()}, "y": y.tolist(), "params": {"n_estimators": 5, "max_depth": 2}}
        client.put(f"/models/{model}", json=request).raise_for_status()


def memory_of(server):
    total = 0
    for process in [psutil.Process(server.process.pid), *server.children()]:
        with suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total


async def reads(reader, _):
    """The status, once the whole answer has arrived."""
    status, *headers = (await reader.readuntil(b"\r\n\r\n")).split(b"\r\n")
    left = next(int(line[15:]) for line in headers if line.startswith(b"content-length:"))
    while left:
        left -= len(await reader.readexactly(min(left, 2**20)))
    return status[9:12].decode()


async def never_reads(_, writer):
    writer.transport.pause_reading()
    await asyncio.sleep(45)
    return "unread"


async def leaves(*_):
    await asyncio.sleep(0.5)
    return "left"


async def waits(reader, _):
    with suppress(TimeoutError):
        await asyncio.wait_for(reader.read(), 60)
        return "closed"
    return "left open"


async def trickles(reader, writer):
    answer = asyncio.ensure_future(reads(reader, writer))
    try:
        while not (await asyncio.wait([answer], timeout=22))[0]:
            writer.write(b" ")
        return answer.result()
    finally:
        answer.cancel()


def abuses():
    """By name: how many clients, what each sends, what it does next, and the seconds until it comes back."""
    predict, proba = "/models/number/predict", "/models/many/predict_proba"
    millions = post(predict, parquet(2_000_000), PREDICT_KEY, PARQUET)
    packed, coding = gzip.compress(b"a\n" + b"1\n" * 500_000), "Content-Encoding: gzip"
    dates = parquet(400_000, y=[0, 1, 1], **{f"d{k}": np.datetime64("2024-01-01", "s") for k in range(100)})
    return {
        "2 million rows, never read": (30, millions, never_reads, 1),
        "2 million rows, and the client leaves": (30, millions, leaves, 10),
        "25 million values, predict key": (1, post(proba, packed, PREDICT_KEY, CSV, coding), reads, 3),
        "25 million values, API key": (1, post(proba, packed, API_KEY, CSV, coding), reads, 30),
        "Uploads that trickle": (430, head(predict, 10**6) + b" " * 990_000, trickles, 30),
        "Nothing sent": (1100, b"", waits, 1),
        "Headers never finished": (100, head(predict, 100)[:-2], waits, 1),
        "Headers and no body": (100, head(predict, 100), waits, 1),
        "870 kB of amounts": (1, post(predict, amounts(72_500), PREDICT_KEY, CSV), reads, 2),
        "One row of Parquet": (1, post(predict, parquet(1), PREDICT_KEY, PARQUET), reads, 1),
        "A fit of 400,000 × 100 dates": (1, post("/models?target=y", dates, API_KEY, PARQUET), reads, 20),
        "A wrong key and 8 MB": (1, post("/models", bytes(8_000_000), "wrong"), reads, 5),
    }


def misuse(port, seconds):
    """Counts of each abuse's outcomes."""
    kinds = abuses()
    outcomes = {name: Counter() for name in kinds}

    async def client(name, delay, request, then, pause):
        await asyncio.sleep(delay)
        while True:
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            try:
                writer.write(request)
                outcome = await then(reader, writer)
            except (ConnectionError, asyncio.IncompleteReadError):
                outcome = "closed"
            finally:
                writer.transport.abort()
            outcomes[name][outcome] += 1
            await asyncio.sleep(pause)

    async def run():
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds), asyncio.TaskGroup() as clients:
                for name, (n_clients, *habit) in kinds.items():
                    for index in range(n_clients):  # They arrive over five seconds.
                        clients.create_task(client(name, 5 * index / n_clients, *habit))

    asyncio.run(run())
    return outcomes


def predict_rows(port, seconds):
    """Milliseconds for one-row predictions at 100 a second, each from when it was due."""
    request, times = post("/models/number/predict", orjson.dumps({"X": [[1.0]]})), []

    async def run():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        start = time.perf_counter()
        for due in start + np.arange(0, seconds, 0.01):
            await asyncio.sleep(due - time.perf_counter())
            writer.write(request)
            assert await reads(reader, writer) == "200"
            times.append(1000 * (time.perf_counter() - due))
        writer.close()

    asyncio.run(run())
    return times


def keep_fitting(client, seconds):
    """Each acknowledged version's own label, the seconds of each fit, and the count of refusals."""
    X = np.random.default_rng(0).normal(size=(5000, 8)).round(3)
    labels, times, refused, end = {}, [], 0, time.monotonic() + seconds
    while (start := time.monotonic()) < end:
        label = f"yes {len(times)}"
        y = np.where(X[:, 0] > 0, label, "no")
        request = {"X": X.tolist(), "y": y.tolist(), "params": {"n_estimators": 20}}
        response = client.put("/models/refitted", json=request)
        times.append(time.monotonic() - start)
        if response.is_success:
            labels[response.json()["version"]] = label
        else:
            refused += 1
        time.sleep(2)
    return labels, times, refused


def is_intact(client, version, label):
    response = client.post(f"/models/refitted/predict?version={version}", json={"X": [[2] * 8]})
    return response.is_success and response.json()["predictions"] == [label]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    seconds = parser.parse_args().seconds
    allow_many_connections()
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder), "--no-access-log", **SETTINGS) as server,
        ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as processes,
        ThreadPoolExecutor(1) as threads,
    ):
        fit_models(server.client)
        abusing, predicting = (
            processes.submit(each, server.port, seconds) for each in (misuse, predict_rows)
        )
        fitting, peak = threads.submit(keep_fitting, server.client, seconds), 0
        while not (abusing.done() and fitting.done()):
            peak = max(peak, memory_of(server))
            time.sleep(0.1)
        outcomes, times, (labels, fits, refused) = abusing.result(), predicting.result(), fitting.result()
        server.kill()
        server.start()
        kept = sum(is_intact(server.client, *each) for each in labels.items())

    median, p99, worst = np.percentile(times, [50, 99, 100])
    counts = [
        [name, ", ".join(f"{n:,} × {what}" for what, n in seen.items())] for name, seen in outcomes.items()
    ]
    print(table(["Abuse", "Outcomes"], sorted(counts)), end="\n\n")
    results = {
        "Peak memory of all processes": f"{peak / 2**20:,.0f} MiB of {BUDGET / 2**20:,.0f}",
        "Acknowledged versions kept, after kill -9": f"{kept} of {len(labels)}",
        "The API key's fits": f"{len(labels)} of {len(fits)}, the slowest in {max(fits):.1f} s",
        f"{len(times):,} one-row predictions": f"median {median:.1f} ms, p99 {p99:.1f}, worst {worst:.0f}",
    }
    print(table([f"In {seconds:g} s", ""], results.items()))
    stuck = any("left open" in seen or not seen for seen in outcomes.values())
    raise SystemExit(int(peak > BUDGET or kept < len(labels) or refused > 0 or p99 > MOST_P99_MS or stuck))


if __name__ == "__main__":
    main()
