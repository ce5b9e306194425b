"""The `fivelock` command. It reaches data only through the workspace, and does nothing but print."""

from fivelock.cli.app import main

__all__ = ["main"]
