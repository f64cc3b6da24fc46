"""Filling a column of a table with what a model says of each row."""
