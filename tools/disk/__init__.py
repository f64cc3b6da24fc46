"""Scratch folders, caches and private files, and whether a file has changed."""
