"""A real PostgreSQL on loopback, one for each test file that asks, and a small file system."""

import os
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from benchmarks.serving import Server, free_port


class Postgres:
    def __init__(self, programs, folder, primary=None):
        self.programs, self.folder, self.port = programs, folder, free_port()
        self.url = f"postgresql://boostd@127.0.0.1:{self.port}/postgres"
        self.user = "postgres" if os.geteuid() == 0 else None  # It will not run as root.
        if self.user:
            shutil.chown(folder, self.user)
        if primary:  # A standby with no address to follow, so it lacks every later commit.
            self.run("pg_basebackup", "--no-sync", "--checkpoint=fast", "--dbname", primary.url)
            (folder / "standby.signal").touch()
        else:
            self.run("initdb", "--no-sync", "--auth=trust", "--username=boostd")

    def run(self, program, *args):
        command = [self.programs / program, "-D", self.folder, *args]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        self.run("pg_ctl", "start", "-l", "log", "-o", f"-h 127.0.0.1 -p {self.port} -k ''")

    def stop(self):
        self.run("pg_ctl", "stop", "--mode=fast")

    def client(self, program, *args):
        subprocess.run([self.programs / program, "--dbname", self.url, *args], check=True)

    @contextmanager
    def frozen(self):
        server = psutil.Process(int((self.folder / "postmaster.pid").read_text().split()[0]))
        server.suspend()
        children = server.children()
        try:
            for child in children:
                with suppress(psutil.NoSuchProcess):
                    child.suspend()
            yield
        finally:
            for process in (*children, server):
                with suppress(psutil.NoSuchProcess):
                    process.resume()

    @contextmanager
    def standby(self):
        """A copy of the database as it is now, not yet started."""
        with tempfile.TemporaryDirectory() as folder:
            yield Postgres(self.programs, Path(folder), self)


@pytest.fixture(scope="module")
def postgres():
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not found:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("PostgreSQL is not installed.")
    with tempfile.TemporaryDirectory() as folder:
        database = Postgres(found[-1].parent, Path(folder))
        database.start()
        yield database
        database.stop()


@pytest.fixture(scope="module")
def replicas(postgres, tmp_path_factory):
    settings = {"BOOSTD_DATABASE_URL": postgres.url, "BOOSTD_API_KEY": "shared", "BOOSTD_LEASE_SECONDS": 3}
    pair = [Server(tmp_path_factory.mktemp("replica"), **settings) for _ in range(2)]
    try:
        with ThreadPoolExecutor() as threads:  # Together, so that they race to make the tables.
            yield list(threads.map(Server.start, pair))
    finally:
        for server in pair:
            server.close()


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=24m", "tmpfs", disk]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("Mounting a small file system needs root.")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)
