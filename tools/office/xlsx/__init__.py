"""Workbooks, edited in place."""
