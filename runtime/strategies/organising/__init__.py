"""Moving, renaming, copying and deleting whole files."""
