"""The user's own tables: reading the file, and working out what each column means."""
