"""Changing a table by SQL, so that every other cell stays as it was."""
