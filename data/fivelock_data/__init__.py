"""The demo table and reference tables. Internal."""
