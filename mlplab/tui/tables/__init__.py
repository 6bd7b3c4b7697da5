"""Opening a table of the user's own, and choosing how its columns are read."""
