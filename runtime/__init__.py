"""The loop, its events and the journal."""
