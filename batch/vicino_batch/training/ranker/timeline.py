"""The order in which training replays the log, and where it cuts it into folds."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from vicino_batch.training.heavy_owners import heavy_owners
from vicino_batch.training.interactions import Interactions
from vicino_batch.training.run import Training
from vicino_core.limits import RECENT_EVENTS
from vicino_core.numeric.arrays import read_only
from vicino_core.numeric.hash_table import lookup_of
from vicino_engine.items.trust import WeighedEvents
from vicino_engine.preferences import Profiles, preferences_of

_MOST_EVENTS = 6_000_000
# The shares of the log at which folds begin. A large log has queries enough in one fold.
_CUTS_BY_SIZE = ((300_000, (0.55, 0.7, 0.85)), (600_000, (0.8, 0.9)), (np.inf, (0.9,)))
_RANDOM_MOMENTS = 10
_LEAST_SHARE_WITH_PROFILE = 0.1


@dataclass(frozen=True)
class Timeline:
    """Events by owner, and within an owner by `moments`: their timestamps, or else a random order."""

    training: Training
    dated: bool
    indptr: np.ndarray
    owners: np.ndarray
    moments: np.ndarray
    records: np.ndarray
    item_indices: np.ndarray
    session_indices: np.ndarray

    @classmethod
    def of(cls, training: Training) -> Self:
        """The events to replay: those of a bounded sample of owners, without the heavy ones."""
        snapshot = training.evidence
        owners, records = snapshot.owner_indices(), snapshot.records
        is_asked = np.arange(snapshot.owner_count) % (1 + len(owners) // _MOST_EVENTS) == 0
        # A heavy owner would put most of the queries, and each would cost its whole profile.
        is_asked[heavy_owners(training.snapshot)] = False
        rows = np.flatnonzero(is_asked[owners])
        moments = records["timestamp"][rows]
        dated = _can_replay(moments, records["timestamp"][snapshot.indptr[owners[rows]]])
        if not dated:
            moments = np.random.default_rng(0).integers(0, _RANDOM_MOMENTS, len(rows))
            order = np.argsort(owners[rows].astype(np.int64) * _RANDOM_MOMENTS + moments, kind="stable")
            rows, moments = rows[order], moments[order]
        owners = np.cumsum(np.diff(owners[rows], prepend=-1) > 0) - 1
        indptr = np.concatenate([[0], np.cumsum(np.bincount(owners))])
        columns = records.take(rows), snapshot.item_indices[rows], snapshot.session_indices[rows]
        return cls(training, dated, indptr, owners, moments, *map(read_only, columns))

    def folds(self) -> list[tuple[int, int]]:
        """Each fold's first moment, and the first after it."""
        if not len(self.moments):
            return []
        shares = next(shares for size, shares in _CUTS_BY_SIZE if len(self.moments) <= size)
        cuts = np.unique(np.quantile(self.moments, np.add(shares, 0 if self.dated else 0.01), method="lower"))
        return list(pairwise([*cuts[cuts > self.moments.min()].tolist(), int(self.moments.max()) + 1]))

    def before(self, moment: int) -> Interactions:
        """The interactions up to a moment."""
        training, starts = self.training, read_only(self.indptr[:-1])
        ends = read_only(starts + np.bincount(self.owners[self.moments < moment], minlength=len(starts)))
        profiles = Profiles(starts, ends, self.records)
        preferences = preferences_of(
            profiles, training.event_weights, lookup_of(training.keys), training.item_count
        )
        columns = self.item_indices, self.session_indices, self.records
        return Interactions(starts, ends, *columns, preferences, training.item_count)

    def earlier_places(self, column: np.ndarray) -> np.ndarray:
        """Per event, the position of its owner's last earlier event with an equal `column` value, or -1."""
        order = np.argsort(self.owners << 32 | column, kind="stable")
        same = (np.diff(column[order]) == 0) & (np.diff(self.owners[order]) == 0)
        earlier = np.full(len(order), -1)
        earlier[order[1:][same]] = order[:-1][same]
        return earlier

    def stream(self, start: int, end: int, earlier: np.ndarray) -> WeighedEvents:
        """A fold's events and those of the window before it, in order of time."""
        rows = np.flatnonzero((self.moments > 0) & (self.moments < end) & self.dated)
        known = self.moments[rows][self.moments[rows] < start]
        if len(known) > RECENT_EVENTS:
            rows = rows[self.moments[rows] >= np.partition(known, -RECENT_EVENTS)[-RECENT_EVENTS]]
        rows = rows[np.lexsort((self.records["arrival"][rows], self.moments[rows]))]
        # A live window holds only the latest of an owner's repeats, so quick ones must not add up here.
        places = np.full(len(self.moments) + 1, -RECENT_EVENTS)
        places[rows] = np.arange(len(rows))
        types = self.records["type"]
        is_quick = places[rows] - places[earlier[rows]] < RECENT_EVENTS // 4
        rows = rows[~(is_quick & (types[rows] == types[earlier[rows]]))]
        owners = self.owners[rows]
        columns = self.records.take(rows), self.item_indices[rows], owners, rows + 1 - self.indptr[owners]
        return WeighedEvents.of(*columns, self.training.event_weights)


def _can_replay(timestamps: np.ndarray, owners_firsts: np.ndarray) -> bool:
    """Whether time has something to teach: most events have one, and owners have several moments."""
    if not len(timestamps):
        return False
    low, middle, high = np.quantile(timestamps, [0.4, 0.7, 0.95], method="lower")
    return bool(
        0 < low < high
        and middle > timestamps.min()
        and (timestamps > owners_firsts).mean() > _LEAST_SHARE_WITH_PROFILE
    )
