"""Training many runs to answer one question: sweeps, fixes and learning-rate searches."""
