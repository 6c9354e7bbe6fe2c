"""The Python interface: `Recommender` and `evaluate`."""
