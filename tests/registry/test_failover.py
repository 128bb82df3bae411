"""Replicas over a PostgreSQL that freezes, fails over, or is restored from a backup."""

from concurrent.futures import ThreadPoolExecutor

import psycopg

from benchmarks.serving import until
from tests.support import ROWS, TINY, answer, labelled, ok, refused, start_job, training


def status(client):
    return client.get("/health/ready").json()["status"]


def is_gone(client, model):
    return client.post(f"/models/{model}/predict", json={"X": ROWS}).status_code == 404


def test_a_frozen_database_degrades_the_service_until_it_thaws(replicas, postgres):
    one, other = (server.client for server in replicas)
    for model in ("warm", "cold"):
        ok(one.put(f"/models/{model}", json=TINY), 201)
    before = answer(other, "warm")
    with postgres.frozen(), ThreadPoolExecutor(20) as threads:
        waiting = [threads.submit(other.post, "/models/cold/predict", json={"X": ROWS}) for _ in range(16)]
        waiting += [threads.submit(other.get, "/models"), threads.submit(other.delete, "/models/cold")]
        assert answer(other, "warm") == before
        until(lambda: status(other) == "degraded", 20)
        for response in waiting:
            refused(response.result(20), 503, "database_lost")
        refused(other.put("/models/warm", json=TINY), 503, "database_lost")
        assert ok(other.get("/models/warm"))["version"] == 1
    until(lambda: status(one) == status(other) == "ready", 20)
    assert answer(other, "cold") == before
    assert ok(other.put("/models/warm", json=TINY))["version"] == 2


def test_a_service_stops_cleanly_while_its_database_is_frozen(start_server, postgres):
    server = start_server(BOOSTD_DATABASE_URL=postgres.url, BOOSTD_DRAIN_SECONDS=1)
    training(server.client, start_job(server.client, "unfinished"))
    with postgres.frozen():
        server.process.terminate()
        server.process.wait(20)
    assert "Application shutdown complete" in server.log
    assert "Traceback" not in server.log
    assert not list((server.data_dir / "processes").iterdir())


def test_a_faulty_statement_is_not_taken_for_a_lost_database(replicas, postgres):
    client = replicas[0].client
    until(lambda: status(client) == "ready")
    with psycopg.connect(postgres.url, autocommit=True) as db:
        db.execute("ALTER TABLE boostd_versions RENAME summary TO misplaced")
        try:
            assert "statement" in refused(client.get("/models"), 500)
        finally:
            db.execute("ALTER TABLE boostd_versions RENAME misplaced TO summary")


def test_replicas_follow_a_restored_backup(replicas, postgres, tmp_path):
    one, other = (server.client for server in replicas)
    ok(one.put("/models/restored", json=labelled("saved")), 201)
    postgres.client("pg_dump", "--format=custom", "--file", tmp_path / "dump")
    for model in ("restored", "later"):
        one.put(f"/models/{model}", json=labelled("unsaved")).raise_for_status()
    assert b"unsaved" in answer(other, "later")
    assert b"unsaved" in answer(other, "restored", version=2)
    assert b"unsaved" in answer(other, "restored")

    postgres.client("pg_restore", "--clean", "--single-transaction", tmp_path / "dump")
    for client in (one, other):
        until(lambda client=client: is_gone(client, "later") and b'"saved' in answer(client, "restored"), 20)
    ok(one.put("/models/restored", json=labelled("again")))
    until(lambda: b"again" in answer(other, "restored"), 20)
    assert b"again" in answer(other, "restored", version=2)


def test_replicas_follow_a_promoted_standby_that_lacks_commits(replicas, postgres):
    one, other = (server.client for server in replicas)
    for model in ("refitted", "deleted", "untouched"):
        ok(one.put(f"/models/{model}", json=labelled("first")), 201)
    with postgres.standby() as standby:
        for model in ("untouched", "refitted"):
            ok(one.put(f"/models/{model}", json=labelled("lost")))
            assert b"lost" in answer(other, model)
        answer(other, "deleted")
        postgres.stop()
        standby.port = postgres.port  # As a failover moves the address.
        standby.start()
        try:
            standby.run("pg_ctl", "promote")
            until(lambda: status(one) == status(other) == "ready")
            ok(one.put("/models/refitted", json=labelled("new")))
            ok(one.delete("/models/deleted"), 204)
            until(lambda: is_gone(other, "deleted") and b"new" in answer(other, "refitted"), 20)
            for client in (one, other):
                until(lambda client=client: b"first" in answer(client, "untouched"), 20)
        finally:
            standby.stop()
            postgres.start()
