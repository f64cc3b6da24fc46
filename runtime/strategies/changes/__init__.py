"""The strategies that change files. Each checks its result before anything applies."""
