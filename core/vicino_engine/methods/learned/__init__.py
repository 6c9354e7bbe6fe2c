"""The default ranker: a shortlist from several signals, ordered by a small network that each build trains."""
