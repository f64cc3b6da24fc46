"""Changes to tables. The model sees a few rows, and code does the work on all of them."""
