"""The one scorer: profile, model, trending, catalogue and request in, a ranked list out. No I/O."""
