"""A real package, or the top-level `tests` package that diffprivlib installs would be imported in its place."""
