"""From ranked item indices to the entries of an answer."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np

from vicino_core.catalogue import UNLISTED
from vicino_core.ranking.shelf import Shelf
from vicino_core.ranking.steps import POPULAR, Lists
from vicino_core.records import item_key
from vicino_core.requests import RecommendRequest
from vicino_core.results import Entry


def source_names(method: str) -> tuple[str, ...]:
    """The last is for a popular place that only the catalogue could fill."""
    return method, "trending", "popular", "catalogue"


def source_codes(shelf: Shelf, sources: Any, item_indices: Any) -> Any:
    """Positions in `source_names`, for one place or an array of them."""
    return sources + ((sources == POPULAR) & (item_indices >= shelf.modelled))


def entries_of(shelf: Shelf, lists: Lists, offset: int, method: str) -> list[list[Entry]]:
    item_ids, described, names, pages = shelf.item_ids, shelf.catalogue.items.get, source_names(method), []
    for row in zip(*((column[:, offset:] if offset else column).tolist() for column in lists), strict=True):
        entries: list[Entry] = []
        for index, score, source in zip(*row, strict=True):
            if index < 0:
                break
            item_id = item_ids[index]
            item, name = described(item_id, UNLISTED), names[source and source_codes(shelf, source, index)]
            entries.append({"item_id": item_id, "score": score, "source": name, "title": item.title})
            if item.fields:
                entries[-1]["fields"] = item.field_values()
        pages.append(entries)
    return pages


def strangers(
    shelf: Shelf, candidates: Sequence[str], records: np.ndarray, request: RecommendRequest, lists: Lists
) -> list[Entry]:
    """Candidates of which nothing is known come last, in the order given."""
    taken = int(np.count_nonzero(lists.item_indices >= 0))
    if request.tag or taken == request.offset + request.n:
        return []
    seen = set(records["key"].tolist()) if request.exclude_seen else set()
    unwanted = seen | set(map(item_key, request.exclude))
    unknown = dict.fromkeys(compress(candidates, shelf.indices(candidates) < 0))
    item_ids = [item_id for item_id in unknown if item_key(item_id) not in unwanted]
    page = item_ids[max(0, request.offset - taken) : request.offset + request.n - taken]
    return [{"item_id": item_id, "score": 0.0, "source": "candidates", "title": None} for item_id in page]
