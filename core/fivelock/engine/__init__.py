"""Requests and rows in, bounded integer totals out. Touches rows."""

from fivelock.engine.duck import DuckSource

__all__ = ["DuckSource"]
