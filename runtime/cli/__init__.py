"""The command line: its commands, and the terminal that they share."""
