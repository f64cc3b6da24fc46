"""Prompt and schema in, valid value out. Knows nothing of agents."""
