"""The five locks. Every finding here is a function of public facts alone; nothing reads a row. Internal."""

from fivelock.locks.bias import measured_bias
from fivelock.locks.checking import after_release, check
from fivelock.locks.facts import BiasVerdict, Facts
from fivelock.locks.result import Check, finding_json, light_json

__all__ = ["BiasVerdict", "Check", "Facts", "after_release", "check", "finding_json", "light_json", "measured_bias"]
