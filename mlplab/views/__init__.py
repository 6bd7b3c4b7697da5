"""Runs as Rich text and charts, shared by the playground and the commands."""
