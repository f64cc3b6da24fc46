"""The ways in which each system confines a program."""
