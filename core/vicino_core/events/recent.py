"""The newest current events of all users, from which trending is worked out."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vicino_core.events.merge import newest_first
from vicino_core.events.records import view_records
from vicino_core.limits import RECENT_EVENTS, RECENT_EVENTS_PER_OWNER
from vicino_core.numeric.arrays import read_only
from vicino_core.numeric.hash_table import earlier_positions
from vicino_core.numeric.jit import jit


class RecentEvents(NamedTuple):
    """The window of everyone's newest events, newest first.

    It is sized in events, not in days, so it suits an old export as well.
    """

    records: np.ndarray
    owners: np.ndarray  # uint64; equal for the events of one owner, and otherwise meaningless
    profile_lengths: np.ndarray  # int32; how many current events and tombstones the event's owner has
    item_id_at: Callable[[int], str]  # by position; asked only about items that the scorer has not met


NOTHING_RECENT = RecentEvents(
    view_records([]), read_only(np.zeros(0, np.uint64)), read_only(np.zeros(0, np.int32)), str
)


def newest_positions(records: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Which of these current events are in the window, newest first.

    Undated events never are, and nor are an owner's past their share.
    """
    timestamps, depth = records["timestamp"], 2 * RECENT_EVENTS
    while True:
        cut = np.partition(timestamps, -depth)[-depth] if len(records) > depth else 0
        inside = np.flatnonzero(timestamps >= max(cut, 1))
        inside = inside[newest_first(read_only(records.take(inside)))]
        inside = inside[places_by_owner(owners[inside]) < RECENT_EVENTS_PER_OWNER]
        if len(inside) >= RECENT_EVENTS or cut <= 1:
            return inside[:RECENT_EVENTS]
        depth *= 4


def places_by_owner(owners: np.ndarray) -> np.ndarray:
    """Per event, how many of the same owner stand before it."""
    return _count_earlier(read_only(owners, np.uint64))


@jit
def _count_earlier(owners: np.ndarray) -> np.ndarray:
    places = earlier_positions(owners)
    for position, earlier in enumerate(places):
        places[position] = 0 if earlier < 0 else places[earlier] + 1
    return places
