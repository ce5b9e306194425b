"""What has happened to each dataset: append-only events in a hash chain. Internal."""

from fivelock.ledger.chain import Event, first_fault
from fivelock.ledger.store import Chain, Ledger

__all__ = ["Chain", "Event", "Ledger", "first_fault"]
