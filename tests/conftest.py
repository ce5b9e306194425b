import os

# A developer's own ledger must never receive a test's events.
os.environ.pop("FIVELOCK_DATABASE_URL", None)
