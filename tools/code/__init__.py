"""Source code by its symbols: what it defines, and where that is used."""
