"""Files as their authors see them: text and tables, whatever the format."""
