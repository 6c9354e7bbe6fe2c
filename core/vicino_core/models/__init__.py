"""A model version: what it holds, how it is stored, and which one is live."""
