"""A sentence-embedding model in ONNX form, from Hugging Face or a folder."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from vicino_core.catalogue.changes import VECTOR_TYPE
from vicino_core.errors import VicinoError
from vicino_core.progress import Progress, silent

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
_FILES = ("tokenizer.json", "onnx/model.onnx")
_MOST_TOKENS, _TEXTS_AT_ONCE = 256, 32


class TextModel:
    """Turns texts into unit vectors: the mean of the model's vectors for their tokens."""

    def __init__(self, name: str = DEFAULT_MODEL) -> None:
        try:
            import onnxruntime
            from tokenizers import Padding, Tokenizer, Truncation
        except ImportError:
            raise VicinoError("Computing vectors needs the extra: pip install 'vicino[embed]'") from None
        tokenizer, weights = _files_of(name)
        self._encode = partial(
            Tokenizer.from_file(tokenizer).compile().encode_batch,
            padding=Padding(),
            truncation=Truncation(_MOST_TOKENS),
        )
        self._session = onnxruntime.InferenceSession(weights, providers=["CPUExecutionProvider"])

    def vectors(self, texts: Sequence[str], progress: Progress = silent) -> np.ndarray:
        """A row per text."""
        # Texts of like length go together, so that little is padding.
        order, parts = np.argsort([*map(len, texts)], kind="stable"), []
        for first in range(0, len(texts), _TEXTS_AT_ONCE):
            parts.append(self._batch([texts[position] for position in order[first : first + _TEXTS_AT_ONCE]]))
            progress("Embedding", first + len(parts[-1]), len(texts))
        return np.concatenate(parts or [np.zeros((0, 0))])[np.argsort(order)].astype(VECTOR_TYPE)

    def _batch(self, texts: list[str]) -> np.ndarray:
        encoded = self._encode([*texts])
        given = {
            "input_ids": np.array([one.ids for one in encoded], np.int64),
            "attention_mask": np.array([one.attention_mask for one in encoded], np.int64),
            "token_type_ids": np.array([one.type_ids for one in encoded], np.int64),
        }
        tokens = self._session.run(None, {one.name: given[one.name] for one in self._session.get_inputs()})[0]
        sums = (tokens * given["attention_mask"][..., None]).sum(1)
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def _files_of(name: str) -> list[str]:
    """The paths of the model's files, after a download unless `name` is a folder."""
    if Path(name).is_dir():
        if missing := [file for file in _FILES if not (Path(name) / file).is_file()]:
            raise VicinoError(f"The model's folder {name} lacks {' and '.join(missing)}.")
        return [str(Path(name) / file) for file in _FILES]
    from huggingface_hub import hf_hub_download

    try:
        return [hf_hub_download(name, file) for file in _FILES]
    except (OSError, ValueError) as error:
        raise VicinoError(
            f"{name} is no folder, and Hugging Face did not give its {' and '.join(_FILES)}: "
            f"{str(error).splitlines()[0]}"
        ) from None
