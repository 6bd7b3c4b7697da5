"""Teaching material: the course of presets, and the help."""
