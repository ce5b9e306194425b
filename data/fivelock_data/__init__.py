"""The demo table and reference tables. Internal."""

from pathlib import Path

DEMO_SPEC: Path = Path(__file__).with_name("demo.toml")
REFERENCE: Path = Path(__file__).with_name("reference.toml")
