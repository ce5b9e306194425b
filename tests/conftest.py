import gc
import os
import sys
from functools import cache

import pytest

# A developer's own ledger must never receive a test's events.
os.environ.pop("FIVELOCK_DATABASE_URL", None)

# uv installs no bytecode. Where none may be written either, every process that a test starts compiles pandas afresh.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

# The tests' matrices are small, and the idle threads of a BLAS spin on cores that other workers need.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# Files are handed to the workers in order. With the long ones first, no worker is left to finish alone.
SLOW_FIRST = ("tests/spark/", "tests/browser/", "tests/dashboard/", "tests/report/", "tests/ledger/")


def pytest_configure():
    # At the default of 700, the collector keeps searching the millions of objects that the libraries hold.
    gc.set_threshold(50_000)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if hasattr(config, "workerinput"):
        items.sort(key=lambda item: [not item.nodeid.startswith(path) for path in SLOW_FIRST])


def pytest_collection_finish():
    # Each new AppTest would read every installed package's metadata again, in search of components.
    if "streamlit" in sys.modules:
        from streamlit.components.v2 import manifest_scanner

        manifest_scanner.scan_component_manifests = cache(manifest_scanner.scan_component_manifests)
    gc.freeze()


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    from xdist.scheduler import LoadFileScheduling

    class BrowserTestsTogether(LoadFileScheduling):
        """They share a server and a browser, which a second worker would have to start again."""

        def _split_scope(self, nodeid):
            return "tests/browser" if nodeid.startswith("tests/browser/") else super()._split_scope(nodeid)

    return BrowserTestsTogether(config, log) if config.getvalue("dist") == "loadfile" else None
