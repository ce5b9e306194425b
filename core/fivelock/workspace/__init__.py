"""The one gate between a question and the rows. It only puts the lower layers' steps in order."""

from fivelock.workspace.claims import Receipt
from fivelock.workspace.dataset import Dataset
from fivelock.workspace.entries import Entry
from fivelock.workspace.officer import Officer
from fivelock.workspace.release import Release, combined_csv, combined_xlsx
from fivelock.workspace.requests import Request
from fivelock.workspace.staging import Staged
from fivelock.workspace.steward import Examination, Steward
from fivelock.workspace.versions import Held
from fivelock.workspace.workspace import Workspace

__all__ = [
    "Dataset",
    "Entry",
    "Examination",
    "Held",
    "Officer",
    "Receipt",
    "Release",
    "Request",
    "Staged",
    "Steward",
    "Workspace",
    "combined_csv",
    "combined_xlsx",
]
