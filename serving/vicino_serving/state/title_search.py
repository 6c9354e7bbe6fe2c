"""Searches titles in Arrow, off the event loop: in Python a million would stop every request for a second."""

import asyncio
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vicino_core.catalogue.changes import PATCH, ItemChange
from vicino_engine.items.item_index import ItemIndex


class TitleSearch:
    """Searches the titles of an item index, of which it keeps a case-folded copy in Arrow."""

    def __init__(self, item_index: ItemIndex) -> None:
        self._item_index = item_index
        self._folded: pa.Array = pa.array([], pa.large_string())  # by item index; filled by searches
        self._renamed: set[str] = set()  # since their place in `_folded` was filled
        self._searching = asyncio.Lock()

    def note(self, changes: Iterable[ItemChange]) -> None:
        if len(self._folded) or self._searching.locked():
            self._renamed.update(c.item_id for c in changes if c.title is not None or c.action != PATCH)

    async def search(self, words: str, n: int, among: np.ndarray | None = None) -> list[str]:
        """The available items whose title has every word, most popular first."""
        async with self._searching:
            renamed, self._renamed = list(self._renamed), set()
            indices = self._item_index.indices(renamed)
            matching = await asyncio.to_thread(self._match, words, indices, len(self._item_index))
        matching = np.concatenate([matching, np.zeros(len(self._item_index) - len(matching), bool)])
        allowed, (popular, _) = self._item_index.filter_cache.passing()
        matching &= allowed if among is None else allowed & np.pad(among, (0, len(allowed) - len(among)))
        return [self._item_index.item_ids[index] for index in popular[matching[popular]][:n].tolist()]

    def _match(self, words: str, renamed: np.ndarray, count: int) -> np.ndarray:
        if len(self._folded) < count:
            self._folded = pa.concat_arrays([self._folded, self._fold(range(len(self._folded), count))])
        if len(renamed):
            stale = np.zeros(count, bool)
            stale[renamed] = True
            self._folded = pc.replace_with_mask(self._folded, stale, self._fold(np.sort(renamed).tolist()))
        matching = np.ones(count, bool)
        for word in set(words.casefold().split()):
            left = self._folded if matching.all() else self._folded.filter(matching)
            matching[matching.copy()] = pc.match_substring(left, word).to_numpy(zero_copy_only=False)
        return matching

    def _fold(self, indices: Sequence[int]) -> pa.Array:
        item_ids, catalogue = self._item_index.item_ids, self._item_index.catalogue
        titles = (catalogue.get(item_ids[index]).title or item_ids[index] for index in indices)
        return pa.array([title.casefold() for title in titles], pa.large_string())
