"""Adding, removing and sorting rows and columns, and updating all that refers to them."""
