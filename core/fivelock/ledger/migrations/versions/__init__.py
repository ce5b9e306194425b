"""One script for each schema version. A released script never changes."""
