"""What can be set: the schema, its error messages, and preset files."""
