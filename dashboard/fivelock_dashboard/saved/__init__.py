"""Saved analyses: saving, rerunning, their trends and their standing approvals."""
