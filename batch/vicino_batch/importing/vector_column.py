"""A column of item vectors: lists of numbers, or text such as `[0.1, 0.2]` and `0.1 0.2`."""

import re
from typing import Any

import numpy as np

from vicino_batch.importing.cells import MISSING_WORDS, Faults
from vicino_batch.importing.sheets import Chunk, is_missing
from vicino_core import limits
from vicino_core.catalogue.changes import VECTOR_TYPE

_SEPARATOR = re.compile(r"\s*[,;|]\s*|\s+")


class VectorColumn:
    """Reads one column of vectors. They must all be as long as the first, or a cell was cut off."""

    def __init__(self, position: int) -> None:
        self._position, self._length = position, 0

    def read(self, chunk: Chunk, faults: Faults) -> list[bytes | None]:
        """Each row's packed vector, or None."""
        column = chunk.columns[self._position]
        # Lists in Arrow become arrays, without a Python object per number.
        cells = column if isinstance(column, list) else column.to_numpy(zero_copy_only=False)
        vectors = [_vector_of(cell) for cell in cells]
        lengths = np.array([len(vector) for vector in vectors], int)
        is_bad = np.array([not (np.abs(v) <= limits.RATING_MAGNITUDE).all() for v in vectors], bool)
        faults.add(is_bad, self._position, "is not a list of finite numbers")
        faults.add(
            lengths > limits.VECTOR_LENGTH, self._position, f"has over {limits.VECTOR_LENGTH:,} numbers"
        )
        self._length = self._length or next(iter(lengths[faults.good & (lengths > 0)]), 0)
        cause = f"does not have {self._length} numbers, as the first vector has"
        faults.add((lengths > 0) & (lengths != self._length), self._position, cause)
        return [vector.tobytes() or None for vector in vectors]


def _vector_of(cell: Any) -> np.ndarray:
    """The cell's numbers: none if it is empty, and a NaN if it is unreadable."""
    if isinstance(cell, str):
        text = cell.strip().strip("[](){}").strip()
        # With another separator, a comma is a decimal one.
        text = text.replace(",", ".") if ";" in text or "|" in text else text
        cell = [] if text in MISSING_WORDS else _SEPARATOR.split(text)
    elif not isinstance(cell, list | tuple | np.ndarray):
        cell = [] if is_missing(cell) else [np.nan]
    try:
        with np.errstate(over="ignore"):
            return np.asarray(cell, VECTOR_TYPE).reshape(len(cell))
    except TypeError, ValueError:
        return np.full(1, np.nan, VECTOR_TYPE)
