"""Computing the pictures that `runs.pictures` describes, from a copy of a network's weights."""
