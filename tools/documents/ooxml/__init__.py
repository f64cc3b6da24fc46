"""Office Open XML: the zip package, and the text of Word and PowerPoint files."""
