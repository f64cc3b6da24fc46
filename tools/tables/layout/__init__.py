"""Finding the tables in a grid of cells: their headers, bodies, total rows and footnotes."""
