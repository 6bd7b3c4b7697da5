"""The views of a run: the tabs, the pictures and the diagnosis."""
