"""Staged changes: what they are, when they ask first, and how they are applied."""
