"""Trains the default ranker: how to weigh its signals, learned by replaying the log."""
