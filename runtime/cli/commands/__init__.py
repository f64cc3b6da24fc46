"""Commands: each parses, calls the library and renders."""
