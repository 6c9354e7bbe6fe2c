"""`vicino.embed`."""

from collections.abc import Iterable

import numpy as np

from vicino_batch.embedding.text_model import DEFAULT_MODEL, TextModel
from vicino_core.errors import FieldError


def embed(texts: Iterable[str], model: str = DEFAULT_MODEL) -> list[np.ndarray]:
    """A vector per text, for a catalogue's column `vector`. `model` is on Hugging Face, or a folder."""
    given = list(texts)
    if isinstance(texts, str) or not all(isinstance(text, str) for text in given):
        raise FieldError("texts", "must be a list or a column of strings, with none missing")
    return list(TextModel(str(model)).vectors(given))
