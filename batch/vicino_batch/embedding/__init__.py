"""Vectors for items from their text, by a pretrained model. It needs the extra `embed`."""
