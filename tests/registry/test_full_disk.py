"""A service on a small file system that fills up."""

import os
import resource
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress

import psutil
import pytest

from benchmarks.serving import Server, until
from boostd.registry import free_pages
from tests.support import TINY, answer, labelled, noise, ok, refused, version_numbers

MB = 10**6
BULKY = noise(n_estimators=2500, learning_rate=0.001, max_leaves=100, min_samples_leaf=5)


@pytest.fixture(scope="module")
def bulky(server):
    """The file of a model of a few megabytes."""
    ok(server.client.put("/models/sample", json=BULKY), 201)
    return server.client.get("/models/sample/export").content


@pytest.fixture
def cramped(small_disk, tmp_path):
    with Server(tmp_path, BOOSTD_DATA_DIR=small_disk / "data") as server:
        yield server


def store(server, model, file):
    return server.client.post(f"/models/import?id={model}", content=file)


def store_until_full(server, model, file):
    while (response := store(server, model, file)).is_success:
        pass
    refused(response, 507, "disk_full")
    return version_numbers(server.client, model)


def wait_for_status(server, status):
    until(lambda: ok(server.client.get("/health/ready"))["status"] == status, 20)
    assert ok(server.client.get("/health/ready"))["disk"] == (status == "ready")


def free(disk):
    return shutil.disk_usage(disk).free


def fill(disk):
    with (disk / "filler").open("ab", buffering=0) as file, suppress(OSError):
        while True:
            file.write(os.urandom(2**16))


def test_deleting_versions_gives_a_full_disk_back_again_and_again(cramped, small_disk, bulky):
    for _ in range(2):
        *old, newest = store_until_full(cramped, "heap", bulky)
        wait_for_status(cramped, "degraded")
        for number in (old[0], newest):
            ok(cramped.client.post("/models/heap/rollback", json={"version": number}))
        for number in old:
            ok(cramped.client.delete(f"/models/heap/versions/{number}"), 204)
        wait_for_status(cramped, "ready")
        until(lambda: free(small_disk) > 14 * MB, 20)
        assert cramped.client.get("/models/heap/export").content == bulky


def test_deletes_work_while_another_program_takes_every_free_byte(cramped, small_disk, bulky):
    *old, _ = store_until_full(cramped, "heap", bulky)
    for number in old:
        fill(small_disk)
        ok(cramped.client.delete(f"/models/heap/versions/{number}"), 204)
    fill(small_disk)
    ok(cramped.client.delete("/models/heap"), 204)
    until(lambda: (cramped.data_dir / "boostd.db").stat().st_size < MB, 20)
    (small_disk / "filler").unlink()
    ok(cramped.client.put("/models/heap", json=TINY), 201)


def test_a_log_that_the_disk_has_no_room_to_checkpoint_is_recovered_from(cramped, small_disk, bulky):
    ok(store(cramped, "heap", bulky), 201)
    cramped.stop()
    with closing(sqlite3.connect(cramped.data_dir / "boostd.db")) as db:
        (key,) = db.execute("SELECT key FROM boostd_versions").fetchone()
        for number in (2, 3, 4):
            db.executescript(f"""
                PRAGMA wal_checkpoint(TRUNCATE);
                PRAGMA wal_autocheckpoint = 0;
                INSERT INTO boostd_parts SELECT {number}, position, data FROM boostd_parts
                WHERE key = '{key}';
                INSERT INTO boostd_versions (model, number, key, created_at, summary, recipe)
                SELECT model, {number}, {number}, created_at, summary, recipe FROM boostd_versions LIMIT 1;
                UPDATE boostd_models SET version = {number}, last_version = {number};
            """)
        fill(small_disk)  # The version that serves is now in the log alone, and larger than the reserve.
    assert (cramped.data_dir / "boostd.db-wal").stat().st_size > len(bulky) > 2.5 * MB

    cramped.start()
    wait_for_status(cramped, "degraded")
    for number in (1, 2, 3):
        ok(cramped.client.delete(f"/models/heap/versions/{number}"), 204)
    wait_for_status(cramped, "ready")
    ok(cramped.client.put("/models/new", json=TINY), 201)
    assert cramped.client.get("/models/heap/export").content == bulky
    with closing(sqlite3.connect(cramped.data_dir / "boostd.db")) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@pytest.mark.parametrize("has_log", [False, True])
def test_a_reader_that_began_before_a_delete_keeps_its_pages(tmp_path, has_log):
    path, file = tmp_path / "some.db", os.urandom(MB)
    release = [sys.executable, "-I", free_pages.__file__, path]
    with closing(sqlite3.connect(path, isolation_level=None)) as db, closing(sqlite3.connect(path)) as backup:
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA secure_delete = FAST; CREATE TABLE parts (data)")
        db.execute("INSERT INTO parts VALUES (?)", [file])
        db.executescript("PRAGMA wal_checkpoint(TRUNCATE);" + "CREATE TABLE later (data)" * has_log)
        backup.executescript("BEGIN; SELECT * FROM sqlite_master")
        db.execute("DELETE FROM parts")
        refusal = subprocess.run(release, check=False)
        assert backup.execute("SELECT data FROM parts").fetchall() == [(file,)]
        assert refusal.returncode

        backup.rollback()
        subprocess.run(release, check=True)
        assert path.stat().st_blocks * 512 < MB / 10


def test_on_a_full_disk_predict_and_delete_work_before_and_after_a_restart(cramped, small_disk):
    client = cramped.client
    for model in ("kept", "spare", "extra"):
        ok(client.put(f"/models/{model}", json=TINY), 201)
    before = answer(client, "kept")
    use_up_slack(cramped)
    fill(small_disk)
    refused(client.put("/models/kept", json=labelled("new")), 507, "disk_full")
    assert answer(client, "kept") == before
    ok(client.delete("/models/spare"), 204)

    cramped.restart()
    refused(client.put("/models/kept", json=labelled("new")), 507)
    assert answer(client, "kept") == before
    ok(client.delete("/models/extra"), 204)

    (small_disk / "filler").unlink()
    assert ok(client.put("/models/kept", json=TINY))["version"] == 2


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
        refused(client.put("/models/cramped", json=BULKY), 507)
    finally:
        process.rlimit(resource.RLIMIT_FSIZE, limits)
    assert answer(client, "cramped") == before
    assert version_numbers(client, "cramped") == [1]


def test_the_space_of_deleted_models_goes_back_to_the_disk(server):
    def size():
        return (server.data_dir / "boostd.db").stat().st_size

    ok(server.client.put("/models/bulky", json=BULKY), 201)
    use_up_slack(server)
    before = size()
    ok(server.client.delete("/models/bulky"), 204)
    until(lambda: size() < before - 2_000_000, 10)
