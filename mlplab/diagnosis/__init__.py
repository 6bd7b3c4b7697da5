"""Pure functions from a run to its findings: what is wrong, why, and which settings to change."""
