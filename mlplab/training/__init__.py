"""From data to recorded runs. `train` is the way in, and `trainer` holds the loop."""
