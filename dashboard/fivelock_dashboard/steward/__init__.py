"""The steward's pages: the only part of the dashboard that shows confidential facts."""
