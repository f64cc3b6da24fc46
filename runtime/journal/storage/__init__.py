"""Where the journal is kept: a state folder, and SQLite or PostgreSQL."""
