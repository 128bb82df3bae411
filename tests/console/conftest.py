import pytest

from benchmarks.serving import Server
from tests.console.browsing import browser, page  # noqa: F401


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One keyless service for all the console's tests, so each test gives its models names of its own."""
    with Server(tmp_path_factory.mktemp("service")) as running:
        yield running
