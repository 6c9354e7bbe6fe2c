"""`diversity` and `novelty`, which re-rank the top of any method's list."""
