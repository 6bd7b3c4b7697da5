"""Pure functions from a run to what is wrong with it and how to mend it."""
