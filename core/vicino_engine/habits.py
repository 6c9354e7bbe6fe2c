"""How often and how regularly a user comes back to each of their items."""

from typing import Any

import numpy as np

from vicino_core.events.event import MICROSECONDS
from vicino_core.events.merge import newest_first
from vicino_core.limits import REPEATS_KEPT
from vicino_core.numeric.hash_table import EMPTY, Lookup, find_slot, new_slots
from vicino_core.numeric.jit import jit

SITTING = 3_600 * MICROSECONDS
# A basket is a sitting: events with less than an hour between them. Baskets are numbered from the newest.
HABIT = np.dtype(
    [
        ("newest", "<i8"),  # timestamps
        ("oldest", "<i8"),
        ("gap", "<i8"),  # between the newest two baskets that had the item
        ("events", "<i4"),
        ("count", "<i4"),  # of the baskets that had it
        ("newest_basket", "<i4"),
        ("oldest_basket", "<i4"),
        ("lately", "<f4"),  # the count, faded by the baskets since
        ("always", "<f4"),  # likewise, but more slowly
        ("season", "<f4"),  # the count, faded by the time since
    ],
    align=True,
)
_QUICK_FADING, _SLOW_FADING = 0.75, 0.97
_SEASON = 60 * 24 * SITTING  # a half-life


@jit
def habits_of(records: np.ndarray, preferences: np.ndarray, lookup: Lookup) -> np.ndarray:
    """A habit per preference, from the events of the type that set its strength. So views are no purchases.

    It reads no more repeats than a profile keeps, so training sees what a server sees.
    """
    habits, keys = np.zeros(len(preferences), HABIT), np.empty(len(preferences), np.uint64)
    slots = new_slots(len(preferences))
    for place, preference in enumerate(preferences):
        if preference.item >= 0:
            keys[place] = lookup.keys[preference.item]
            slots[find_slot(slots, keys, keys[place])] = place
    basket, before, quick, slow = -1, 0, 1 / _QUICK_FADING, 1 / _SLOW_FADING
    for position in newest_first(records):
        record = records[position]
        place = slots[find_slot(slots, keys, record.key)]
        if place == EMPTY or record.type != preferences[place].type:
            continue
        habit = habits[place]
        if habit.events == REPEATS_KEPT or (habit.events and record.timestamp == habit.oldest):
            continue
        if basket < 0 or before - record.timestamp > SITTING:
            basket, quick, slow = basket + 1, quick * _QUICK_FADING, slow * _SLOW_FADING
        if not habit.events:
            habit.newest, habit.newest_basket = record.timestamp, basket
        if not habit.events or basket > habit.oldest_basket:
            habit.gap = habit.newest - record.timestamp if habit.count == 1 else habit.gap
            habit.count += 1
            habit.lately += quick
            habit.always += slow
            habit.season += np.exp2(np.float32((record.timestamp - preferences[0].timestamp) / _SEASON))
        habit.events += 1
        habit.oldest, habit.oldest_basket, before = record.timestamp, basket, record.timestamp
    return habits


def pull_of(habits: Any) -> Any:
    """How strongly a habit, or each in an array, draws the user back, before any learning."""
    return (habits["always"] + np.float32(0.25) * habits["lately"]) * np.sqrt(np.float32(habits["count"]))
