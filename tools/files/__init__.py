"""The files of a workspace: which exist for an agent, and quick ways to read them."""
