"""`diversity` and `novelty`: the top of any method's list, chosen again."""
