"""What is liked now."""

from functools import cached_property

import numpy as np

from vicino_core.arrays import frozen
from vicino_core.keytable import EMPTY, find_slot, new_slots
from vicino_core.limits import RECENT_EVENTS
from vicino_core.native import routine
from vicino_core.ranking.lookup import look_up
from vicino_core.ranking.ranked import Ranked, ranked
from vicino_core.ranking.shelf import Shelf
from vicino_core.recent import Recent
from vicino_core.taste import Taste, weigh

HALF_LIFE = 1_000  # in counted events
_DECAY = 0.5 ** (np.arange(RECENT_EVENTS) / HALF_LIFE)
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Trending:
    """Each (user, item) pair counts once, at its newest positive event."""

    def __init__(self, recent: Recent, shelf: Shelf, taste: Taste) -> None:
        self.recent = recent
        self.item_indices = look_up(shelf.lookup, recent.records["key"])
        unmet = np.flatnonzero(self.item_indices < 0)
        if len(unmet):
            self.item_indices[unmet] = shelf.add([*map(recent.item_id_at, unmet.tolist())])
        self._shelf, self._taste = shelf, taste

    @cached_property
    def ranked(self) -> Ranked:
        counted = self.item_indices[_first_likes(self.recent.records, self.recent.owners, self._taste)]
        return ranked_likes(counted)


def ranked_likes(counted: np.ndarray) -> Ranked:
    """From the item index of each counted event, newest first."""
    items = np.empty(len(counted), np.int32)
    scores = _decayed_counts(frozen(counted, np.int32), frozen(_DECAY), items)
    # No two events decay alike, so equal scores are too rare to need a second key.
    order = np.argsort(-scores)
    return ranked(items[order], scores[order])


@routine
def _decayed_counts(counted: np.ndarray, decay: np.ndarray, items: np.ndarray) -> np.ndarray:
    """Per distinct item, which goes into `items`. The cost does not follow the catalogue."""
    scores, keys, slots = np.zeros(len(counted)), np.empty(len(counted), np.uint64), new_slots(len(counted))
    count = 0
    for position, item in enumerate(counted):
        key = np.uint64(item) * _MIXER
        slot = find_slot(slots, keys, key)
        if slots[slot] == EMPTY:
            slots[slot], keys[count], items[count] = count, key, item
            count += 1
        scores[slots[slot]] += decay[position]
    return scores[:count]


@routine
def _first_likes(records: np.ndarray, owners: np.ndarray, taste: Taste) -> np.ndarray:
    counts = np.empty(len(records), np.bool_)
    pairs = np.empty(len(records), np.uint64)
    slots = new_slots(len(records))
    for position in range(len(records)):
        record = records[position]
        pairs[position] = record.key ^ (owners[position] * _MIXER)
        slot = find_slot(slots, pairs, pairs[position])
        counts[position] = slots[slot] == EMPTY and weigh(record.rating, record.type, taste)[0] > 0
        if counts[position]:
            slots[slot] = position
    return counts
