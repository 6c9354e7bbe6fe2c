"""Which items a filter lets through, kept from one request to the next."""

from collections import OrderedDict, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from vicino_core.numeric.arrays import read_only
from vicino_core.numeric.bitsets import bits_of, flags_of, members_of, size_of
from vicino_engine.conditions.tree import Condition
from vicino_engine.items.matching import matching
from vicino_engine.lists import Filters, ScoredItems, scored_items

if TYPE_CHECKING:
    from vicino_engine.items.item_index import ItemIndex

_CACHED_BYTES, _MOST_CACHED = 2**27, 4_096
_REMEMBERED, _ON_TRIAL = 512, 2
# A list's fallbacks are found by reading all items in order of popularity, which is slow where few pass. So
# a filter's own items are put in order once its uses have paid for that, at this many items a use.
_SORTED_PER_USE, _FEW_ITEMS = 2_048, 8_192


class AllowedItems(NamedTuple):
    """The items that pass a filter: as flags, and by popularity."""

    allowed: np.ndarray  # one flag per item
    popular: ScoredItems  # the allowed items that the model or the catalogue has, and maybe others


@dataclass
class _Subset:
    """The available items for which some conditions hold."""

    conditions: tuple[Condition, ...]
    bits: np.ndarray
    allowed: np.ndarray
    size: int
    uses: int = 0
    popular: ScoredItems | None = None


class FilterCache:
    """Works out which items are available, and which of them pass a condition, and keeps the answers."""

    def __init__(self, item_index: ItemIndex) -> None:
        self._item_index = item_index
        self._subsets: OrderedDict[tuple[Condition, ...], _Subset] = OrderedDict()
        self._by_flags: dict[int, _Subset] = {}  # the same, by the identity of their flags
        self._matches: dict[tuple[Condition, ...], np.ndarray] = {}
        self._asked: set[int] = set()
        self._on_trial: deque[tuple[Condition, ...]] = deque()

    def forget(self) -> None:
        """For when an item may have become available."""
        for name in ("_available", "_popularity"):
            vars(self).pop(name, None)
        self.note_changes(np.zeros(0, np.int32))

    def note_changes(self, hidden: np.ndarray) -> None:
        """For any other change in the catalogue. It takes the `hidden` items out, and spares a new sort."""
        if "_available" in vars(self):
            self._available[1][hidden] = False
        vars(self).pop("_available_bits", None)
        for kept in (self._subsets, self._by_flags, self._matches):
            kept.clear()

    def passing(self) -> AllowedItems:
        """The available items."""
        return self._available[0]

    @cached_property
    def _available(self) -> tuple[AllowedItems, np.ndarray]:
        """With the flags as a writable array."""
        item_index = self._item_index
        flags = item_index.shown & ~item_index.doubted()
        listed = flags.copy()
        listed[item_index.modelled :] &= item_index.arrivals[item_index.modelled :] >= 0
        return AllowedItems(
            read_only(flags), self._scored(item_index.by_likes[listed[item_index.by_likes]])
        ), flags

    @cached_property
    def _available_bits(self) -> np.ndarray:
        return bits_of(self.passing().allowed)

    @cached_property
    def _popularity(self) -> np.ndarray:
        """Each item's place among the popular ones, or a place past their end."""
        order = self.passing().popular.item_indices
        places = np.full(len(self._item_index), len(order), np.int32)
        places[order] = np.arange(len(order))
        return places

    def matches(self, conditions: tuple[Condition, ...]) -> np.ndarray:
        """A row of bits per resolved condition: the items for which it holds, available or not."""
        if conditions not in self._matches:
            if (
                len(self._matches) * len(self._item_index) > _CACHED_BYTES
                or len(self._matches) > _MOST_CACHED
            ):
                self._matches.clear()
            self._matches[conditions] = read_only([*map(self._matching, conditions)])
        return self._matches[conditions]

    def where(self, filters: Filters, condition: Condition) -> Filters:
        """`filters`, narrowed to the items for which a resolved condition holds."""
        within = self._by_flags.get(id(filters.allowed))
        if within is None and filters.allowed is not self.passing().allowed:
            return filters.only(flags_of(self._matching(condition), len(filters.allowed)))
        subset = self._subset(within, condition)
        subset.uses += 1
        is_paid_for = subset.size <= _SORTED_PER_USE * subset.uses and 8 * subset.size < len(filters.allowed)
        if subset.popular is None and len(filters.allowed) > _FEW_ITEMS and is_paid_for:
            order = self.passing().popular.item_indices
            places = np.sort(self._popularity[members_of(subset.bits, subset.size)])
            subset.popular = self._scored(order[places[: np.searchsorted(places, len(order))]])
        return filters._replace(allowed=subset.allowed, popular=subset.popular or filters.popular)

    def narrowing(self, filters: Filters, condition: Condition) -> Callable[[Filters], Filters]:
        """`where` as a function that any thread may call, with these `filters` or narrower ones."""
        narrowed = self.where(filters, condition)

        def narrow(own: Filters) -> Filters:
            if own.allowed is filters.allowed:
                return narrowed._replace(excluded=own.excluded)
            return own.only(narrowed.allowed)

        return narrow

    def among(self, filters: Filters, candidates: Iterable[str]) -> Filters:
        """`filters`, narrowed to those of the `candidates` that have an index."""
        item_index, flags = self._item_index, np.zeros(len(self._item_index), bool)
        indices = np.unique(item_index.indices(candidates))
        indices = indices[indices >= 0]
        indices = indices[filters.allowed[indices]]
        flags[indices] = True
        order = indices[np.lexsort((item_index.ties[indices], -item_index.likes[indices]))]
        return filters._replace(allowed=read_only(flags), popular=self._scored(order))

    def _subset(self, within: _Subset | None, condition: Condition) -> _Subset:
        conditions, count = (*(within.conditions if within else ()), condition), len(self._item_index)
        if subset := self._subsets.get(conditions):
            self._subsets.move_to_end(conditions)
            return subset
        while len(self._subsets) >= min(_MOST_CACHED, 1 + _CACHED_BYTES // (2 * count + 1)):
            del self._by_flags[id(self._subsets.popitem(last=False)[1].allowed)]
        if hash(conditions) not in self._asked:
            self._put_on_trial(conditions)
        bits = self._matching(condition)
        bits &= within.bits if within else self._available_bits
        subset = _Subset(conditions, bits, flags_of(bits, count), size_of(bits))
        self._subsets[conditions] = self._by_flags[id(subset.allowed)] = subset
        return subset

    def _put_on_trial(self, conditions: tuple[Condition, ...]) -> None:
        """A filter that was not asked for lately soon goes again, so that the next reuses its warm memory."""
        if len(self._asked) >= _REMEMBERED:
            self._asked.clear()
        self._asked.add(hash(conditions))
        self._on_trial.append(conditions)
        if len(self._on_trial) > _ON_TRIAL:
            oldest = self._subsets.get(self._on_trial.popleft())
            if oldest and oldest.uses == 1:
                del self._subsets[oldest.conditions], self._by_flags[id(oldest.allowed)]

    def _matching(self, condition: Condition) -> np.ndarray:
        return matching(condition, self._item_index.columns, len(self._item_index))

    def _scored(self, order: np.ndarray) -> ScoredItems:
        return scored_items(order, self._item_index.likes[order])
