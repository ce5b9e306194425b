"""A real dashboard server, and a browser tab that records all that it sends and receives."""

import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from playwright.sync_api import Locator, Page
from playwright.sync_api import TimeoutError as BrowserTimeout
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-sync",
    "--no-pings",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]

# Streamlit sends a widget's change a moment after the event, so idleness has to last before it counts.
_IDLE = """() => {
    const app = document.querySelector('[data-testid="stApp"]');
    const busy = !app || app.dataset.testScriptState !== "notRunning" || app.dataset.testConnectionState !== "CONNECTED"
        || document.querySelector('[data-stale="true"], [data-testid="stSkeleton"], [data-testid="stAppSkeleton"]');
    if (busy || !window.idleSince) window.idleSince = performance.now();
    return performance.now() - window.idleSince > 350;
}"""


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@dataclass(frozen=True)
class Server:
    port: int
    workspace: Path
    log: Path
    pid: int

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"


@contextmanager
def serve(folder: Path, port: int | None = None) -> Iterator[Server]:
    port, workspace, log = port or free_port(), folder / "workspace", folder / "server.log"
    command = [sys.executable, "-m", "fivelock_dashboard.launcher", "--no-browser"]
    command += ["--port", str(port), "--workspace", str(workspace)]
    with (
        log.open("w") as errors,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True, cwd=folder) as process,
    ):
        try:
            assert f"127.0.0.1:{port}" in process.stdout.readline(), log.read_text()
            yield Server(port, workspace, log, process.pid)
        finally:
            process.terminate()
            try:
                process.wait(15)
            except subprocess.TimeoutExpired:
                process.kill()


@dataclass
class Tab:
    page: Page
    server: Server
    requests: list[str] = field(default_factory=list)
    """The URL of every request and WebSocket, and the browser's report of any that it blocked."""
    frames: list[bytes] = field(default_factory=list)
    """Every WebSocket frame that the server sent."""

    _run_asked: bool = False

    def __post_init__(self) -> None:
        def sent(frame):
            self._run_asked |= BackMsg.FromString(frame).HasField("rerun_script")

        def received(frame):
            self.frames.append(frame)
            message = ForwardMsg.FromString(frame)
            self._run_asked &= not message.HasField("new_session")
            self._run_asked |= message.script_finished == ForwardMsg.FINISHED_EARLY_FOR_RERUN

        def record(connection):
            self.requests.append(connection.url)
            connection.on("framesent", sent)
            connection.on("framereceived", received)

        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.on("console", lambda note: "Content Security Policy" in note.text and self.requests.append(note.text))
        self.page.on("websocket", record)

    def idle(self) -> None:
        """Wait until the page has finished drawing, and fail if it crashed."""
        # The page looks idle until a busy server starts the run that it asked for.
        for _ in range(400):
            self.page.evaluate("window.idleSince = 0")
            self.page.wait_for_function(_IDLE, polling=50)
            if not self._run_asked and self.page.evaluate(_IDLE):
                break
        else:
            raise TimeoutError(f"The server never ran the page. {self.server.log.read_text()}")
        assert not self.page.locator(".st-key-crash, .stException").count(), self.server.log.read_text()

    def open(self, path: str = "", **query: str) -> None:
        self.page.goto(f"{self.server.url}/{path}" + (f"?{urlencode(query)}" if query else ""))
        self.page.get_by_role("heading", level=1).first.wait_for()
        self.idle()

    def go(self, title: str) -> None:
        """Follow the menu to a page."""
        self.page.get_by_test_id("stSidebarNavLink").filter(has=self.page.get_by_text(title, exact=True)).click()
        self.idle()

    def button(self, name: str) -> Locator:
        return self.page.get_by_role("button", name=name).filter(visible=True).first

    def click(self, name: str) -> None:
        self.button(name).click()
        self.idle()

    def fill(self, label: str, value: object) -> None:
        box = self.page.get_by_label(label, exact=True).filter(visible=True).first
        box.fill(str(value))
        box.blur()
        self.idle()

    def choose(self, label: str, option: str) -> None:
        """Pick an option of a select box or a multiselect."""
        box = self.page.get_by_role("combobox", name=label).filter(visible=True).first
        wanted = self.page.get_by_role("option", name=option, exact=True)
        # A scroll or a late redraw shuts an open list, and a person would then open it again.
        for tries_left in range(8, -1, -1):
            box.scroll_into_view_if_needed()
            self.idle()
            if not wanted.is_visible():
                box.click()
            try:
                wanted.click(timeout=10_000)
                break
            except BrowserTimeout:
                if not tries_left:
                    raise
        self.page.keyboard.press("Escape")
        self.idle()

    def unfold(self, label: str) -> None:
        self.page.locator("summary").filter(has_text=label, visible=True).first.click()
        self.idle()

    def download(self, name: str) -> bytes:
        with self.page.expect_download() as started:
            self.button(name).click()
        content = started.value.path().read_bytes()
        self.idle()
        return content

    def text(self) -> str:
        """All the words on the screen, without the invisible joiners that keep users' text inert."""
        return self.page.locator("body").inner_text().replace("\u2060", "")

    def outside_requests(self) -> list[str]:
        own = f"127.0.0.1:{self.server.port}"
        return [url for url in self.requests if not url.startswith(("data:", "blob:")) and urlsplit(url).netloc != own]

    def screenshot(self, path: str | Path) -> None:
        """The whole page. Streamlit scrolls inside the window, so the window is made tall enough first."""
        size = self.page.viewport_size
        height = self.page.get_by_test_id("stMainBlockContainer").evaluate("block => block.scrollHeight")
        self.page.set_viewport_size({"width": size["width"], "height": max(size["height"], height)})
        self.idle()
        self.page.screenshot(path=path)
        self.page.set_viewport_size(size)
