"""Past runs: listing, naming, comparing and reporting on them."""
