"""From ranked item indices to the entries of an answer."""

from collections.abc import Callable
from typing import Any

import numpy as np

from vicino_engine.items.item_index import ItemIndex
from vicino_engine.lists import BOOSTED, CATALOGUE, PINNED, POPULAR, PROMOTED, SOURCE_BITS, Lists
from vicino_engine.results import Entry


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


def entries_of(
    item_index: ItemIndex, lists: Lists, offset: int, method: str, read_fields: Callable[[str], Any]
) -> list[list[Entry]]:
    """Each list's entries from `offset` on, with their ids, titles and fields."""
    item_ids, items, names, pages = item_index.item_ids, item_index.items, source_names(method), []
    columns = (column[:, offset:] for column in lists) if offset else lists
    for indices, scores, sources in zip(*map(np.ndarray.tolist, columns), strict=True):
        if indices[-1] < 0:
            del indices[indices.index(-1) :]
        entries: list[Entry] = []
        # Fetched in runs, the scattered objects load side by side.
        own_ids, own = [*map(item_ids.__getitem__, indices)], [*map(items.__getitem__, indices)]
        for item_id, item, score, source, index in zip(own_ids, own, scores, sources, indices, strict=False):
            code = source if source < POPULAR else source_codes(item_index, source, index)
            entry: Entry = {"item_id": item_id, "score": score, "source": names[code], "title": item.title}
            if item.fields:
                entry["fields"] = read_fields(item.fields)
            if source >= PINNED:
                entry["rule"] = rule_name(source)
            entries.append(entry)
        pages.append(entries)
    return pages
