"""Training many runs to answer one question: a sweep, a diagnosis, a fix, a rate or a tuning."""
