"""The newest events of all users, linked so that counts and fresh neighbours are cheap to read.

A server's pulse is the recent window, all of which has happened. Training replays a longer one.
"""

import numpy as np

from vicino_core.arrays import frozen
from vicino_core.keytable import EMPTY, find_slot, new_slots
from vicino_core.limits import RECENT_EVENTS
from vicino_core.native import kernel
from vicino_core.ranking.auto.signals import PULSE_SCALES, Pulse

# The links are positions of events, or -1.
EVENT = np.dtype([(name, "<i4") for name in ("item", "same_item", "owners_previous", "owners_next")])
# What is left of an event at each scale, by the number of events since.
DECAY = np.exp(-np.minimum(np.arange(RECENT_EVENTS + 1)[:, None] / PULSE_SCALES, 30)).astype(np.float32)
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def new_pulse(item_indices: np.ndarray, owners: np.ndarray, item_count: int) -> Pulse:
    """Of these events, oldest first, none has happened yet."""
    events = np.empty(len(item_indices), EVENT)
    events["item"] = item_indices
    hashes = owners.astype(np.uint64) * _MIXER
    _link_owners(events, hashes ^ (hashes >> np.uint64(32)))
    levels = np.empty((len(events), len(PULSE_SCALES)), np.float32)
    return Pulse(events, levels, np.full(item_count, -1, np.int32), np.zeros(2, np.int64))


def advance(pulse: Pulse, count: int, timestamp: int) -> None:
    """Let the first `count` events have happened, the last of them at `timestamp`."""
    _count(pulse.events, pulse.levels, pulse.latest, frozen(DECAY), int(pulse.moment[0]), int(count))
    pulse.moment[:] = count, timestamp


@kernel
def _link_owners(events: np.ndarray, owners: np.ndarray) -> None:
    slots = new_slots(len(events))
    for position in range(len(events)):
        slot = find_slot(slots, owners, owners[position])
        events[position].owners_previous, events[position].owners_next = slots[slot], -1
        if slots[slot] != EMPTY:
            events[slots[slot]].owners_next = position
        slots[slot] = position


@kernel
def _count(
    events: np.ndarray, levels: np.ndarray, latest: np.ndarray, decay: np.ndarray, start: int, end: int
) -> None:
    for position in range(start, end):
        item = events[position].item
        before = events[position].same_item = latest[item]
        since, latest[item] = min(position - before, RECENT_EVENTS), position
        for scale in range(len(PULSE_SCALES)):
            left = levels[before, scale] * decay[since, scale] if before >= 0 else np.float32(0)
            levels[position, scale] = left + np.float32(1)
