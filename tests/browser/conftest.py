"""The tests share a browser, a server and its workspace, since starting those costs more than most tests do.

So each test brings a dataset of its own, or asks the demo a question of its own, and none relies on another.
"""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from fivelock import Workspace
from tests.browser.driver import CHROMIUM_FLAGS, Tab, new_profile, serve

expect.set_options(timeout=60_000)


# Not for the session: Playwright keeps an event loop running, which other folders' tests must not find.
@pytest.fixture(scope="package")
def browser():
    names = [os.environ.get("FIVELOCK_CHROMIUM") or "chromium", "chromium-browser", "google-chrome"]
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        pytest.fail("The browser tests need Chromium. Install it, or name it in FIVELOCK_CHROMIUM.")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)
        yield chromium
        chromium.close()


@pytest.fixture(scope="package")
def server_folder(tmp_path_factory):
    """Makes a folder to serve from. Its workspace shares lock 3's results with those of the other workers."""
    own = tmp_path_factory.getbasetemp()
    cache = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "browser-cache"
    cache.mkdir(exist_ok=True)

    def make(name):
        (workspace := tmp_path_factory.mktemp(name) / "workspace").mkdir()
        (workspace / "cache").symlink_to(cache)
        return workspace.parent

    return make


@pytest.fixture(scope="package")
def server(server_folder):
    with serve(server_folder("dashboard")) as running:
        yield running


@pytest.fixture
def workspace(server):
    return Workspace(server.workspace)


@pytest.fixture(scope="package")
def profile(browser, server):
    """One for all, so that Streamlit's scripts are fetched once. An idle tab keeps them compiled."""
    with new_profile(browser) as shared:
        shared.new_page().goto(f"{server.url}/_stcore/health")
        yield shared


@pytest.fixture
def new_tab(profile, server):
    """Opens tabs. Whatever a test does in them, they may ask nothing of any host but the server."""
    tabs = []

    def opened():
        tabs.append(Tab(profile.new_page(), server))
        return tabs[-1]

    yield opened
    for tab in tabs:
        tab.page.evaluate("location.protocol === 'http:' && localStorage.clear()")
        tab.page.close()
    # The server keeps work in progress under a cookie.
    profile.clear_cookies()
    assert [url for tab in tabs for url in tab.outside_requests()] == []


@pytest.fixture
def tab(new_tab):
    return new_tab()
