"""What is liked now."""

from functools import cached_property

import numpy as np

from vicino_core.events.recent import RecentEvents
from vicino_core.limits import RECENT_EVENTS
from vicino_core.numeric.arrays import HASH_MULTIPLIER, read_only
from vicino_core.numeric.hash_table import EMPTY, find_slot, look_up, new_slots
from vicino_core.numeric.jit import jit
from vicino_engine.event_weights import EventWeights, event_strength
from vicino_engine.items.item_index import ItemIndex
from vicino_engine.lists import ScoredItems, scored_items

HALF_LIFE = 1_000  # in counted events
_DECAY = 0.5 ** (np.arange(RECENT_EVENTS) / HALF_LIFE)


class Trending:
    """Counts likes among the recent events.

    Each (user, item) pair counts once, at its newest positive event.
    """

    def __init__(self, recent: RecentEvents, item_index: ItemIndex, event_weights: EventWeights) -> None:
        self.recent = recent
        self.item_indices = look_up(item_index.lookup, recent.records["key"])
        unmet = np.flatnonzero(self.item_indices < 0)
        if len(unmet):
            self.item_indices[unmet] = item_index.add([*map(recent.item_id_at, unmet.tolist())])
        self._item_index, self._event_weights = item_index, event_weights

    @cached_property
    def ranked(self) -> ScoredItems:
        """The liked items, by their decayed counts."""
        counted = self.item_indices[
            _first_likes(self.recent.records, self.recent.owners, self._event_weights)
        ]
        return ranked_likes(counted)


def ranked_likes(counted: np.ndarray) -> ScoredItems:
    """Items by their decayed counts, from the item index of each counted event, newest first."""
    items = np.empty(len(counted), np.int32)
    scores = _decayed_counts(read_only(counted, np.int32), read_only(_DECAY), items)
    # No two events decay alike, so equal scores are too rare to need a second key.
    order = np.argsort(-scores)
    return scored_items(items[order], scores[order])


@jit
def _decayed_counts(counted: np.ndarray, decay: np.ndarray, items: np.ndarray) -> np.ndarray:
    """The decayed count of each distinct item, which goes into `items`.

    The cost does not follow the catalogue.
    """
    scores, keys, slots = np.zeros(len(counted)), np.empty(len(counted), np.uint64), new_slots(len(counted))
    count = 0
    for position, item in enumerate(counted):
        key = np.uint64(item) * HASH_MULTIPLIER
        slot = find_slot(slots, keys, key)
        if slots[slot] == EMPTY:
            slots[slot], keys[count], items[count] = count, key, item
            count += 1
        scores[slots[slot]] += decay[position]
    return scores[:count]


@jit
def _first_likes(records: np.ndarray, owners: np.ndarray, event_weights: EventWeights) -> np.ndarray:
    counts = np.empty(len(records), np.bool_)
    pairs = np.empty(len(records), np.uint64)
    slots = new_slots(len(records))
    for position in range(len(records)):
        record = records[position]
        pairs[position] = record.key ^ (owners[position] * HASH_MULTIPLIER)
        slot = find_slot(slots, pairs, pairs[position])
        counts[position] = (
            slots[slot] == EMPTY and event_strength(record.rating, record.type, event_weights)[0] > 0
        )
        if counts[position]:
            slots[slot] = position
    return counts
