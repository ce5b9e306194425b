"""Files, frames and database tables, read into one stored form and typed for the engine. Touches rows."""

from fivelock.tables.connection import connect
from fivelock.tables.export import to_csv, to_xlsx
from fivelock.tables.labels import Label
from fivelock.tables.prepare import Prepared, prepare
from fivelock.tables.profile import ColumnProfile, Profile
from fivelock.tables.read import read_table
from fivelock.tables.scratch import scratch, sweep
from fivelock.tables.table import Table, open_table

__all__ = [
    "ColumnProfile",
    "Label",
    "Prepared",
    "Profile",
    "Table",
    "connect",
    "open_table",
    "prepare",
    "read_table",
    "scratch",
    "sweep",
    "to_csv",
    "to_xlsx",
]
