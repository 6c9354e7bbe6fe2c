"""An event's `strength`, from a column of shares or of counts."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vicino_batch.importing.cells import Faults, by_row, read_numbers, recode
from vicino_batch.importing.sheets import Chunk

_PERCENT = re.compile("percent|pct|%", re.IGNORECASE)


def read_shares(chunk: Chunk, position: int, faults: Faults) -> np.ndarray:
    """Shares from 0 to 1, or NaN. They are percent where the cell or the column's name says so."""
    cells, in_percent = chunk.array(position), np.array(bool(_PERCENT.search(faults.sheet.names[position])))
    if cells.type == pa.string():
        coded = pc.dictionary_encode(cells)
        in_percent = in_percent | by_row(coded, pc.match_substring(coded.dictionary, "%"))
        cells = recode(pc.replace_substring(coded.dictionary, "%", ""), coded.indices).dictionary_decode()
    numbers, unreadable = read_numbers(cells, {})
    shares = np.where(in_percent, numbers / 100, numbers)
    cause = "is no share from 0 to 1, or from 0% to 100%; --count-column reads counts"
    faults.add(unreadable | (shares < 0) | (shares > 1), position, cause)
    return shares


def read_counts(chunk: Chunk, position: int, faults: Faults) -> np.ndarray:
    """Counts as strengths, or NaN: 1 gives 0.37, 10 gives 0.72 and 1,000 gives 0.9.

    The curve is fixed, so that a count means the same in every file.
    """
    counts, unreadable = read_numbers(chunk.array(position), {})
    faults.add(unreadable | (counts < 0) | np.isinf(counts), position, "is not a count")
    faults.skip(counts == 0, "count 0")
    return np.round(1 - 1 / np.log2(2 + counts.clip(0)), 6)
