"""A real boostd process on a loopback port, for benchmarks and tests."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self, TypeVar

import httpx
import psutil

T = TypeVar("T")

ROOT = Path(__file__).parent.parent


def free_port() -> int:
    """A port left in TIME_WAIT: a server can take it, but for a minute the system offers it to no other."""
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_connection(listener.getsockname()):
        listener.accept()[0].close()
        return int(listener.getsockname()[1])


def until(condition: Callable[[], T], seconds: float = 60) -> T:
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"The condition did not hold within {seconds} s.")
        time.sleep(0.02)
    return value


class Server:
    """`args` follow `command`, and `env` is added to an environment that has no other BOOSTD_ variable."""

    def __init__(
        self,
        folder: Path,
        *args: str,
        command: Sequence[str] = (sys.executable, "-m", "boostd", "serve"),
        **env: object,
    ) -> None:
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.command = [*command, "--port", str(self.port), *args]
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("BOOSTD_")}
        self.env |= {"BOOSTD_DATA_DIR": str(folder / "data")} | {name: str(env[name]) for name in env}
        self.data_dir = Path(self.env["BOOSTD_DATA_DIR"])
        self.log_file = folder / "server.log"
        key = self.env.get("BOOSTD_API_KEY")
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self.client = httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False)

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def log(self) -> str:
        return self.log_file.read_text()

    def start(self) -> Self:
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen(self.command, cwd=ROOT, env=self.env, stdout=log, stderr=log)
        try:
            until(self._is_ready, 240)
        except BaseException:
            self.kill()
            raise
        return self

    def children(self) -> list[psutil.Process]:
        return psutil.Process(self.process.pid).children(recursive=True)

    def stop(self) -> int:
        self.process.terminate()
        return self.process.wait(60)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def restart(self) -> Self:
        """Start again on the same port and folder, after stopping if it still runs."""
        self.stop()
        return self.start()

    def close(self) -> None:
        self.client.close()
        self.kill()

    def _is_ready(self) -> bool:
        if self.process.poll() is not None:
            raise RuntimeError(f"The server ended with code {self.process.returncode}:\n{self.log}")
        try:
            return self.client.get("/health/ready").is_success
        except httpx.TransportError:
            return False
