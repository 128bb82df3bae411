"""From `boostd serve` to the first fitted model: `python -m benchmarks.first_start [--against CHECKOUT]`.

A first start has no kernels in its cache, and a second one has them all. CHECKOUT is a folder that holds
another release, which runs on the same libraries.
"""

import argparse
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import print_table
from benchmarks.serving import Server
from benchmarks.tables import synthetic


def starts(command):
    """The seconds of a first start and of a second one."""
    table = synthetic(1000, 10)
    request = {"X": table.X.tolist(), "y": table.y.tolist(), "params": {"preset": "leafwise"}}
    with TemporaryDirectory() as folder:
        for _ in range(2):
            start = time.perf_counter()
            with Server(Path(folder), command=command, XDG_CACHE_HOME=folder) as server:
                server.client.post("/models", json=request).raise_for_status()
                yield time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", metavar="CHECKOUT", type=Path)
    commands = {"This one": (sys.executable, "-m", "boostd", "serve")}
    if other := parser.parse_args().against:
        commands[other.name] = ("env", "-C", other.resolve(), sys.executable, "-m", "app", "serve")
    print_table(
        ["Release", "First start", "Later starts"],
        ([name, *(f"{seconds:.1f} s" for seconds in starts(each))] for name, each in commands.items()),
    )


if __name__ == "__main__":
    main()
