"""Planning a sweep, and following it on a leaderboard."""
