"""A fit of 6,000,000 × 28 over HTTP: its time beside quantized LightGBM, and its memory. Needs Linux.

`python -m benchmarks.large_fit [float32] [float64] [LightGBM]` runs only the entrants that it names.
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import arrow_fits, learners
from benchmarks.harness import print_table
from benchmarks.learners import held_out_loss
from benchmarks.tables import synthetic

ROWS, HELD_OUT, TREES, THREADS = 6_000_000, 100_000, 30, 2


def memory_of(server):
    """What the service's processes hold for themselves, and all shared memory, which is where a body is."""

    def field(file, name):
        return 1024 * int(Path(file).read_text().partition(f"{name}:")[2].split()[0])

    processes = [server.process, *server.children()]
    return field("/proc/meminfo", "Shmem") + sum(field(f"/proc/{p.pid}/status", "RssAnon") for p in processes)


def boostd(train, test, dtype):
    """It is a new worker's first fit."""
    body = arrow_fits.body_of(arrow_fits.as_arrow(train, dtype))
    with arrow_fits.serving(THREADS) as server, ThreadPoolExecutor(1) as sender:
        idle = peak = memory_of(server)
        start = time.perf_counter()
        fit = sender.submit(
            arrow_fits.fit, server, body, train.n_classes, preset="leafwise", n_estimators=TREES
        )
        while not wait([fit], timeout=0.05).done:
            peak = max(peak, memory_of(server))
        seconds = time.perf_counter() - start
        loss = held_out_loss(test, fit.result()(arrow_fits.as_arrow(test, dtype)))
    memory = f"{(peak - idle) / 1e6:,.0f} MB, {(peak - idle) / len(body):.2f} times the body"
    return [f"boostd from {dtype}", f"{seconds:.1f} s", f"{loss:.4f}", memory]


def light_gbm(train, test):
    train = replace(train, X=train.X.astype(np.float32))
    start = time.perf_counter()
    predict = learners.light_gbm(train, THREADS, n_estimators=TREES, use_quantized_grad=True)
    seconds = time.perf_counter() - start
    return ["LightGBM, quantized", f"{seconds:.1f} s", f"{held_out_loss(test, predict(test.X)):.4f}", ""]


def main(entrants):
    tables = synthetic(ROWS + HELD_OUT, 28).split(HELD_OUT)
    rows = (light_gbm(*tables) if name == "LightGBM" else boostd(*tables, name) for name in entrants)
    print_table([f"{ROWS:,} × 28", "Time", "Held-out log loss", "Peak memory above idle"], rows)


if __name__ == "__main__":
    main(sys.argv[1:] or ["float32", "float64", "LightGBM"])
