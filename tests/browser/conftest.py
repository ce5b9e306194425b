"""Each test file gets its own server and workspace, and each test its own browser profile."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.driver import CHROMIUM_FLAGS, Tab, serve

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    names = [os.environ.get("FIVELOCK_CHROMIUM") or "chromium", "chromium-browser", "google-chrome"]
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        pytest.fail("The browser tests need Chromium. Install it, or name it in FIVELOCK_CHROMIUM.")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)
        yield chromium
        chromium.close()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serve(tmp_path_factory.mktemp("dashboard")) as running:
        yield running


@pytest.fixture
def new_tab(browser, server):
    """Opens tabs. Whatever a test does in them, they may ask nothing of any host but the server."""
    profile = browser.new_context(viewport={"width": 1280, "height": 900})
    profile.set_default_timeout(90_000)
    tabs = []

    def opened():
        tabs.append(Tab(profile.new_page(), server))
        return tabs[-1]

    yield opened
    profile.close()
    assert [url for tab in tabs for url in tab.outside_requests()] == []


@pytest.fixture
def tab(new_tab):
    return new_tab()
