"""Lessons in use: checking goals, keeping progress, and handing runs in to a teacher."""
