"""What a run may use and see: allow-lists, limits and secrets."""
