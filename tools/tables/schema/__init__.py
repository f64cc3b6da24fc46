"""Which tables a workspace has, and what they hold."""
