"""Every item that a list may hold, and which of them a filter lets through."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from copy import copy
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from vicino_core.arrays import frozen
from vicino_core.catalogue import UNLISTED, Catalogue, Item, ItemChange
from vicino_core.ranking.content import Content, Descriptions
from vicino_core.ranking.lookup import look_up, lookup_of
from vicino_core.records import item_keys

_CACHED_FILTERS = 64
_FAVOURED_NEW_ITEMS = 64


class Ranked(NamedTuple):
    """Items best first, with their scores."""

    item_indices: np.ndarray  # int32
    scores: np.ndarray  # float32


def ranked(item_indices: np.ndarray, scores: np.ndarray) -> Ranked:
    return Ranked(frozen(item_indices.astype(np.int32)), frozen(scores.astype(np.float32)))


def _alters_lists(old: Item, new: Item) -> bool:
    return old is UNLISTED or (old.shown, old.tags, old.title) != (new.shown, new.tags, new.title)


class Filtered(NamedTuple):
    allowed: np.ndarray  # one flag per item
    popular: Ranked  # all the allowed items that the model or the catalogue has


class Shelf:
    """The model's items keep their indices. Items met only in the catalogue or in live events follow."""

    def __init__(self, item_ids: pa.Array, keys: np.ndarray, likes: np.ndarray, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        self.item_ids: list[str] = item_ids.to_pylist()
        self.modelled = len(self.item_ids)
        self.lookup = lookup_of(keys)
        # Of two equal scores, the lower of these wins.
        self.ties = frozen(np.arange(self.modelled, dtype=np.int64))
        self.revision = 0  # rises when an item is added or changed
        self._likes = likes
        self._by_likes = np.argsort(-self._likes, kind="stable")
        self._shown = np.ones(self.modelled, bool)
        self._listed = np.ones(self.modelled, bool)
        self._tagged: dict[str, set[int]] = defaultdict(set)
        self._filtered: dict[tuple[tuple[str, ...], tuple[str, ...]], Filtered] = {}
        self._descriptions = Descriptions()
        self._content: tuple[int, Content] | None = None
        self._describe(dict.fromkeys(catalogue.items, UNLISTED))

    def __len__(self) -> int:
        return len(self.item_ids)

    def indices(self, item_ids: Iterable[str]) -> np.ndarray:
        """Each id's index, or -1."""
        return look_up(self.lookup, item_keys(item_ids))

    def add(self, item_ids: Iterable[str]) -> np.ndarray:
        """Each id's index, after giving one to those that had none."""
        item_ids = list(item_ids)
        indices = self.indices(item_ids)
        new_ids = list(dict.fromkeys(item_ids[position] for position in np.flatnonzero(indices < 0)))
        if not new_ids:
            return indices
        keys = item_keys(new_ids)
        self.item_ids += new_ids
        self.lookup = lookup_of(np.concatenate([self.lookup.keys, keys]), self.lookup)
        # Processes meet new items in different orders, so their ties go by key and not by index.
        self.ties = frozen(np.concatenate([self.ties, self.modelled + (keys >> 2).astype(np.int64)]))
        self._shown = np.concatenate([self._shown, np.ones(len(keys), bool)])
        self._listed = np.concatenate([self._listed, np.zeros(len(keys), bool)])
        self._changed()
        return self.indices(item_ids)

    def apply(self, changes: Sequence[ItemChange]) -> None:
        before = {change.item_id: self.catalogue.get(change.item_id) for change in changes}
        self.catalogue.apply(changes)
        # A new price or stock count alters no list, and working the filters out again takes every item.
        altered = {name: old for name, old in before.items() if _alters_lists(old, self.catalogue.get(name))}
        if altered:
            self._describe(altered)

    def _describe(self, before: dict[str, Item]) -> None:
        indices = self.add(before)
        items = [self.catalogue.get(item_id) for item_id in before]
        self._shown[indices] = [item.shown for item in items]
        self._listed[indices] = True
        for index, old, new in zip(indices.tolist(), before.values(), items, strict=True):
            self._descriptions.change(index, old, new)
            for tag in old.tags:
                self._tagged[tag.casefold()].discard(index)
            for tag in new.tags:
                self._tagged[tag.casefold()].add(index)
        self._changed()

    def _changed(self) -> None:
        self.revision += 1
        self._filtered.clear()

    def filtered(self, tags: Sequence[str] = (), not_tags: Sequence[str] = ()) -> Filtered:
        """The available items that have all of `tags` and none of `not_tags`."""
        key = tuple(tags), tuple(not_tags)
        if key not in self._filtered:
            if len(self._filtered) >= _CACHED_FILTERS:
                del self._filtered[next(iter(self._filtered))]
            allowed = self._shown.copy()
            for tag in tags:
                allowed &= self._has(tag)
            for tag in not_tags:
                allowed &= ~self._has(tag)
            unmodelled = self.modelled + np.flatnonzero((allowed & self._listed)[self.modelled :])
            order = [self._by_likes[allowed[self._by_likes]], unmodelled[np.argsort(self.ties[unmodelled])]]
            likes = np.concatenate([self._likes[order[0]], np.zeros(len(unmodelled))])
            self._filtered[key] = Filtered(frozen(allowed), ranked(np.concatenate(order), likes))
        return self._filtered[key]

    def content(self) -> Content:
        """A term lists the newest unmodelled items first, as nothing else leads to them, then by likes."""
        if self._content is None or self._content[0] != self._descriptions.revision:
            likes = np.zeros(len(self))
            likes[: self.modelled] = self._likes
            unmodelled = self.modelled + np.flatnonzero(self._listed[self.modelled :])
            newest = np.lexsort((self.ties[unmodelled], -self.arrivals(unmodelled)))
            likes[unmodelled[newest[:_FAVOURED_NEW_ITEMS]]] = np.inf
            content = self._descriptions.content(np.lexsort((self.ties, -likes)))
            self._content = self._descriptions.revision, content
        if len(self._content[1].terms.indptr) <= len(self):
            self._content = self._content[0], self._content[1].widened(len(self))
        return self._content[1]

    def arrivals(self, indices: np.ndarray) -> np.ndarray:
        """Of each item's last change in the catalogue, or -1."""
        return np.array(
            [self.catalogue.get(self.item_ids[index]).arrival for index in indices.tolist()], np.int64
        )

    def as_of(self, likes: np.ndarray, met: np.ndarray) -> Self:
        """A read-only copy for an earlier time, when only the `met` items had events."""
        earlier = copy(self)
        earlier.ties = frozen((self.lookup.keys >> 2).astype(np.int64))
        earlier._likes, earlier._by_likes = likes, np.lexsort((earlier.ties[: self.modelled], -likes))
        # What is hidden today was mostly on offer then.
        earlier._shown = np.array([item_id in self.catalogue.items for item_id in self.item_ids], bool)
        earlier._shown[: self.modelled] |= met
        earlier._filtered, earlier._content = {}, None
        return earlier

    def narrowed(self, filtered: Filtered, candidates: Iterable[str]) -> Filtered:
        """Only those of the `candidates` that are on the shelf and pass the filter."""
        indices = np.unique(self.indices(candidates))
        indices = indices[indices >= 0]
        indices = indices[filtered.allowed[indices]]
        allowed, likes = np.zeros(len(self), bool), np.zeros(len(indices))
        allowed[indices] = True
        likes[indices < self.modelled] = self._likes[indices[indices < self.modelled]]
        order = np.lexsort((self.ties[indices], -likes))
        return Filtered(frozen(allowed), ranked(indices[order], likes[order]))

    def _has(self, tag: str) -> np.ndarray:
        flags = np.zeros(len(self), bool)
        flags[np.fromiter(self._tagged.get(tag.casefold(), ()), np.int64)] = True
        return flags
