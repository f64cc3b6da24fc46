"""The page: its files, and the routes that it needs beside those for runs."""
