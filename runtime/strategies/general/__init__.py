"""The general loop: the model sees the tools and its steps so far, and chooses."""
