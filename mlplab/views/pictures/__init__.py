"""The pictures of `runs.pictures`, as text for a terminal."""
