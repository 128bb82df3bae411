"""Clients that stall are dropped, and HTTP's rules for headers hold."""

import gzip
import socket
import time
from contextlib import suppress

import pytest

from benchmarks.hard_use import fit_models, head, parquet, post
from benchmarks.serving import Server, until
from boostd.tables.payload import JSON, PARQUET
from tests.support import metric, ok, refused

PATH = "/models/number/predict"
ROW = b'{"X": [[1]]}'
PROBE = b"GET /health/live HTTP/1.1\r\nHost: localhost\r\n\r\n"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("impatient"), BOOSTD_CLIENT_TIMEOUT_SECONDS=1) as running:
        fit_models(running.client)
        yield running
        assert '"level":"error"' not in running.log


def connect(server, start=b""):
    """It gives up well before the 75 s for which an idle connection is kept."""
    connection = socket.create_connection(("127.0.0.1", server.port), 20)
    connection.sendall(start)
    return connection


def until_closed(connection):
    received = bytearray()
    with connection, suppress(ConnectionResetError):
        while piece := connection.recv(2**20):
            received += piece
    return bytes(received)


def test_connections_that_stall_are_closed(server):
    starts = [b"", b"\r\n", PROBE[:-2], PROBE + PROBE[:10], head(PATH, 100), head(PATH, 100) + ROW]
    silent = [connect(server) for _ in range(300)]
    for connection in [*(connect(server, start) for start in starts), *silent]:
        until_closed(connection)
    assert b"was too slow" in until_closed(connect(server, head(PATH, 10**6)))
    assert metric(server.client, "boostd_body_bytes") == 0


@pytest.mark.parametrize("start", [PROBE[:-2] + b"A: ", head(PATH, 9999), head("/absent", 10**6)])
def test_a_trickle_keeps_nothing_open(server, start):
    with connect(server, start) as connection, pytest.raises(ConnectionError):  # noqa: PT012
        for _ in range(200):
            connection.sendall(b"a")
            time.sleep(0.1)


def test_a_connection_is_closed_when_idle_after_the_body_of_a_refused_request(server):
    connection = connect(server, head("/absent", len(ROW)))
    assert connection.recv(12) == b"HTTP/1.1 404"
    connection.sendall(ROW)
    until_closed(connection)


def test_a_steady_upload_and_an_idle_connection_outlast_the_time_out(server):
    pieces = [b" " * 2**18] * 10 + [ROW]
    with connect(server, PROBE) as idle, connect(server, head(PATH, sum(map(len, pieces)))) as upload:
        for piece in pieces:
            time.sleep(0.2)
            upload.sendall(piece)
        assert upload.recv(12) == b"HTTP/1.1 200"
        idle.sendall(PROBE[:-2] + b"Connection: close\r\n\r\n")
        assert until_closed(idle).count(b"HTTP/1.1 200") == 2


def test_a_client_that_does_not_read_is_dropped_and_its_answer_freed(server):
    connection = connect(server, post(PATH, parquet(1_000_000), "", PARQUET))
    assert connection.recv(12) == b"HTTP/1.1 200"
    until(lambda: metric(server.client, "boostd_work_bytes") == 0)
    assert b'"version"' not in until_closed(connection)


def test_long_unfinished_headers_share_a_limit(server):
    connections = [connect(server) for _ in range(40)]
    for connection in connections:
        with suppress(ConnectionError):
            connection.sendall(PROBE[:-2] + b"A: " + b"a" * 900_000)
    assert any(b"long headers" in answer for answer in list(map(until_closed, connections)))


def test_an_offer_of_http2_may_come_in_pieces_and_more_than_once(server):
    request = post(PATH, ROW, "", JSON, "Connection: Upgrade", "Upgrade: h2c")
    connection = connect(server)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for cut in (request.index(b"grade: h2c"), len(request) - 3):
        connection.sendall(request[:cut])
        time.sleep(0.05)
        connection.sendall(request[cut:])
        assert b'"predictions"' in connection.recv(1000)
    connection.sendall(b"CONNECT localhost:1 HTTP/1.1\r\n\r\n")
    assert until_closed(connection).startswith(b"HTTP/1.1 400")


@pytest.mark.parametrize("name", ["Authorization", "Content-Type", "Idempotency-Key", "Origin"])
def test_a_header_with_one_value_may_not_have_two(server, name):
    assert name in refused(server.client.post(PATH, content=ROW, headers=[(name, "a"), (name, "b")]), 400)


def test_a_url_over_the_limit_is_refused_like_any_other_fault(server):
    answer = until_closed(connect(server, f"GET /models?search={'a' * 70_000} HTTP/1.1\r\n\r\n".encode()))
    assert b"application/problem+json" in answer
    assert b"64 KiB" in answer


def test_the_host_may_not_be_given_twice(server):
    request = post(PATH, ROW, "", JSON, "Host: localhost", "Connection: close")
    assert until_closed(connect(server, request)).startswith(b"HTTP/1.1 400")


def test_the_lines_of_content_encoding_are_one_list(server):
    def send(*codings):
        headers = [("Content-Encoding", coding) for coding in codings]
        return server.client.post(PATH, content=gzip.compress(ROW), headers=headers)

    ok(send("GZIP", "identity"))
    assert "br, gzip" in refused(send("br", "gzip"), 415)
