"""Users' text stays text, rows stay behind the wall, and nothing leaves this machine."""

import os
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect

from fivelock.spec.dataset import Spec
from fivelock.workspace import Workspace

ANALYST_PAGES = ["Batch", "Releases", "Budget", "Report", "Start"]
MARKER = "zqxmarker"
ROWS = 1873
ODD_NUMBER, ODD_GROUP = "pay.net[0] *€*", "Verdict"


def hostile_labels(server):
    return [
        f"![x]({server.url}/planted.png)",
        "<img src=planted.png onerror=window.planted=1>",
        "[click](planted) www.planted.invalid a@planted.invalid",
        "**bold** `code` $x^2$ ~~gone~~ | &amp; \\",
        ":red[loud] :material/home: :smile: :streamlit:",
        "# 1. a -> b <= c -- d",
        "=1+1",
    ]


@pytest.fixture(scope="module")
def dataset(server):
    """Markers stand in the ids, an undeclared column, an unlisted label, a value and the number of rows."""
    labels, rows = hostile_labels(server), range(ROWS)
    table = pd.DataFrame(
        {
            "id": [f"{MARKER}-id-{row}" for row in rows],
            f"{MARKER}-column": [f"{MARKER}-cell-{row % 5}" for row in rows],
            ODD_GROUP: [labels[row % 7] if row % 50 else f"{MARKER}-label" for row in rows],
            ODD_NUMBER: [row % 100 if row else 918273645 for row in rows],
        }
    )
    about = {"name": labels[1], "source": table, "unit": "id", "unit_name": "[a](planted)", "size_hint": 2000}
    columns = {ODD_GROUP: {"keys": labels}, ODD_NUMBER: {"bounds": [0, 100]}}
    spec = Spec.parse({"dataset": about, "budget": {"epsilon": 3}, "columns": columns})
    return Workspace(server.workspace, actor=labels[0]).register(spec)


def assert_inert(tab):
    drawn = tab.page.get_by_test_id("stMarkdownContainer")
    assert drawn.locator("a[href*=planted], img, del, .katex").count() == 0
    assert tab.page.evaluate("window.planted") is None
    assert [url for url in tab.requests if "planted" in url.partition("?")[0]] == []


def test_hostile_text_stays_text_and_nothing_confidential_reaches_an_analyst(tab, server, dataset):
    labels = hostile_labels(server)
    tab.open("ask", dataset=dataset.name)
    tab.choose("What do you want to know?", "Mean")
    tab.choose("For each", ODD_GROUP)
    tab.unfold("More options")
    tab.fill("Name", labels[2])
    tab.fill("Purpose", labels[0])
    tab.click("Add to the batch instead")
    assert_inert(tab)
    tab.click("Release: spend")

    table = tab.page.get_by_role("table").filter(has_text="95% interval").first
    expect(table).to_be_visible()
    cells = table.locator("tbody tr > :first-child").all_inner_texts()
    assert [cell.replace("\u2060", "").strip() for cell in cells] == labels
    expect(tab.page.get_by_test_id("stMain").locator("svg").get_by_text("=1+1").first).to_be_visible()
    assert labels[2] in tab.text()
    assert_inert(tab)
    downloads = [tab.download("Download CSV")]
    assert b"'=1+1" in downloads[0]

    for title in ANALYST_PAGES:
        tab.go(title)
        assert labels[1] in tab.text()
        assert_inert(tab)
        if title == "Releases":
            downloads.append(tab.download("Download the spec file"))
        if title == "Report":
            downloads.append(tab.download("Download the HTML report"))

    sent = b"\n".join([*tab.frames, *downloads])
    assert ODD_NUMBER.encode() in b"".join(tab.frames)
    for secret in (MARKER, "918273645", "918,273,645", f"{ROWS} rows", f"{ROWS:,} rows"):
        assert secret.encode() not in sent

    # The control: the same record of frames does catch the marker on a steward's page.
    tab.go("Add a table")
    tab.upload("rows.csv", f"id,{MARKER}\n1,2\n3,4\n".encode(), "Register the table")
    assert MARKER.encode() in b"".join(tab.frames)


def test_the_browser_is_told_to_ask_no_other_host(tab, server):
    response = tab.page.goto(server.url)
    assert response.headers["content-security-policy"].startswith("default-src 'self' data: blob:;")


@pytest.mark.skipif(not Path("/proc/net/tcp").exists(), reason="reads Linux's table of sockets")
def test_the_server_has_sockets_on_loopback_only(tab, server):
    tab.open()
    own = {os.path.realpath(link).rpartition("/")[2] for link in Path(f"/proc/{server.pid}/fd").iterdir()}
    tables = [path for name in ("tcp", "tcp6", "udp", "udp6") if (path := Path("/proc/net", name)).exists()]
    sockets = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
    local = {fields[1] for fields in sockets if f"socket:[{fields[9]}]" in own}
    assert local == {f"0100007F:{server.port:04X}"}
