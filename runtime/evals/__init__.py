"""Measuring a model on tasks that code can check."""
