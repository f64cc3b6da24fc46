"""Typed values that are true to the text that they come from."""
