"""The tables as this version reads and writes them. The scripts in `migrations/versions` alone create them."""

from sqlalchemy import Column, Index, Integer, MetaData, String, Table, Text, UniqueConstraint

VERSION = "0001"
"""The newest migration. It is repeated here so that opening a current ledger does not import Alembic."""

metadata = MetaData()

events = Table(
    "events",
    metadata,
    Column("id", Integer, primary_key=True),  # Orders events across datasets; no part of a hash.
    Column("dataset", Text, nullable=False),
    Column("number", Integer, nullable=False),
    Column("kind", Text, nullable=False),
    Column("at", Text, nullable=False),
    Column("actor", Text, nullable=False),
    Column("key", Text),
    Column("previous", Text, nullable=False),
    Column("hash", Text, nullable=False),
    Column("body", Text, nullable=False),  # Last, so that reading the other columns skips a long answer's pages.
    UniqueConstraint("dataset", "number", name="events_in_order"),
    Index("events_by_kind", "kind", "dataset", "number"),
    Index("events_by_key", "dataset", "key", "kind", "number"),
)

heads = Table(
    "heads",
    metadata,
    Column("dataset", Text, primary_key=True),
    Column("number", Integer, nullable=False),
    Column("hash", Text, nullable=False),
    Column("signature", Text, nullable=False),
    Column("signer", Text, nullable=False),  # The key's fingerprint. It only helps to name a fault.
)

versions = Table("alembic_version", metadata, Column("version_num", String(32), primary_key=True))
