"""Real `boostd serve` processes on loopback, for every test that speaks HTTP."""

import pytest

from benchmarks.serving import Server


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """One keyless service for each test file, so that no file meets the models that another left."""
    with Server(tmp_path_factory.mktemp("service")) as running:
        yield running


@pytest.fixture
def start_server(tmp_path_factory):
    """Starts private services: `start_server("--workers", "2", BOOSTD_API_KEY="secret")`."""
    started = []

    def start(*args, **options):
        started.append(Server(tmp_path_factory.mktemp("service"), *args, **options))
        return started[-1].start()

    yield start
    for each in started:
        each.close()
