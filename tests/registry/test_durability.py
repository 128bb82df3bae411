import json
import os
import resource
import shutil
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing

import psutil
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from benchmarks.resilience import is_running, kill_rounds, soak
from benchmarks.serving import ROOT, Server, until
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
    noise,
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
    body = json.dumps(labelled("cut")).encode()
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


def use_up_slack(server):
    """The write-ahead log's file has room inside it, which small fits could go on using."""
    with closing(sqlite3.connect(server.data_dir / "boostd.db")) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def test_a_write_that_fails_at_commit_leaves_the_old_model(server):
    client, process = server.client, psutil.Process(server.process.pid)
    ok(client.put("/models/cramped", json=TINY), 201)
    before, limits = answer(client, "cramped"), process.rlimit(resource.RLIMIT_FSIZE)
    use_up_slack(server)
    process.rlimit(resource.RLIMIT_FSIZE, (1_000_000, limits[1]))
    try:
        refused(client.put("/models/cramped", json=noise(n_estimators=2000, learning_rate=0.001)), 507)
    finally:
        process.rlimit(resource.RLIMIT_FSIZE, limits)
    assert answer(client, "cramped") == before
    assert version_numbers(client, "cramped") == [1]


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=12m", "tmpfs", disk]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("Mounting a small file system needs root.")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill(disk):
    with (disk / "filler").open("ab", buffering=0) as file, pytest.raises(OSError, match="No space"):  # noqa: PT012
        while True:
            file.write(os.urandom(2**16))


def test_on_a_full_disk_predict_and_delete_work_before_and_after_a_restart(small_disk, tmp_path):
    with Server(tmp_path, BOOSTD_DATA_DIR=small_disk / "data") as server:
        client = server.client
        for model in ("kept", "spare", "extra"):
            ok(client.put(f"/models/{model}", json=TINY), 201)
        before = answer(client, "kept")
        use_up_slack(server)
        fill(small_disk)
        refused(client.put("/models/kept", json=labelled("new")), 507, "disk_full")
        assert answer(client, "kept") == before
        ok(client.delete("/models/spare"), 204)

        server.restart()
        refused(client.put("/models/kept", json=labelled("new")), 507)
        assert answer(client, "kept") == before
        ok(client.delete("/models/extra"), 204)

        (small_disk / "filler").unlink()
        assert ok(client.put("/models/kept", json=TINY))["version"] == 2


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


def test_the_space_of_deleted_models_goes_back_to_the_disk(server):
    def size():
        return (server.data_dir / "boostd.db").stat().st_size

    ok(server.client.put("/models/bulky", json=noise(n_estimators=2000, learning_rate=0.001)), 201)
    use_up_slack(server)
    before = size()
    ok(server.client.delete("/models/bulky"), 204)
    until(lambda: size() < before - 2_000_000, 10)
