from tests.console.browsing import browser, page  # noqa: F401
