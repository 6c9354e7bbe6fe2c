"""The newest current events of all users, from which trending is worked out."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vicino_core.events.merge import newest_first
from vicino_core.events.records import view_records
from vicino_core.limits import RECENT_EVENTS
from vicino_core.numeric.arrays import read_only


class RecentEvents(NamedTuple):
    """The window of everyone's newest events, newest first.

    It is sized in events, not in days, so it suits an old export as well.
    """

    records: np.ndarray
    owners: np.ndarray  # uint64; equal for the events of one owner, and otherwise meaningless
    item_id_at: Callable[[int], str]  # by position; asked only about items that the scorer has not met


NOTHING_RECENT = RecentEvents(view_records([]), read_only(np.zeros(0, np.uint64)), str)


def newest_positions(records: np.ndarray) -> np.ndarray:
    """Which of these current events are in the window, newest first. Undated events never are."""
    timestamps = records["timestamp"]
    cut = np.partition(timestamps, -RECENT_EVENTS)[-RECENT_EVENTS] if len(records) > RECENT_EVENTS else 0
    inside = np.flatnonzero(timestamps >= max(cut, 1))
    return inside[newest_first(read_only(records.take(inside)))[:RECENT_EVENTS]]
