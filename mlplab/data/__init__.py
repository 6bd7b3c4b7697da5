"""Data sets as NumPy arrays: sources, splits and scaling."""
