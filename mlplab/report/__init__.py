"""One self-contained HTML page about some runs, fit to hand in."""
