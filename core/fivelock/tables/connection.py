"""The one place where DuckDB is opened."""

import os
import uuid
from pathlib import Path

import duckdb

_MEMORY_MB = 768
# Each thread of a sort or a grouping needs its own share of the memory before it can spill.
_MOST_THREADS = 4


def threads() -> int:
    return min(os.cpu_count() or 1, _MOST_THREADS)


def connect(temp: Path) -> duckdb.DuckDBPyConnection:
    """An in-memory database that fetches nothing and spills only under `temp`. Close it to erase the spill."""
    temp.mkdir(mode=0o700, parents=True, exist_ok=True)
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "allow_community_extensions": False,
            "python_enable_replacements": False,
            # Two databases that spill into one folder overwrite each other's files.
            "temp_directory": str(temp.absolute() / f"spill-{uuid.uuid4().hex}"),
            "memory_limit": f"{_MEMORY_MB}MB",
            "threads": threads(),
        }
    )
    connection.execute("SET enable_progress_bar = false")
    return connection


def parquet(path: Path) -> str:
    """SQL for the rows of exactly this file, even where its folders have names such as `[old]` or `unit=7`."""
    literal = "".join(f"[{letter}]" if letter in "*?[" else letter for letter in str(path.absolute()))
    return "read_parquet('{}', hive_partitioning = false)".format(literal.replace("'", "''"))
