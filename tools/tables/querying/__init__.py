"""Checking and running a SELECT over the workspace's tables."""
