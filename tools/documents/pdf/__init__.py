"""PDF: its text, tables, form values and comments."""
