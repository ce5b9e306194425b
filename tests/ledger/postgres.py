"""A real PostgreSQL of the tests' own: on loopback, on a free port, in a temporary folder, and never as root."""

import os
import secrets
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psycopg

ROOT = Path(__file__).parents[2]
PASSWORD = "planted-password-4711"


class Server:
    def __init__(self, folder):
        self.folder, self.port, self.process = folder, free_port(), None
        self._programs, owner = _programs(), _owner()
        self._how = {"cwd": folder, "env": {"LC_ALL": "C", "PATH": os.defpath}, **owner}
        (folder / "password").write_text(PASSWORD)
        if owner:
            for path in (folder, folder / "password"):
                os.chown(path, owner["user"], owner["group"])
        setup = ["-D", "data", "-U", "keeper", "--pwfile=password", "--auth=md5", "--encoding=UTF8", "--no-sync"]
        subprocess.run([self._programs / "initdb", *setup], check=True, stdout=subprocess.DEVNULL, **self._how)

    def start(self):
        # The least helpful defaults that a server can have, so that the ledger is seen to choose its own.
        settings = ["synchronous_commit=off", "default_transaction_isolation=repeatable read", "shared_buffers=16MB"]
        settings += ["listen_addresses=127.0.0.1", f"port={self.port}", "unix_socket_directories="]
        command = [self._programs / "postgres", "-D", "data", *(f"--{setting}" for setting in settings)]
        log, deadline = self.folder / "log", time.monotonic() + 120
        with log.open("w") as output:
            self.process = subprocess.Popen(command, stderr=output, **self._how)
        while True:
            try:
                return psycopg.connect(self.url()).close()
            except psycopg.OperationalError:
                assert self.process.poll() is None, log.read_text()
                assert time.monotonic() < deadline, log.read_text()
                time.sleep(0.05)

    def limit_files(self, size):
        """For every later connection, until the next start. Run as the server's user, who needs no privilege for it."""
        subprocess.run(["prlimit", f"--pid={self.process.pid}", f"--fsize={size}"], check=True, **self._how)

    def crash(self):
        """Stop at once, writing nothing more."""
        if self.process:
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait()

    def url(self, database="postgres"):
        return f"postgresql://keeper:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        name = f"test_{secrets.token_hex(6)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _programs():
    found = subprocess.run(["sh", "scripts/system.sh", "postgres", "find"], cwd=ROOT, capture_output=True, text=True)
    assert found.returncode == 0, "PostgreSQL is missing. `make test` installs it, or says what to type."
    return Path(found.stdout.strip())


def _owner():
    if os.geteuid():
        return {}
    import pwd

    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


@contextmanager
def running():
    # Not pytest's folder, which only the user who runs the tests may enter.
    with tempfile.TemporaryDirectory(prefix="fivelock-postgres-") as folder:
        server = Server(Path(folder))
        try:
            server.start()
            yield server
        finally:
            server.crash()
