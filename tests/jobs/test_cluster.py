"""Fits on a real Ray cluster of two nodes, on loopback."""

import importlib.util
import os
import secrets
import socket
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path
from subprocess import PIPE
from tempfile import TemporaryDirectory

import psutil
import pytest

from benchmarks.serving import Server, free_port, until
from tests.support import ASYNC, TINY, answer, ended, noise, ok, refused, start_job, succeeded, training

# Without the first, Ray replaces a loopback address with the one that it would use to reach the internet.
RAY_ENV = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "GRPC_ENABLE_FORK_SUPPORT": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(),
}


class Ray:
    def __init__(self, folder):
        port, client_port = free_port(), free_port()
        self.address, self.client_address = f"127.0.0.1:{port}", f"ray://127.0.0.1:{client_port}"
        # A head without this file asks cloud metadata services where it is, even with reporting off.
        (folder / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        cache = os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache"))
        places = {"HOME": folder, "RAY_TMPDIR": folder, "XDG_CACHE_HOME": cache}
        self.env = os.environ | RAY_ENV | places
        command = [sys.executable, Path(__file__).with_name("local_ray.py"), str(port), str(client_port)]
        self.process = psutil.Popen(command, env=self.env, stdin=PIPE, stdout=PIPE, text=True, bufsize=1)

    def wait_for(self, state):
        assert f"{state}\n" in iter(self.process.stdout.readline, ""), "Ray has ended."

    def turn_node(self, state):
        self.process.stdin.write("\n")
        self.wait_for(state)

    def fitters(self):
        found = []
        for process in self.process.children(recursive=True):
            with suppress(psutil.Error):
                found += [process] * ("Fitter" in "".join(process.cmdline()))
        return found

    def close(self):
        with self.process:
            for process in [self.process, *self.process.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()


@pytest.fixture(scope="module")
def ray():
    if importlib.util.find_spec("ray") is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Ray is not installed.")
    # A short path, for Ray's sockets.
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder, closing(Ray(Path(folder))) as cluster:
        cluster.wait_for("up")
        yield cluster


@pytest.fixture(scope="module", params=["address", "client_address"])
def client(request, ray, tmp_path_factory):
    """A service on one of the cluster's nodes, and then one that reaches it through Ray Client."""
    address = getattr(ray, request.param)
    with Server(
        tmp_path_factory.mktemp("service"), "--threads=2", BOOSTD_RAY_ADDRESS=address, **RAY_ENV
    ) as server:
        yield server.client


def fit_sampled(client):
    """The rounds, history and probabilities of a fit that draws rows and columns."""
    request = noise(subsample=0.8, max_features=0.5, n_estimators=20)
    job = succeeded(client, start_job(client, "kept", request))
    return job["progress"]["round"], job["result"]["history"], probabilities(client)


def probabilities(client):
    return ok(client.post("/models/kept/predict_proba", json={"X": noise()["X"]}))["probabilities"]


@pytest.fixture(scope="module")
def first_fit(client):
    """Shared, since each job on the cluster takes seconds. It also leaves the service a warm worker."""
    return fit_sampled(client)


def test_the_cluster_gives_the_same_bits_as_a_local_fit(first_fit, server):
    assert first_fit == fit_sampled(server.client)


def test_a_job_passes_over_a_node_that_was_just_lost_and_cancelling_frees_the_other(client, ray, first_fit):
    ray.turn_node("down")
    try:
        job = start_job(client, "cancelled")
        time.sleep(1)  # Long enough to book the dead node, and too short for Ray to notice.
    finally:
        ray.turn_node("up")
    first = training(client, job)["round"]
    until(lambda: training(client, job)["round"] > first)
    assert ray.fitters()
    assert ok(client.delete(f"/jobs/{job}"))["status"] == "cancelled"
    until(lambda: not ray.fitters(), 20)
    refused(client.get("/models/cancelled"), 404)


@pytest.mark.parametrize("client", ["address"], indirect=True)
def test_refusals_come_back_from_the_node(client):
    assert "row 2" in refused(client.put("/models/bad", json=TINY | {"y": [0, None, 1, 0]}), 422)


@pytest.mark.parametrize("client", ["address"], indirect=True)
def test_losing_the_node_leaves_the_old_model_serving_and_work_waits_for_another(
    client, ray, first_fit, server
):
    request = noise(200, n_estimators=5) | {"folds": 2}
    job = start_job(client, "kept")
    training(client, job)
    ray.turn_node("down")
    try:
        assert ended(client, job)["error"]["code"] == "worker_lost"
        assert probabilities(client) == first_fit[-1]
        waiting = ok(client.post("/evaluations", json=request, headers=ASYNC), 202)["id"]
    finally:
        ray.turn_node("up")
    remote, local = succeeded(client, waiting)["result"], ok(server.client.post("/evaluations", json=request))
    assert [each["metrics"] for each in remote["results"]] == [each["metrics"] for each in local["results"]]


def test_a_fit_that_no_node_can_hold_is_given_up(ray):
    script = (
        "from boostd.jobs.cluster import Reservation, drive\n"
        f"drive(Reservation({ray.address!r}, threads=1, cpus=64, memory=None, wait_seconds=0), print, print)"
    )
    run = subprocess.run(
        [sys.executable, "-c", script], env=ray.env, capture_output=True, text=True, timeout=60
    )
    assert "No node of the cluster has room for a fit, which reserves 64 CPUs" in run.stderr


def test_a_cluster_that_is_down_fails_fits_quickly_and_nothing_else(ray, start_server, server):
    ok(server.client.put("/models/for-export", json=TINY), 201)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        client = start_server(BOOSTD_RAY_ADDRESS=f"127.0.0.1:{closed.getsockname()[1]}", **RAY_ENV).client
        assert "cannot be joined" in refused(client.put("/models/a", json=TINY), 503, "worker_lost")
    ok(
        client.post("/models/import?id=a", content=server.client.get("/models/for-export/export").content),
        201,
    )
    assert answer(client, "a") == answer(server.client, "for-export")


def test_a_bad_address_or_a_missing_extra_stops_the_start(start_server):
    with pytest.raises(RuntimeError, match="Write it as ray://HOST:10001"):
        start_server(BOOSTD_RAY_ADDRESS="local")
    without_ray = "import sys; sys.modules['ray'] = None; from boostd.cli import main; main()"
    with pytest.raises(RuntimeError, match=r"pip install \S+\[ray\]"):
        start_server(
            command=[sys.executable, "-c", without_ray, "serve"],
            BOOSTD_RAY_ADDRESS=f"127.0.0.1:{free_port()}",
        )


def test_the_checkouts_name_for_the_package_is_refused_with_the_right_one(start_server):
    with pytest.raises(RuntimeError, match=r"Run `uvicorn boostd\.main:app`"):
        start_server(
            command=[sys.executable, "-m", "uvicorn", "app.main:app"],
            BOOSTD_RAY_ADDRESS=f"127.0.0.1:{free_port()}",
        )
