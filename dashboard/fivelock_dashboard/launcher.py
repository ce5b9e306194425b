"""`fivelock-dashboard`: serves the pages to this machine only."""

import argparse
import os
import socket
import sys
import threading
import webbrowser
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from starlette.datastructures import MutableHeaders
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fivelock_dashboard.theme import THEME

ADDRESS = "127.0.0.1"
HOSTS = [ADDRESS, "localhost"]
USUAL_PORTS = range(8501, 8521)

# These outrank any Streamlit config file or environment variable of the user's.
SETTINGS: dict[str, object] = {
    "server.address": ADDRESS,
    "server.allowedHosts": HOSTS,
    "server.baseUrlPath": "",
    "server.enableCORS": True,
    "server.enableXsrfProtection": True,
    "server.enableAgentApi": False,
    "server.enableStaticServing": False,
    "server.headless": True,
    "server.fileWatcherType": "none",
    "server.maxUploadSize": 1024,
    "browser.serverAddress": ADDRESS,
    "browser.gatherUsageStats": False,
    "client.showErrorDetails": "none",
    "client.showErrorLinks": False,
    "client.toolbarMode": "minimal",
    "logger.enableRich": False,
    "logger.hideWelcomeMessage": True,
    "logger.level": "warning",
    "runner.magicEnabled": False,
    # A click must not start a second run beside one that is still charging the ledger.
    "runner.fastReruns": False,
}


def _own_origin_only(app: ASGIApp) -> ASGIApp:
    """Have the browser itself refuse every request of the page to another host."""
    policy = (
        "default-src 'self' data: blob:; script-src 'self' blob: 'unsafe-inline' 'unsafe-eval'; "
        "style-src 'self' 'unsafe-inline'; form-action 'self'; frame-ancestors 'self'"
    )

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        async def with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["Content-Security-Policy"] = policy
            await send(message)

        await app(scope, receive, with_policy)

    return guarded


def _is_free(port: int) -> bool:
    with socket.socket() as probe:
        # Elsewhere this lets a restart reuse its port at once; on Windows it would let two servers share one.
        if sys.platform != "win32":
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((ADDRESS, port))
        except OSError:
            return False
    return True


def forbid_address_lookups() -> None:
    """Streamlit asks a web service for this machine's address whenever a request names an unknown origin."""
    from streamlit import net_util

    vars(net_util).update(get_external_ip=lambda: None, get_internal_ip=lambda: None)


def _serve(port: int, open_browser: bool) -> None:
    import streamlit as st

    from fivelock_dashboard.app import apologise, draw

    forbid_address_lookups()
    url = f"http://{ADDRESS}:{port}"

    @asynccontextmanager
    async def announce(_app: object) -> AsyncIterator[None]:
        print(f"Fivelock is at {url} (for this machine only). Press Ctrl+C to stop it.", flush=True)
        if open_browser:
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
        yield

    guards = [Middleware(TrustedHostMiddleware, allowed_hosts=HOSTS), Middleware(_own_origin_only)]
    app = st.App(draw, lifespan=announce, middleware=guards, on_script_error=apologise)
    app.run(config={**SETTINGS, **THEME, "server.port": port})


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="fivelock-dashboard", description=f"Serve Fivelock's dashboard on {ADDRESS}.")
    parser.add_argument("--port", type=int, metavar="N", help=f"default: the first free one from {USUAL_PORTS[0]}")
    parser.add_argument("--no-browser", action="store_true", help="do not open a browser")
    parser.add_argument("--workspace", type=Path, metavar="DIR", help="default: $FIVELOCK_HOME, else your data folder")
    options = parser.parse_args(arguments)

    if options.port is not None and not 1 <= options.port <= 65535:
        parser.error(f"--port must be from 1 to 65535, not {options.port}")
    wanted = USUAL_PORTS if options.port is None else [options.port]
    port = next(filter(_is_free, wanted), None)
    if port is None:
        print(
            f"Port {wanted[0]} is in use, or needs an administrator. If Fivelock is already running, "
            f"open http://{ADDRESS}:{wanted[0]}. Otherwise choose another port with --port.",
            file=sys.stderr,
        )
        return 2
    if options.workspace is not None:
        os.environ["FIVELOCK_HOME"] = str(options.workspace.expanduser().absolute())
    try:
        _serve(port, open_browser=not options.no_browser)
    except KeyboardInterrupt:
        print("Stopped.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
