"""The newest current events of all users, from which trending is worked out."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vicino_core.arrays import frozen
from vicino_core.limits import RECENT_EVENTS
from vicino_core.merge import newest_first
from vicino_core.records import view_records


class Recent(NamedTuple):
    """Newest first. The window is sized in events, not in days, so it suits an old export as well."""

    records: np.ndarray
    owners: np.ndarray  # uint64; equal for the events of one owner, and otherwise meaningless
    item_id_at: Callable[[int], str]  # by position; asked only about items that the scorer has not met


NOTHING_RECENT = Recent(view_records([]), frozen(np.zeros(0, np.uint64)), str)


def newest_positions(records: np.ndarray) -> np.ndarray:
    """Which of these current events are in the window, newest first. Undated events never are."""
    timestamps = records["timestamp"]
    cut = np.partition(timestamps, -RECENT_EVENTS)[-RECENT_EVENTS] if len(records) > RECENT_EVENTS else 0
    inside = np.flatnonzero(timestamps >= max(cut, 1))
    return inside[newest_first(frozen(records.take(inside)))[:RECENT_EVENTS]]
