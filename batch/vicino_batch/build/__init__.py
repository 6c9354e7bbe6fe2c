"""A build's stages, which `steps.py` calls in order."""
