"""What is liked now."""

from functools import cached_property

import numpy as np

from vicino_core.events.recent import RecentEvents, places_by_owner
from vicino_core.numeric.arrays import HASH_MULTIPLIER
from vicino_core.numeric.hash_table import earlier_positions, look_up
from vicino_core.numeric.jit import jit
from vicino_engine.event_weights import EventWeights
from vicino_engine.items.item_index import ItemIndex
from vicino_engine.items.trust import WeighedEvents
from vicino_engine.lists import ScoredItems, scored_items

HALF_LIFE = 700  # in the weight of the likes that have come since
_FADING = 1 - 0.5 ** (1 / HALF_LIFE)
_OWNERS_MOST = 30  # what all of one owner's likes weigh together


class Trending:
    """The recent events, weighed, and the items that they like."""

    def __init__(self, recent: RecentEvents, item_index: ItemIndex, event_weights: EventWeights) -> None:
        self.recent = recent
        self.item_indices = look_up(item_index.lookup, recent.records["key"])
        unmet = np.flatnonzero(self.item_indices < 0)
        if len(unmet):
            self.item_indices[unmet] = item_index.add([*map(recent.item_id_at, unmet.tolist())])
        histories = recent.profile_lengths - places_by_owner(recent.owners)
        columns = recent.records, self.item_indices, recent.owners, histories.clip(1)
        records, item_indices, owners, histories = (column[::-1] for column in columns)
        self.events = WeighedEvents.of(records, item_indices, owners, histories, event_weights)
        trusted = self.events.trusted
        item_index.note_backing(self.events.item_indices[trusted], self.events.strengths[trusted])

    @cached_property
    def ranked(self) -> ScoredItems:
        return ranked_likes(self.events)


def ranked_likes(events: WeighedEvents) -> ScoredItems:
    """Items by the faded weight of their likes. An owner's likes of one item count as their weightiest."""
    items, scores = _faded_likes(events)
    # No two events fade alike, so equal scores are too rare to need a second key.
    order = np.argsort(-scores)
    return scored_items(items[order], scores[order])


@jit
def _faded_likes(events: WeighedEvents) -> tuple[np.ndarray, np.ndarray]:
    """The liked items and their scores. The cost does not follow the catalogue."""
    count = len(events.weights)
    weights, pairs = np.zeros(count, np.float32), np.empty(count, np.uint64)
    for position in range(count):
        pairs[position] = events.owners[position] * HASH_MULTIPLIER + np.uint64(events.item_indices[position])
    for position, earlier in enumerate(earlier_positions(pairs)):
        if events.strengths[position] > 0:
            weights[position] = events.weights[position]
        if earlier >= 0 and weights[earlier] > weights[position]:
            weights[position] = weights[earlier]
        if earlier >= 0:
            weights[earlier] = 0

    firsts, totals = _first_positions(events.owners), np.zeros(count, np.float32)
    for position in range(count):
        totals[firsts[position]] += weights[position]
    item_firsts, scores, fading = _first_positions(events.item_indices), np.zeros(count), 1.0
    for position in range(count - 1, -1, -1):
        weight = weights[position] * _OWNERS_MOST / max(totals[firsts[position]], _OWNERS_MOST)
        scores[item_firsts[position]] += fading * weight
        fading *= 1 - weight * _FADING
    liked = np.flatnonzero(scores)
    return events.item_indices[liked], scores[liked]


@jit
def _first_positions(groups: np.ndarray) -> np.ndarray:
    """Per position, the first that has the same value."""
    firsts = earlier_positions(groups)
    for position, earlier in enumerate(firsts):
        firsts[position] = position if earlier < 0 else firsts[earlier]
    return firsts
