"""Every item that a list may hold, and what is known of each, by item index."""

from collections.abc import Callable, Collection, Iterable, Sequence
from copy import copy
from itertools import chain, compress
from operator import attrgetter
from typing import Self

import numpy as np
import pyarrow as pa

from vicino_core.catalogue.changes import ItemChange
from vicino_core.catalogue.items import UNLISTED, Catalogue, Item
from vicino_core.events.records import item_keys
from vicino_core.models.model import Arrays
from vicino_core.numeric.arrays import read_only
from vicino_core.numeric.hash_table import look_up, lookup_of
from vicino_engine.items.columns import Columns
from vicino_engine.items.content import Content, Descriptions
from vicino_engine.items.filter_cache import FilterCache
from vicino_engine.items.projection import NO_CENTRE, Projector
from vicino_engine.items.vector_search import VectorSearch
from vicino_engine.items.vetting import backing_of, doubted_items

UNDATED = np.iinfo(np.int64).min
_FAVOURED_NEW_ITEMS = 64
_evidence = attrgetter("title", "tags", "description", "vector")


class ItemIndex:
    """Gives every item an index, and holds what is known of it by that index.

    The model's items keep their indices. Items met only in the catalogue or in live events follow.
    """

    def __init__(self, item_ids: pa.Array, part: Arrays, catalogue: Catalogue) -> None:
        """`part` is a model's part `items`. That of an earlier release has only `keys` and `likes` of use."""
        keys, likes = part["keys"], part["likes"]
        self.catalogue = catalogue
        self.item_ids: list[str] = item_ids.to_pylist()
        self.modelled = len(self.item_ids)
        self.items: list[Item] = [UNLISTED] * self.modelled  # as the catalogue has them
        self.lookup = lookup_of(keys)
        # Of two equal scores, the lower of these wins.
        self.ties = read_only(np.arange(self.modelled, dtype=np.int64))
        self.likes = read_only(likes, np.float32)
        self.by_likes = np.argsort(-self.likes, kind="stable").astype(np.int32)
        self.shown = np.ones(self.modelled, bool)
        self.arrivals = np.full(self.modelled, UNLISTED.arrival)  # of each item's last catalogue change
        self.published = np.full(self.modelled, UNDATED)  # each item's `published_at`
        self.firsts = part.get("firsts", np.zeros(self.modelled, np.int64))  # the time of its first event
        self.columns, self.filter_cache = Columns(self), FilterCache(self)
        self.revision = 0  # rises when an item is added, or gets other terms
        self.changes = 0  # rises at every change in the catalogue
        # In a larger catalogue than this, `content` stays as it is until someone calls `reweighing`.
        self.most_awaited: float = np.inf
        self._backing, self._backed_live = part.get("backing", likes), np.zeros(0, np.int64)
        projector = Projector(part.get("centre", NO_CENTRE))
        self._descriptions, self.vectors = Descriptions(projector), VectorSearch(self.items, projector)
        self._last_known: tuple[object, tuple[int, ...]] = None, ()
        self._content: Content | None = None
        self._describe(catalogue.items)

    def __len__(self) -> int:
        return len(self.item_ids)

    def indices(self, item_ids: Iterable[str]) -> np.ndarray:
        """Each id's index, or -1."""
        return look_up(self.lookup, item_keys(item_ids))

    def index_rows(self, item_ids: Sequence[Sequence[str]]) -> np.ndarray:
        """A row of indices for each of these lists of ids, filled up with -1."""
        counts = np.array([*map(len, item_ids)])
        rows = np.full((len(counts), counts.max()), -1, np.int32)
        rows[np.arange(rows.shape[1]) < counts[:, None]] = self.indices(chain.from_iterable(item_ids))
        return read_only(rows)

    def known(self, item_ids: tuple[str, ...]) -> tuple[int, ...]:
        """The distinct indices of those of these ids that have one. One request asks several times."""
        if self._last_known[0] != (item_ids, len(self.item_ids)):
            self._last_known = (item_ids, len(self)), tuple(sorted({*self.indices(item_ids).tolist()} - {-1}))
        return self._last_known[1]

    def add(self, item_ids: Collection[str]) -> np.ndarray:
        """Each id's index, after giving one to those that had none."""
        keys = item_keys(item_ids)
        is_new = look_up(self.lookup, keys) < 0
        if is_new.any():
            new_keys, firsts = np.unique(keys[is_new], return_index=True)
            new_ids = list(compress(item_ids, is_new.tolist()))
            self._append([new_ids[first] for first in firsts.tolist()], new_keys)
        return look_up(self.lookup, keys)

    def _append(self, item_ids: list[str], keys: np.ndarray) -> None:
        """Add items that the model has not met. `keys` must be sorted."""
        # Processes meet new items in different orders, so their ties go by key and not by index.
        ties, first = self.modelled + (keys >> 2).astype(np.int64), len(self)
        places = self.modelled + np.searchsorted(self.ties[self.by_likes[self.modelled :]], ties)
        self.by_likes = np.insert(self.by_likes, places, np.arange(first, first + len(keys)))
        self.item_ids += item_ids
        self.items += [UNLISTED] * len(item_ids)
        self.lookup = lookup_of(np.concatenate([self.lookup.keys, keys]), self.lookup)
        self.ties = read_only(np.concatenate([self.ties, ties]))
        self.likes = read_only(np.pad(self.likes, (0, len(keys))))
        self.shown = np.pad(self.shown, (0, len(keys)), constant_values=True)
        self.arrivals = np.pad(self.arrivals, (0, len(keys)), constant_values=UNLISTED.arrival)
        self.published = np.pad(self.published, (0, len(keys)), constant_values=UNDATED)
        self.columns.note_changes(range(first, len(self)))
        self.filter_cache.forget()
        self.revision += 1

    def apply(self, changes: Sequence[ItemChange]) -> None:
        self.catalogue.apply(changes)
        self.changes += 1
        self._describe({change.item_id: self.catalogue.get(change.item_id) for change in changes})

    def _describe(self, items: dict[str, Item]) -> None:
        indices = self.add(items)
        shown = np.array([item.shown for item in items.values()], bool)
        if (self.arrivals[indices] < 0).any() or (shown > self.shown[indices]).any():
            self.filter_cache.forget()
        self.shown[indices] = shown
        self.filter_cache.note_changes(indices[~shown])
        self.published[indices] = [
            UNDATED if i.published_at is None else i.published_at for i in items.values()
        ]
        self.arrivals[indices] = [item.arrival for item in items.values()]
        for index, new in zip(indices.tolist(), items.values(), strict=True):
            old, self.items[index] = self.items[index], new
            if old.vector != new.vector:
                self.vectors.unread.add(index)
            if _evidence(old) != _evidence(new):
                self._descriptions.unread[index] = new
        self.columns.note_changes(indices.tolist())
        if self.has_stale_content and self.awaits_content:
            self.revision += 1

    def start_of(self, index: int) -> int | None:
        """When an item's age starts: at `published_at`, or its first event, or else its catalogue change."""
        item = self.items[index]
        if item.published_at is not None:
            return item.published_at
        start = int(self.firsts[index]) if index < self.modelled else item.arrival // 1_000
        return start if start > 0 else None

    def doubted(self) -> np.ndarray:
        """Per item, whether a complete catalogue lacks it, and too few events say that it is real."""
        return doubted_items(self.arrivals >= 0, self._backing, self._backed_live)

    def note_backing(self, item_indices: np.ndarray, strengths: np.ndarray) -> None:
        """Take the recent events of trusted owners, which may make doubted ids real."""
        is_unlisted = self.arrivals[item_indices] < 0
        if not self.catalogue.items or not (is_unlisted.any() or len(self._backed_live)):
            return
        distinct, places = np.unique(item_indices[is_unlisted], return_inverse=True)
        backed = distinct[backing_of(places, strengths[is_unlisted], len(distinct)) >= 1]
        if not np.array_equal(backed, self._backed_live):
            self._backed_live = backed
            self.filter_cache.forget()

    @property
    def awaits_content(self) -> bool:
        """Whether the catalogue is small enough for a request to wait while terms are weighed."""
        return len(self.catalogue.items) <= self.most_awaited

    @property
    def has_stale_content(self) -> bool:
        return self._content is None or bool(self._descriptions.unread)

    def content(self) -> Content:
        """The items' terms, weighed again first if they are stale and the catalogue is small."""
        if self.has_stale_content and self.awaits_content:
            self._content = self.reweighing()()
        assert self._content is not None
        if len(self._content.terms.indptr) <= len(self):
            self._content = self._content.widened(len(self))
        return self._content

    def reweighing(self) -> Callable[[], Content]:
        """The work of making `content` anew, which another thread may do. Give its result to `take`."""
        # A term lists the newest unmodelled items first, as nothing else leads to them, then by likes.
        unmodelled = self.by_likes[self.modelled :]
        ages = -self.arrivals[unmodelled]
        bar = (
            np.partition(ages, _FAVOURED_NEW_ITEMS)[_FAVOURED_NEW_ITEMS]
            if len(ages) > _FAVOURED_NEW_ITEMS
            else 0
        )
        young = np.flatnonzero(ages <= min(bar, 0))
        favoured = np.sort(young[np.argsort(ages[young], kind="stable")[:_FAVOURED_NEW_ITEMS]])
        order = [unmodelled[favoured], self.by_likes[: self.modelled], np.delete(unmodelled, favoured)]
        return self._descriptions.weighing(np.concatenate(order))

    def take(self, content: Content) -> None:
        """Use the content that `reweighing` made."""
        self._content = content
        self.revision += 1

    def as_of(self, likes: np.ndarray, met: np.ndarray) -> Self:
        """A read-only copy for an earlier time, when only the `met` items had events."""
        earlier = copy(self)
        earlier.ties = read_only((self.lookup.keys >> 2).astype(np.int64))
        earlier.likes = read_only(np.pad(likes, (0, len(self) - len(likes))), np.float32)
        by_likes = np.lexsort((earlier.ties[: self.modelled], -likes)).astype(np.int32)
        earlier.by_likes = np.concatenate([by_likes, self.by_likes[self.modelled :]])
        # What is hidden today was mostly on offer then.
        earlier.shown = self.arrivals >= 0
        earlier.shown[: self.modelled] |= met
        earlier.filter_cache, earlier._content = FilterCache(earlier), None
        return earlier
