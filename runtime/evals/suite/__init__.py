"""The built-in tasks. Nothing outside this folder may know any of them."""
