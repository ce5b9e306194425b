"""A real OpenID Connect provider on loopback, and signing in through it."""

import json
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.browser.driver import Tab, free_port

PROGRAM = Path(sys.prefix) / "oidc" / "bin" / "oidc-provider-mock"


@contextmanager
def provide(folder: Path, people: Sequence[Mapping[str, object]]) -> Iterator[str]:
    """Gives the address of the provider's metadata."""
    if not PROGRAM.exists():
        pytest.fail("Signing in needs a provider. Install it with: sh scripts/oidc.sh")
    port, log = free_port(), folder / "provider.log"
    command = [PROGRAM, "--host", "127.0.0.1", "--port", str(port), "--require-nonce", "true"]
    command += [part for claims in people for part in ("--user-claims", json.dumps(claims))]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            for _ in range(1200):
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                assert process.poll() is None, log.read_text()
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}/.well-known/openid-configuration"
        finally:
            process.kill()


def sign_in(tab: Tab, subject: str) -> None:
    """From the page that a signed-out visitor gets."""
    tab.button("Sign in").click()
    tab.page.get_by_role("button", name=subject, exact=True).first.click()
    tab.page.wait_for_url(f"{tab.server.url}/")
    tab.page.get_by_role("heading", level=1).first.wait_for()
    tab.idle()
