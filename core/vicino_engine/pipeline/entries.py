"""From ranked item indices to the entries of an answer."""

from itertools import compress
from operator import attrgetter
from typing import Any

import numpy as np

from vicino_engine.items.item_index import ItemIndex
from vicino_engine.lists import BOOSTED, CATALOGUE, PINNED, POPULAR, PROMOTED, SOURCE_BITS, Lists
from vicino_engine.results import Entry

_title, _fields = attrgetter("title"), attrgetter("fields")


def source_names(method: str) -> tuple[str, ...]:
    """The `source` for each code. `catalogue` is for a popular place that only the catalogue could fill."""
    return method, "trending", "popular", "catalogue", "tags", method, "pin"


def source_codes(item_index: ItemIndex, sources: Any, item_indices: Any) -> Any:
    """Positions in `source_names`, for one place or an array of them."""
    sources = sources & SOURCE_BITS
    return sources + (CATALOGUE - POPULAR) * ((sources == POPULAR) & (item_indices >= item_index.modelled))


def rule_name(source: int) -> str | None:
    """The rule that placed an item."""
    return (
        "promote"
        if source & PROMOTED
        else "boost"
        if source & BOOSTED
        else "pin"
        if source == PINNED
        else None
    )


def entries_of(item_index: ItemIndex, lists: Lists, offset: int, method: str) -> list[list[Entry]]:
    """Each list's entries from `offset` on, with their ids, titles and fields."""
    indices, scores, sources = (column[:, offset:].ravel().tolist() for column in lists)
    width, names = lists.scores.shape[1] - offset, source_names(method)
    if not len(item_index):
        return [[] for _ in lists.scores]
    codes, is_ruled = sources, max(sources, default=0) >= PINNED
    if is_ruled or POPULAR in sources:
        sources = [
            source_codes(item_index, source, index) for source, index in zip(sources, indices, strict=True)
        ]
    # Fetched in runs, the scattered objects load side by side.
    item_ids, items = (
        [*map(item_index.item_ids.__getitem__, indices)],
        [*map(item_index.items.__getitem__, indices)],
    )
    entries: list[Entry] = [
        {"item_id": item_id, "score": score, "source": names[source], "title": title}
        for item_id, score, source, title in zip(
            item_ids, scores, sources, [*map(_title, items)], strict=True
        )
    ]
    for entry, item in compress(zip(entries, items, strict=True), map(_fields, items)):
        entry["fields"] = item.field_values()
    for entry, code in zip(entries, codes, strict=True) if is_ruled else ():
        if code >= PINNED:
            entry["rule"] = rule_name(code)
    if -1 not in indices:
        return [entries[first : first + width] for first in range(0, len(entries), width)]
    counts = np.count_nonzero(lists.item_indices[:, offset:] >= 0, axis=1).tolist()
    return [entries[row * width : row * width + count] for row, count in enumerate(counts)]
