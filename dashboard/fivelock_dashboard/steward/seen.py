"""A table that the steward is looking at."""

from fivelock.tables import ColumnProfile, Label, Table


class Seen:
    """Reveals a table's facts, and remembers those that take a pass over the rows. It lives in one browser session."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.profile = table.profile.reveal()
        self.preview = table.preview().reveal()
        self.columns: dict[str, ColumnProfile] = {column.name: column for column in self.profile.columns}
        self._labels: dict[tuple[str, str | None], tuple[Label, ...]] = {}
        self._id_warnings: dict[str, tuple[str, ...]] = {}

    def labels(self, column: str, unit: str | None) -> tuple[Label, ...]:
        if (column, unit) not in self._labels:
            self._labels[column, unit] = self.table.labels(column, unit).reveal()
        return self._labels[column, unit]

    def id_warnings(self, column: str) -> tuple[str, ...]:
        if column not in self._id_warnings:
            self._id_warnings[column] = self.table.id_warnings(column).reveal()
        return self._id_warnings[column]
