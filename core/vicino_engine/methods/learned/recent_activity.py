"""The newest events of all users, linked so that counts and fresh neighbours are cheap to read.

A server indexes the recent window, all of which has happened. Training replays a longer one.
"""

from typing import NamedTuple

import numpy as np

from vicino_core.limits import RECENT_EVENTS
from vicino_core.numeric.arrays import HASH_MULTIPLIER, read_only
from vicino_core.numeric.hash_table import EMPTY, find_slot, new_slots
from vicino_core.numeric.jit import jit_fastmath
from vicino_engine.methods.learned.feature_registry import TRENDING_SCALES

# The links are positions of events, or -1.
EVENT = np.dtype([(name, "<i4") for name in ("item", "same_item", "owners_previous", "owners_next")])
# What is left of an event at each scale, by the number of events since.
DECAY = np.exp(-np.minimum(np.arange(RECENT_EVENTS + 1)[:, None] / TRENDING_SCALES, 30)).astype(np.float32)


class RecentActivity(NamedTuple):
    """Everyone's events, oldest first, and each item's decayed counts over those that have happened."""

    events: np.ndarray
    levels: np.ndarray  # events × TRENDING_SCALES: the item's counts just after the event
    latest: np.ndarray  # per item, the position of its latest event, or -1
    moment: np.ndarray  # how many of the events have happened, and the newest one's timestamp


def index_activity(item_indices: np.ndarray, owners: np.ndarray, item_count: int) -> RecentActivity:
    """Index events, oldest first, for replay. They count only once `advance` has passed them."""
    events = np.empty(len(item_indices), EVENT)
    events["item"] = item_indices
    hashes = owners.astype(np.uint64) * HASH_MULTIPLIER
    _link_owners(events, hashes ^ (hashes >> np.uint64(32)))
    levels = np.empty((len(events), len(TRENDING_SCALES)), np.float32)
    return RecentActivity(events, levels, np.full(item_count, -1, np.int32), np.zeros(2, np.int64))


def advance(activity: RecentActivity, count: int, timestamp: int) -> None:
    """Count the events up to position `count`. The last of them happened at `timestamp`."""
    _count(
        activity.events,
        activity.levels,
        activity.latest,
        read_only(DECAY),
        int(activity.moment[0]),
        int(count),
    )
    activity.moment[:] = count, timestamp


@jit_fastmath
def _link_owners(events: np.ndarray, owners: np.ndarray) -> None:
    slots = new_slots(len(events))
    for position in range(len(events)):
        slot = find_slot(slots, owners, owners[position])
        events[position].owners_previous, events[position].owners_next = slots[slot], -1
        if slots[slot] != EMPTY:
            events[slots[slot]].owners_next = position
        slots[slot] = position


@jit_fastmath
def _count(
    events: np.ndarray, levels: np.ndarray, latest: np.ndarray, decay: np.ndarray, start: int, end: int
) -> None:
    for position in range(start, end):
        item = events[position].item
        before = events[position].same_item = latest[item]
        since, latest[item] = min(position - before, RECENT_EVENTS), position
        for scale in range(len(TRENDING_SCALES)):
            left = levels[before, scale] * decay[since, scale] if before >= 0 else np.float32(0)
            levels[position, scale] = left + np.float32(1)
