"""Choosing a skill for a goal, following a saved one, and what the model is asked for that."""
