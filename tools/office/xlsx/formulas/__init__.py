"""Formulas: where they are, what they read, and computing their values."""
