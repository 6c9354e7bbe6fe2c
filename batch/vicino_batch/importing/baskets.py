"""Files in which each line is one anonymous basket."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import batched
from pathlib import PurePath
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash

from vicino_batch.importing.column_names import NUMBER
from vicino_batch.importing.sheets import OBJECTS_PER_CHUNK, Chunk, Sheet
from vicino_batch.importing.text import Text

_NO_ITEM = re.compile(r"(item|product)\W*\d+|sep=.?|# .*", re.IGNORECASE)
_MOST_ABOVE = 8


def look_like_baskets(rows: list[list[str]]) -> bool:
    """Whether lines without usual names differ much in length, or their first words recur further along."""
    if len(rows) < 2:
        return False
    firsts = {row[0].strip() for row in rows if not NUMBER.fullmatch(row[0].strip())} - {""}
    further = {cell.strip() for row in rows for cell in row[1:]}
    widths = Counter(map(len, rows))
    is_uneven = len(widths) > 2 and max(widths.values()) < 0.8 * len(rows)
    is_words = not any(character.isdigit() for cell in further for character in cell)
    return is_uneven or 4 * len(firsts & further) > len(firsts) or (len(widths) > 1 and is_words)


def basket_sheet(text: Text, head: list[str], dialect: dict[str, Any]) -> Sheet:
    """A line's number and content name its basket, so that two files' baskets never merge."""

    skipped = _lines_above(list(csv.reader(head[:_MOST_ABOVE], **dialect)))

    def chunks() -> Iterator[Chunk]:
        size, source = text.path.stat().st_size, PurePath(text.name).name
        with text.open() as file:
            lines = enumerate(csv.reader(file, skipinitialspace=True, **dialect), 1)
            for some in batched(lines, OBJECTS_PER_CHUNK, strict=False):
                baskets = [(n, items) for n, row in some if (items := [*filter(str.strip, row)])]
                baskets = [(number, items) for number, items in baskets if number > skipped]
                names = [xxhash.xxh3_64_hexdigest(repr((source, *basket)).encode()) for basket in baskets]
                rows = np.repeat(np.arange(len(baskets)), [len(items) for _, items in baskets])
                item_ids = pa.array([item for _, items in baskets for item in items], pa.string())
                numbers = np.array([number for number, _ in baskets], int)[rows]
                yield Chunk(
                    [pa.array(names, pa.string()).take(rows), item_ids], numbers, file.buffer.tell() / size
                )

    return Sheet(text.name, ["basket_id", "item_id"], chunks, text.form("a basket on each line"))


def _lines_above(rows: list[list[str]]) -> int:
    """How many of the first lines are a header, comments, or a title with an empty line below it."""
    count = 0
    for number, row in enumerate(rows, 1):
        cells = [*filter(None, map(str.strip, row))]
        if not cells or any(map(_NO_ITEM.fullmatch, cells)):
            count = number
        elif len(cells) > 1:
            break
    return count
