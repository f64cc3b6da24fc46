"""A call in, a clean and bounded result out."""
