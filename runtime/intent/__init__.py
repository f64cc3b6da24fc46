"""Reading what the user typed: its jobs, the files that it names, and what it follows up."""
