"""Fivelock: differentially private answers about people, through five locks."""
