"""Sweeps as they are stored and ranked. `mlplab.search` trains them."""
