"""Trains the predictor of a build, and for `auto` chooses it."""
