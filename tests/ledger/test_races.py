import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from threading import Barrier

import pytest

from fivelock.ledger import Ledger
from tests.ledger import racer


@contextmanager
def started(count):
    with ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        commands = [[sys.executable, racer.__file__, str(n)] for n in range(count)]
        processes = [stack.enter_context(subprocess.Popen(command, **pipes)) for command in commands]
        assert [process.stdout.readline() for process in processes] == ["ready\n"] * count
        yield processes


@pytest.fixture(scope="module")
def racers():
    with started(6) as processes:
        yield processes


def tell(processes, *job):
    for process in processes:
        print(*job, sep="\t", file=process.stdin, flush=True)
    lines = [process.stdout.readline() for process in processes]
    assert all(lines), "a racer died"
    return [line.split() for line in lines]


def assert_recorded_once_each(path, won, total):
    """`won` holds, for each racer, the numbers of the events that it was told it had appended."""
    claims = sorted((int(number), str(actor)) for actor, numbers in enumerate(won) for number in numbers)
    with Ledger(path).reading("pay") as chain:
        assert [(event.number, event.actor) for event in chain.events()] == claims
        assert [int(event.body) for event in chain.events()] == list(range(1, total + 1))
        assert chain.fault() is None


def test_racing_processes_never_lose_or_double_an_event(racers, tmp_path):
    path = tmp_path / "ledger.sqlite"
    assert_recorded_once_each(path, tell(racers, "spend", path, 25, 1000), total=6 * 25)


def test_processes_that_open_a_new_ledger_together_share_one_budget(racers, tmp_path):
    for attempt in range(15):
        path = tmp_path / str(attempt) / "ledger.sqlite"
        assert_recorded_once_each(path, tell(racers, "spend", path, 2, 5), total=5)


def test_a_writer_killed_before_its_commit_leaves_no_event_and_no_lock(tmp_path):
    path = tmp_path / "ledger.sqlite"
    with started(1) as (process,):
        (before,) = tell([process], "spend", path, 2, 10)
        assert tell([process], "hang", path) == [["appended"]]
        process.kill()
    assert_recorded_once_each(path, [before + racer.spend(Ledger(path), "0", 1, 10)], total=3)


def test_threads_share_one_ledger(tmp_path):
    ledger = Ledger(tmp_path / "ledger.sqlite")
    with ThreadPoolExecutor(8) as pool:
        won = list(pool.map(lambda actor: racer.spend(ledger, str(actor), 10, 70), range(8)))
    assert_recorded_once_each(tmp_path / "ledger.sqlite", won, total=70)


def test_threads_create_the_same_and_different_ledgers_at_once(tmp_path):
    start = Barrier(8)

    def create(n):
        start.wait()
        return racer.spend(Ledger(tmp_path / str(n // 2) / "ledger.sqlite"), str(n % 2), 1, 10)

    with ThreadPoolExecutor(8) as pool:
        won = list(pool.map(create, range(8)))
    for pair in range(4):
        assert_recorded_once_each(tmp_path / str(pair) / "ledger.sqlite", won[2 * pair : 2 * pair + 2], total=2)
