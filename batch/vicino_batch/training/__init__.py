"""Trains the parts of a model from a snapshot."""
