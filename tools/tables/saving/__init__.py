"""Writing rows as a new file or a chart."""
