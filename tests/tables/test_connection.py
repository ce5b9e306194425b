"""A database is used again, so nothing of one use may reach the next."""

import subprocess
import sys

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fivelock.tables import connection
from fivelock.tables.connection import connect, keep_footer, parquet

FORKING = """
import os, sys
from pathlib import Path
from fivelock.tables import connection

def total():
    with connection.connect(Path(sys.argv[1])) as database:
        return database.sql("SELECT sum(range) FROM range(1000000)").fetchall()

before = total()
if not os.fork():
    sys.exit(bool(connection._idle) or total() != before)
sys.exit(os.wait()[1] != 0)
"""


@pytest.fixture(autouse=True)
def none_idle():
    connection._close_idle()


def test_a_database_that_is_used_again_holds_no_table_view_or_setting(tmp_path):
    pq.write_table(pa.table({"pay": [1, 2]}), path := tmp_path / "rows.parquet")
    with connect(tmp_path / "first") as first:
        first.execute("SET SESSION perfect_ht_threshold = 3")
        first.execute(f"CREATE TABLE kept AS FROM {parquet(path)}; CREATE TEMP VIEW seen AS FROM kept")
        first.register("given", pa.table({"pay": [3]}))
        cursor = first.cursor()
    for ended in (first, cursor):
        with pytest.raises(duckdb.ConnectionException):
            ended.execute("SELECT 1")
    assert len(connection._idle) == 1
    with connect(tmp_path / "Ada's") as second:
        assert connection._idle == []
        assert second.sql("SELECT sum(memory_usage_bytes) FROM duckdb_memory()").fetchall() == [(0,)]
        assert second.sql("SHOW ALL TABLES").fetchall() == []
        settings = dict(second.sql("SELECT name, value FROM duckdb_settings()").fetchall())
    assert settings["temp_directory"].startswith(str(tmp_path / "Ada's"))
    assert settings["perfect_ht_threshold"] != "3"


def test_two_uses_at_once_share_nothing(tmp_path):
    with connect(tmp_path):
        pass
    with connect(tmp_path) as one, connect(tmp_path) as other:
        one.execute("CREATE TABLE kept AS SELECT 1")
        assert other.sql("SHOW ALL TABLES").fetchall() == []


def test_a_database_that_spilled_or_failed_is_closed_and_its_spill_erased(tmp_path):
    with connect(tmp_path) as database:
        database.execute("SET memory_limit = '10MB'; CREATE TABLE large AS FROM range(2000000)")
        assert list(tmp_path.glob("spill-*/*"))
    with pytest.raises(duckdb.CatalogException), connect(tmp_path) as database:
        database.execute("FROM absent")
    assert (list(tmp_path.iterdir()), connection._idle) == ([], [])


def test_a_database_that_kept_a_large_files_footer_is_closed(tmp_path):
    pq.write_table(pa.table({"pay": range(500_000)}), path := tmp_path / "rows.parquet")
    with connect(tmp_path) as database:
        keep_footer(database, path)
        assert database.sql(f"SELECT max(pay) FROM {parquet(path)}").fetchall() == [(499_999,)]
    assert connection._idle == []


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
def test_a_forked_process_opens_a_database_of_its_own(tmp_path):
    subprocess.run([sys.executable, "-c", FORKING, tmp_path], check=True, timeout=120)
