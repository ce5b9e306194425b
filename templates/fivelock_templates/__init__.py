"""The report's Jinja templates and styles. Internal."""
