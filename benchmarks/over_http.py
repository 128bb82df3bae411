"""Predicting and fitting over HTTP, beside a hand-made FastAPI server and MLServer, which both use LightGBM.

Every server has one core and a model of 100 trees of 31 leaves. The load comes from wrk, on another core.
boostd checks a key and keeps metrics; the peers do neither. Nobody writes an access log.
Needs Linux, wrk, and the environment that `make bench` makes for MLServer.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import httpx
import numpy as np
import orjson

from benchmarks.harness import race, table
from benchmarks.serving import ROOT, Server, free_port, until
from benchmarks.tables import synthetic

MLSERVER = Path(os.environ.get("MLSERVER_VENV", ROOT / ".venv-mlserver")) / "bin/mlserver"
HEADERS = {"Authorization": "Bearer bench", "Content-Type": "application/json"}
CONNECTIONS = 16
ROUNDS = 3  # Of one second each. The entrants take turns, and each one's best counts.

_dumps = partial(orjson.dumps, option=orjson.OPT_SERIALIZE_NUMPY)


def on_core(index, *command):
    return ["taskset", "--cpu-list", str(sorted(os.sched_getaffinity(0))[index]), *map(str, command)]


def send(method, url, body):
    response = httpx.request(method, url, content=body, headers=HEADERS, timeout=600, trust_env=False)
    return response.raise_for_status().json()


def requests_a_second(url, body, folder):
    (folder / "body").write_bytes(body)
    script = folder / "post.lua"
    script.write_text(f'wrk.method = "POST"\nwrk.body = io.open([[{folder / "body"}]], "rb"):read("*a")\n')
    headers = [f"--header={name}: {value}" for name, value in HEADERS.items()]
    command = on_core(1, "wrk", "-t1", f"-c{CONNECTIONS}", "-d1s", "-s", script, *headers, url)
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    if "Non-2xx" in report or "Socket errors" in report:
        raise RuntimeError(report)
    send("POST", url, body)  # Answered after those that wrk left behind, which would slow the next entrant.
    return float(re.search(r"Requests/sec:\s+([\d.]+)", report)[1])


@contextmanager
def mlserver(folder, model):
    """It serves the model twice, without and with adaptive batching, so that the better can be counted."""
    port = free_port()
    settings = {"host": "127.0.0.1", "http_port": port, "grpc_port": free_port(), "parallel_workers": 0}
    (folder / "settings.json").write_bytes(_dumps(settings | {"debug": False, "metrics_endpoint": None}))
    for name, options in {
        "plain": {},
        "batched": {"max_batch_size": CONNECTIONS, "max_batch_time": 0.002},
    }.items():
        (folder / name).mkdir()
        (folder / name / "model.bst").write_text(model)
        about = {"name": name, "implementation": "mlserver_lightgbm.LightGBMModel"}
        (folder / name / "model-settings.json").write_bytes(_dumps(about | options))

    def is_ready():
        if process.poll() is not None:
            raise RuntimeError((folder / "log").read_text())
        try:
            return all(
                httpx.get(f"{url}/{name}/ready", trust_env=False).is_success for name in ("plain", "batched")
            )
        except httpx.TransportError:
            return False

    url, env = f"http://127.0.0.1:{port}/v2/models", os.environ | {"OMP_NUM_THREADS": "1"}
    command = on_core(0, MLSERVER, "start", folder)
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log) as process,
    ):
        try:
            until(is_ready)
            yield url
        finally:
            process.kill()


def start_servers(stack, folder):
    """The addresses of boostd and of the hand-made server."""
    ours = on_core(0, sys.executable, "-m", "boostd", "serve", "--no-access-log", "--threads=1")
    theirs = on_core(0, sys.executable, "-m", "uvicorn", "benchmarks.handmade_server:app", "--no-access-log")
    theirs += ["--loop=uvloop", "--http=httptools", "--no-proxy-headers", "--no-server-header"]
    servers = Server(folder, command=ours, BOOSTD_API_KEY="bench"), Server(folder, command=theirs)
    return [stack.enter_context(server).url for server in servers]


def fit_body(rows):
    return _dumps({"X": rows.X, "y": rows.y.astype(int), "params": {"preset": "leafwise"}})


def time_predictions(ours, handmade, theirs, X, folder):
    rows = _dumps({"X": X})
    tensor = _dumps({"inputs": [{"name": "X", "shape": X.shape, "datatype": "FP64", "data": X.ravel()}]})
    entrants = [
        (f"{ours}/models/m/predict_proba", rows),
        (f"{ours}/v2/models/m/infer", tensor),
        (f"{handmade}/models/m/predict_proba", rows),
        (f"{theirs}/plain/infer", tensor),
        (f"{theirs}/batched/infer", tensor),
    ]
    rates = [[requests_a_second(*entrant, folder) for entrant in entrants] for _ in range(ROUNDS)]
    native, protocol, by_hand, *by_mlserver = np.max(rates, axis=0)
    peers = by_hand, max(by_mlserver)
    return [
        [f"{route}, {len(X):,} row{'s' * (len(X) > 1)}", f"{rate:,.0f}/s"]
        + [f"{peer:,.0f}/s ({rate / peer:.1f}x)" for peer in peers]
        for route, rate in (("`predict_proba`", native), ("`/v2` `infer`", protocol))
    ]


def predictions(ours, handmade, folder, stack):
    rows, held = synthetic(21_000, 28).split(1000)
    send("PUT", f"{ours}/models/m", fit_body(rows))
    model = send("PUT", f"{handmade}/models/m", fit_body(rows))["model"]
    (folder / "mlserver").mkdir()
    theirs = stack.enter_context(mlserver(folder / "mlserver", model))
    return [
        line for X in (held.X[:1], held.X) for line in time_predictions(ours, handmade, theirs, X, folder)
    ]


def fits(ours, handmade):
    rows, held = synthetic(120_000, 28).split(20_000)
    body, urls = fit_body(rows), (ours, handmade)
    seconds = race({url: partial(send, "PUT", f"{url}/models/large", body) for url in urls})
    losses = []
    for url in urls:
        answer = send("POST", f"{url}/models/large/predict_proba", _dumps({"X": held.X}))
        losses.append(-np.log(np.choose(held.y.astype(int), np.transpose(answer["probabilities"]))).mean())
    work = f"Fit from 100,000 × 28 of JSON ({len(body) / 1e6:.0f} MB)"
    mine, other = seconds.values()
    return [
        [work, f"{mine:.2f} s", f"{other:.2f} s ({other / mine:.1f}x)", ""],
        ["Held-out log loss of that fit", *(f"{loss:.4f}" for loss in losses), ""],
    ]


def main(parts=("predict", "fit")):
    if not (shutil.which("wrk") and shutil.which("taskset") and MLSERVER.exists()):
        raise SystemExit(
            "This benchmark needs wrk and taskset on the PATH. Install them, and run: make bench"
        )
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)
        urls = start_servers(stack, folder)
        lines = fits(*urls) if "fit" in parts else []
        if "predict" in parts:
            lines = predictions(*urls, folder, stack) + lines
    print(table(["Work, on one core", "boostd", "FastAPI and LightGBM", "MLServer and LightGBM"], lines))


if __name__ == "__main__":
    main(sys.argv[1:] or ("predict", "fit"))
