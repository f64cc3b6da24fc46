"""Reading each kind of file into grids of cells."""
