"""A real headless Chromium: the one on PATH. The conftest of each folder that needs it imports these."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

WAIT_MS = 60_000


@pytest.fixture(scope="module")  # No wider, as Playwright occupies the thread's event loop while it runs.
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Chromium is not on PATH.")
    expect.set_options(timeout=WAIT_MS)
    with sync_playwright() as playwright:
        # No name but localhost resolves, so a page that needs the internet fails here as it would offline.
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=path, args=[offline])


@pytest.fixture
def page(browser):
    """A fresh tab. An uncaught error, or a breach of the Content-Security-Policy, fails the test."""
    faults = []

    def note(message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    with browser.new_context() as context:
        context.set_default_timeout(WAIT_MS)
        tab = context.new_page()
        tab.on("pageerror", faults.append)
        tab.on("console", note)
        yield tab
    assert not faults
