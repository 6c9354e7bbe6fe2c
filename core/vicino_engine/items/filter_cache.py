"""Which items a filter lets through, kept from one request to the next."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from vicino_core.numeric.arrays import read_only
from vicino_engine.lists import Filters, ScoredItems, scored_items

if TYPE_CHECKING:
    from vicino_engine.items.item_index import ItemIndex

_CACHED_BYTES, _MOST_CACHED = 2**27, 4_096
# Sorting a filter's items beats reading all items in order where they are fewer than one in this many.
_SORTING_COST = 32


class AllowedItems(NamedTuple):
    """The items that pass a filter: as flags, and by popularity."""

    allowed: np.ndarray  # one flag per item
    popular: ScoredItems  # the allowed items that the model or the catalogue has, and any hidden since


class FilterCache:
    """Works out filters by tag, at a cost that follows the tag's items, and keeps them."""

    def __init__(self, item_index: "ItemIndex") -> None:
        self._item_index = item_index
        # With each, its flags as a writable array.
        self._kept: dict[tuple[tuple[str, ...], tuple[str, ...]], tuple[AllowedItems, np.ndarray]] = {}
        self._bytes = 0

    @cached_property
    def _tagged(self) -> dict[str, set[int]]:
        tagged = defaultdict(set)
        for index, item in enumerate(self._item_index.items):
            for tag in item.tags:
                tagged[tag.casefold()].add(index)
        return tagged

    def forget(self) -> None:
        self._kept.clear()
        self._bytes = 0

    def hide(self, indices: np.ndarray) -> None:
        """Take items out of every kept filter, which is cheaper than making them again."""
        for _, flags in self._kept.values() if len(indices) else ():
            flags[indices] = False

    def retag(self, index: int, old: Iterable[str], new: Iterable[str]) -> None:
        """Note that an item's tags have changed."""
        if "_tagged" not in vars(self):
            return
        for tag in old:
            self._tagged[tag.casefold()].discard(index)
        for tag in new:
            self._tagged[tag.casefold()].add(index)
        self.forget()

    def passing(self, tags: Sequence[str] = (), not_tags: Sequence[str] = ()) -> AllowedItems:
        """The available items that have all of `tags` and none of `not_tags`."""
        key = tuple(tags), tuple(not_tags)
        if key not in self._kept:
            if self._bytes > _CACHED_BYTES or len(self._kept) >= _MOST_CACHED:
                self.forget()
            filtered, flags = self._kept[key] = self._made(tags, not_tags)
            # Pages of zeros that are never written take no memory.
            count = len(filtered.popular.scores)
            self._bytes += 8 * count + (min(len(flags), 4_096 * count) if tags else len(flags))
        return self._kept[key][0]

    def _made(self, tags: Sequence[str], not_tags: Sequence[str]) -> tuple[AllowedItems, np.ndarray]:
        item_index = self._item_index
        wanted, unwanted = (
            [self._tagged.get(tag.casefold(), set()) for tag in some] for some in (tags, not_tags)
        )
        if tags:
            held = np.fromiter(set.intersection(*sorted(wanted, key=len)).difference(*unwanted), np.int32)
            return self._only(held[item_index.shown[held]])
        flags = item_index.shown & ~item_index.doubted()
        for holders in unwanted:
            flags[np.fromiter(holders, np.int32)] = False
        listed = flags.copy()
        listed[item_index.modelled :] &= item_index.arrivals[item_index.modelled :] >= 0
        return self._filtered(flags, item_index.by_likes[listed[item_index.by_likes]]), flags

    def with_tags(self, filters: Filters, tags: Sequence[str], not_tags: Sequence[str]) -> Filters:
        """`filters`, narrowed to the items that have all of `tags` and none of `not_tags`."""
        allowed, popular = self.passing(tags, not_tags)
        # Usually nothing else has narrowed them, and then the kept flags will do.
        is_plain = filters.allowed is self.passing().allowed
        return filters._replace(allowed=allowed, popular=popular) if is_plain else filters.only(allowed)

    def among(self, filters: Filters, candidates: Iterable[str]) -> Filters:
        """`filters`, narrowed to those of the `candidates` that have an index."""
        indices = np.unique(self._item_index.indices(candidates))
        indices = indices[indices >= 0]
        allowed, popular = self._only(indices[filters.allowed[indices]])[0]
        return filters._replace(allowed=allowed, popular=popular)

    def _only(self, indices: np.ndarray) -> tuple[AllowedItems, np.ndarray]:
        item_index, flags = self._item_index, np.zeros(len(self._item_index), bool)
        flags[indices] = True
        if _SORTING_COST * len(indices) < len(item_index):
            order = indices[np.lexsort((item_index.ties[indices], -item_index.likes[indices]))]
        else:
            order = item_index.by_likes[flags[item_index.by_likes]]
        return self._filtered(flags, order), flags

    def _filtered(self, flags: np.ndarray, order: np.ndarray) -> AllowedItems:
        return AllowedItems(read_only(flags), scored_items(order, self._item_index.likes[order]))
