"""A run is a folder that a worker appends events to, and that any process can read."""
