"""Starting, stopping, and several serving processes behind one port."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx

from benchmarks.resilience import is_running
from benchmarks.serving import ROOT, until
from boostd.core.jit.cache import CACHE, UNUSED_BY_KERNELS
from tests.support import SLOW, TINY, answer, labelled, noise, ok, refused, start_job, training


def test_sigterm_lets_short_jobs_finish_and_fails_long_ones(start_server):
    server = start_server(BOOSTD_DRAIN_SECONDS=6, BOOSTD_CONCURRENT_FITS=2)
    client = server.client
    ok(client.put("/models/long", json=TINY), 201)
    before = answer(client, "long")
    with ThreadPoolExecutor(1) as threads:
        waiting = threads.submit(client.put, "/models/long", json=SLOW)
        training(client, until(lambda: ok(client.get("/jobs?status=running"))["jobs"])[0]["id"])
        short = start_job(client, "short", SLOW | {"params": SLOW["params"] | {"time_budget": 0.5}})
        training(client, short)
        workers = server.children()
        server.stop()
    assert "stopped" in refused(waiting.result(), 503)
    assert workers
    assert not any(map(is_running, workers))
    assert sorted(path.name for path in server.data_dir.rglob("*") if path.is_file()) == [
        "boostd.db",
        "boostd.reserve",
    ]
    server.start()
    assert ok(client.get(f"/jobs/{short}"))["status"] == "succeeded"
    assert answer(client, "long") == before


def test_workers_share_models_jobs_and_metrics_and_end_with_their_supervisor(start_server):
    server = start_server("--workers", "2")
    until(lambda: len(set(re.findall(r'process="(\w+)"', server.client.get("/metrics").text))) == 2)
    limits = httpx.Limits(max_keepalive_connections=0)  # Each request may reach either process.
    with httpx.Client(base_url=server.url, limits=limits, timeout=60, trust_env=False) as client:
        for name in ("a", "b"):
            job = start_job(client, "common", labelled(name))
            until(lambda job=job: ok(client.get(f"/jobs/{job}"))["result"])
            with ThreadPoolExecutor(8) as threads:
                until(
                    lambda name=name: all(
                        f"{name}-yes".encode() in each
                        for each in threads.map(answer, [client] * 16, ["common"] * 16)
                    ),
                    5,
                )
    family = server.children()
    assert len(family) >= 2
    server.kill()
    until(lambda: not any(map(is_running, family)))


def test_a_start_that_cannot_work_says_why_in_a_line(tmp_path):
    def refusal(**env):
        command = [sys.executable, "-m", "boostd", "serve", "--port=0", "--data-dir", tmp_path]
        ended = subprocess.run(
            command, cwd=ROOT, env=os.environ | env, capture_output=True, text=True, timeout=200
        )
        assert ended.returncode
        assert "Traceback" not in ended.stderr
        return ended.stderr

    assert "BOOSTD_MAX_QUEUE" in refusal(BOOSTD_MAX_QUEUE="many")
    (tmp_path / "psycopg.py").write_text("raise ModuleNotFoundError")
    assert "[postgres]" in refusal(BOOSTD_DATABASE_URL="postgresql:///models", PYTHONPATH=str(tmp_path))
    (tmp_path / "boostd.db").write_text("This is no database. " * 100)
    assert "not a database" in refusal()


def test_a_checkout_serves_under_the_name_app(start_server):
    """Without the compiler, because each name of the package has kernels of its own."""
    server = start_server(command=[sys.executable, "-m", "uvicorn", "app.main:app"], NUMBA_DISABLE_JIT=1)
    ok(server.client.put("/models/plain", json=labelled("app")), 201)
    assert b"app-yes" in answer(server.client, "plain")


def test_help_imports_nothing_heavy():
    check = "import sys, boostd.cli; sys.exit(bool({'numpy', 'fastapi', 'pydantic'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", check], cwd=ROOT, check=True)


def cache_folder(cwd, **env):
    """Where a fresh process, which must be able to import every kernel, caches them."""
    show = [sys.executable, "-c", "import boostd.core.warmup as warmup; print(warmup.CACHE)"]
    return subprocess.check_output(show, cwd=cwd, env=os.environ | env, text=True).strip()


def test_a_read_only_install_starts(start_server, server, tmp_path):
    (tmp_path / "file").touch()
    nowhere = {"XDG_CACHE_HOME": str(tmp_path / "file" / "cache")}  # Not even root can make this.
    assert cache_folder(ROOT, **nowhere) == "None"
    # The service falls back on its data folder. Kernels are put there first, to spare the test a compile.
    shutil.copytree(CACHE, tmp_path / "cache" / CACHE.relative_to(CACHE.parents[2]))
    homeless = start_server(BOOSTD_DATA_DIR=tmp_path, **nowhere)
    ok(homeless.client.post("/models", json=TINY), 201)
    assert "Compiling" not in homeless.log


EDIT_EACH_CORE_FILE = """
import importlib, pathlib
from app.core.jit import cache

for source in pathlib.Path("app/core").rglob("*.py"):
    before = cache.CACHE
    source.write_text(source.read_text() + "# An upgrade.\\n")
    if importlib.reload(cache).CACHE != before:
        print(source)
"""


def test_a_change_to_any_kernel_file_leaves_the_cache_behind(tmp_path):
    shutil.copytree(ROOT / "app", tmp_path / "app")
    env = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    noticed = subprocess.check_output(
        [sys.executable, "-c", EDIT_EACH_CORE_FILE], cwd=tmp_path, env=env, text=True
    )
    sources = {str(path.relative_to(tmp_path)) for path in tmp_path.glob("app/core/**/*.py")}
    assert set(noticed.split()) == {name for name in sources if name.split("/")[2] not in UNUSED_BY_KERNELS}
    assert "app/core/jit/intrinsics.py" in noticed


def test_a_first_start_says_what_it_is_doing_and_can_be_interrupted(tmp_path):
    command = [sys.executable, "-m", "boostd", "serve", "--port=0", "--data-dir", tmp_path]
    env = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    with subprocess.Popen(command, cwd=ROOT, env=env, stderr=subprocess.PIPE, text=True) as process:
        said = next(line for line in process.stderr if "Compiling" in line or "Ready" in line)
        process.send_signal(signal.SIGINT)
    assert "Compiling" in said
    assert process.returncode == 128 + signal.SIGINT


def test_threaded_kernels_run_side_by_side_with_fits(server):
    client, request = server.client, noise(n_estimators=300)
    ok(client.put("/models/threaded", json=request), 201)
    job, body = start_job(client, "beside"), json.dumps({"X": request["X"] * 4})
    with ThreadPoolExecutor(4) as threads:
        replies = list(
            threads.map(lambda _: client.post("/models/threaded/predict", content=body), range(16))
        )
    assert all(ok(reply) == ok(replies[0]) for reply in replies)
    assert ok(client.delete(f"/jobs/{job}"))["status"] == "cancelled"
