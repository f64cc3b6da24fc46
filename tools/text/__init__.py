"""Plain text: its encoding, words, passages and diffs."""
