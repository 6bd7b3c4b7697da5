"""Data sets as NumPy arrays: sources, splits and preprocessing."""
