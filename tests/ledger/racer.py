"""A process for the tests of races: it does one job for each line of its input, and prints the result."""

import sys
from pathlib import Path

import fivelock.ledger.migrations  # noqa: F401 - loaded beforehand, so that all racers reach a new file together
from fivelock.ledger import Ledger


def spend(ledger, actor, attempts, room):
    """Read what was spent and add one if there is room, as a release does. Returns the numbers of the events won."""
    won = []
    for _ in range(attempts):
        with ledger.writing("pay") as chain:
            spent = len(chain.events("release"))
            event = chain.append("release", actor, str(spent + 1)) if spent < room else None
        if event:
            won.append(event.number)
    return won


def hang(ledger):
    with ledger.writing("pay") as chain:
        # Larger than SQLite's cache, so that uncommitted pages reach the disk.
        chain.append("release", "doomed", "1" * 5_000_000)
        print("appended", flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    print("ready", flush=True)
    for line in sys.stdin:
        job, path, *sizes = line.rstrip("\n").split("\t")
        if job == "hang":
            hang(Ledger(Path(path)))
        else:
            print(*spend(Ledger(Path(path)), sys.argv[1], *map(int, sizes)), flush=True)
