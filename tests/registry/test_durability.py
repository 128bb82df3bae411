import json
import resource
import socket
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import psutil
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from benchmarks.resilience import is_running, kill_rounds, soak
from benchmarks.serving import ROOT, until
from boostd.errors import CannotStart
from boostd.registry.database import VERSION_TABLE, Database
from boostd.registry.engines import SQLite
from boostd.registry.tables import metadata
from tests.support import (
    ROWS,
    TINY,
    answer,
    labelled,
    metric,
    ok,
    refused,
    start_job,
    training,
    version_numbers,
)


def test_kills_during_refits_lose_nothing_and_leave_nothing(start_server, tmp_path):
    server = start_server(TMPDIR=tmp_path)
    assert kill_rounds([server], 2) >= 2
    assert not list(tmp_path.iterdir())
    assert len(list((server.data_dir / "processes").iterdir())) == 1


def cut_upload(server, model):
    body = json.dumps(labelled("cut")).encode().ljust(2**17)  # Only a long one is counted as it arrives.
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        head = f"PUT /models/{model} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body) + 9}\r\n\r\n"
        connection.sendall(head.encode() + body)  # What did arrive is a whole request by itself.
        until(lambda: metric(server.client, "boostd_body_bytes") == len(body))
    until(lambda: metric(server.client, "boostd_body_bytes") == 0)


def test_refits_that_fail_leave_the_old_model_before_and_after_a_restart(start_server):
    server = start_server()
    client = server.client
    ok(client.put("/models/old", json=labelled("old")), 201)
    before = answer(client, "old")

    refused(client.put("/models/old", json=labelled("new") | {"X": [[0], [1, 1], [], []]}), 422)
    cut_upload(server, "old")

    for worker in server.children():  # Each runs out of memory at its next large allocation.
        worker.rlimit(resource.RLIMIT_AS, (worker.memory_info().vms + 2**24,) * 2)
    assert client.put("/models/old", content=json.dumps(TINY) + " " * 2**26).status_code in (413, 503)

    for worker in server.children():
        worker.kill()
        until(lambda worker=worker: not is_running(worker))
    training(client, job := start_job(client, "old"))
    ok(client.delete(f"/jobs/{job}"))

    assert answer(client, "old") == before
    server.restart()
    assert answer(client, "old") == before
    assert version_numbers(client, "old") == [1]


def test_predictions_under_refits_never_mix_versions(server):
    loaded = metric(server.client, "boostd_models_loaded")
    versions, _ = soak([server], 10_000)
    assert versions > 1
    assert metric(server.client, "boostd_models_loaded") == loaded + 1


def test_a_backup_restores_and_a_damaged_model_harms_no_other(server, start_server, tmp_path):
    for model in ("sound", "torn", "torn"):
        server.client.put(f"/models/{model}", json=labelled(model)).raise_for_status()
    backup = [sys.executable, "-m", "boostd", "backup", tmp_path / "boostd.db", "--data-dir", server.data_dir]
    subprocess.run(backup, cwd=ROOT, check=True, capture_output=True)
    assert subprocess.run(backup, cwd=ROOT, capture_output=True).returncode == 1  # It never overwrites.
    with closing(sqlite3.connect(tmp_path / "boostd.db")) as database, database:
        database.execute("""
            UPDATE boostd_parts SET data = substr(data, 1, length(data) / 2)
            WHERE key = (SELECT key FROM boostd_versions WHERE model = 'torn' AND number = 2)
        """)

    client = start_server(BOOSTD_DATA_DIR=tmp_path).client
    assert metric(client, "boostd_models_loaded") == 0
    assert "Version 2" in refused(client.post("/models/torn/predict", json={"X": ROWS}), 503, "damaged_model")
    assert answer(client, "sound") == answer(server.client, "sound")
    ok(client.post("/models/torn/rollback", json={"version": 1}))
    refused(client.post("/models/torn/rollback", json={"version": 2}), 503, "damaged_model")
    assert answer(client, "torn") == answer(server.client, "torn", version=1)


def test_migrations_build_the_layout_and_a_later_one_is_left_alone(tmp_path):
    backend = SQLite(tmp_path)
    with closing(Database(backend)) as database:
        database.migrate()
        with backend.engine.begin() as connection:
            context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
            assert compare_metadata(context, metadata) == []
            connection.exec_driver_sql(f"UPDATE {VERSION_TABLE} SET version_num = '9999'")
        with pytest.raises(CannotStart, match="later release"):
            database.migrate()


def test_a_faulty_statement_is_not_taken_for_a_lost_database(server):
    with closing(sqlite3.connect(server.data_dir / "boostd.db", isolation_level=None)) as database:
        database.execute("ALTER TABLE boostd_versions RENAME COLUMN summary TO misplaced")
        try:
            assert "statement" in refused(server.client.get("/models"), 500)
            assert ok(server.client.get("/health/ready"))["database"]
        finally:
            database.execute("ALTER TABLE boostd_versions RENAME COLUMN misplaced TO summary")
    assert "no such column" in server.log


def test_stored_models_serve_before_any_worker_has_started(start_server):
    server = start_server()
    ok(server.client.put("/models/early", json=TINY), 201)
    before = answer(server.client, "early")
    server.stop()
    with ThreadPoolExecutor(1) as threads:
        ended = server.process
        starting = threads.submit(server.start)
        (worker,) = until(lambda: server.process is not ended and list(filter(is_worker, server.children())))
        worker.suspend()  # As a machine that is busy enough leaves it.
        try:
            assert answer(starting.result(60).client, "early") == before
        finally:
            worker.resume()


def is_worker(process):
    with suppress(psutil.NoSuchProcess):
        return "boostd.jobs.worker" in process.cmdline()
