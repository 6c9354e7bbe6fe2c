"""The first rows of a sheet, by which its columns are judged."""

import math
import re
from collections.abc import Callable
from functools import cached_property
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from vicino_batch.importing.cells import MISSING_WORDS, clean_words, number_of
from vicino_batch.importing.sheets import Chunk, Sheet, text_of

_ROWS = 2_000
_LEAST_REPEATS = 10
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}"
    r"|(\w{3,9},? )?(\d\d?[- ][A-Za-z]{3,9}\.?[- ]|[A-Za-z]{3,9}\.? \d\d?,? )\d{4})([ T,].*)?"
)


class Samples:
    """The cells of a sheet's first rows, as text."""

    def __init__(self, sheet: Sheet) -> None:
        self.sheet = sheet
        self._cells: dict[int, list[str]] = {}
        self._is_empty: dict[int, bool] = {}

    @cached_property
    def chunk(self) -> Chunk | None:
        """The first chunk that has rows."""
        return next((chunk for chunk in islice(self.sheet.chunks(), 3) if len(chunk)), None)

    def cells(self, position: int) -> list[str]:
        """A cell per row, empty where it is missing."""
        if position not in self._cells:
            values = self.chunk.values(position, _ROWS) if self.chunk else []
            words = ((text_of(value) or "").strip() for value in values)
            self._cells[position] = ["" if word in MISSING_WORDS else word for word in words]
        return self._cells[position]

    def filled(self, position: int) -> list[str]:
        return [*filter(None, self.cells(position))]

    def share(self, position: int, test: Callable[[str], object]) -> float:
        """The share of the filled cells that pass a test."""
        cells = self.filled(position)
        passing = {cell for cell in set(cells) if test(cell)}
        return sum(cell in passing for cell in cells) / max(len(cells), 1)

    def numbers(self, position: int) -> list[float]:
        """The cells that are numbers, or none if most are not. A stray word must not hide a column."""
        cells = self.filled(position)
        numbers = [n for cell in cells if (n := number_of(cell, {})) is not None and math.isfinite(n)]
        return numbers if 2 * len(numbers) >= len(cells) else []

    def has_dates(self, position: int) -> bool:
        return self.share(position, _DATE.fullmatch) > 0.5

    def is_empty(self, position: int) -> bool:
        """Whether a column has nothing in the whole sheet. It reads on only if the sample has nothing."""
        if position not in self._is_empty:
            self._is_empty[position] = not self.filled(position) and not any(
                clean_words(pc.unique(chunk.array(position)).cast(pa.string())).is_valid().true_count
                for chunk in self.sheet.chunks()
            )
        return self._is_empty[position]

    def follows(self, position: int, key: int | None, least_repeats: int = _LEAST_REPEATS) -> bool:
        """Whether rows with the same `key` agree in this column, as those of one film do in its year."""
        if key is None:
            return False
        pairs = [pair for pair in zip(self.cells(key), self.cells(position), strict=True) if all(pair)]
        keys = len(dict(pairs))
        return len(set(pairs)) == keys and len(pairs) - keys >= least_repeats
