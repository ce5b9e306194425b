"""The append-only events, and the head of each chain."""

from alembic import op
from sqlalchemy import Column, Integer, Text, UniqueConstraint

revision = "0001"
down_revision = None

SQLITE_REFUSALS = {
    "events_refuse_update": "BEFORE UPDATE ON events",
    "events_refuse_delete": "BEFORE DELETE ON events",
    # INSERT OR REPLACE deletes a row without firing the trigger above.
    "events_refuse_replace": """BEFORE INSERT ON events WHEN EXISTS (
        SELECT 1 FROM events WHERE id = NEW.id OR (dataset = NEW.dataset AND number = NEW.number)
    )""",
}
POSTGRES_REFUSALS = (
    """CREATE OR REPLACE FUNCTION events_refuse() RETURNS trigger LANGUAGE plpgsql
    AS $$ BEGIN RAISE EXCEPTION 'the ledger is append-only'; END $$""",
    "CREATE TRIGGER events_refuse BEFORE UPDATE OR DELETE OR TRUNCATE ON events EXECUTE FUNCTION events_refuse()",
)


def upgrade() -> None:
    op.create_table(
        "events",
        Column("id", Integer, primary_key=True),
        Column("dataset", Text, nullable=False),
        Column("number", Integer, nullable=False),
        Column("kind", Text, nullable=False),
        Column("at", Text, nullable=False),
        Column("actor", Text, nullable=False),
        Column("key", Text),
        Column("previous", Text, nullable=False),
        Column("hash", Text, nullable=False),
        Column("body", Text, nullable=False),
        UniqueConstraint("dataset", "number", name="events_in_order"),
    )
    op.create_index("events_by_kind", "events", ["kind", "dataset", "number"])
    op.create_index("events_by_key", "events", ["dataset", "key", "kind", "number"])
    op.create_table(
        "heads",
        Column("dataset", Text, primary_key=True),
        Column("number", Integer, nullable=False),
        Column("hash", Text, nullable=False),
        Column("signature", Text, nullable=False),
        Column("signer", Text, nullable=False),
    )
    if op.get_bind().dialect.name == "postgresql":
        for statement in POSTGRES_REFUSALS:
            op.execute(statement)
        return
    for name, moment in SQLITE_REFUSALS.items():
        op.execute(f"CREATE TRIGGER {name} {moment} BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END")
