"""The pictures of `mlplab.pictures.protocol`, as text for a terminal."""
