"""One reader for each kind of source. Each turns its source into columns of text for a `CellWriter`."""
