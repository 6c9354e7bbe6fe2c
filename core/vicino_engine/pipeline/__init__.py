"""The steps that every method shares: top-n and fill, diversity and novelty, explanations and entries."""
