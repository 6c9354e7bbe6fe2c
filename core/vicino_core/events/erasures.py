"""Who is erased: the one place that decides it for everything except the merge of a profile's events."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Self

import numpy as np
import pyarrow as pa

from vicino_core.events.columns import DictColumn
from vicino_core.events.event import ERASE, MICROSECONDS, moment_of, owner_digest
from vicino_core.events.records import is_tombstone, view_records

# A snapshot reads the partitions in turn, so it may lack an erasure that came a little before its last event.
SNAPSHOT_BLUR_SECONDS = 600
_NEVER, _FOR_EVER = -1, 2**63 - 1


class Erasures(Mapping[str, int]):
    """The arrival of each user's latest erasure, by the user's digest.

    An erasure covers what came before it. So a user who has come back with new events is in here, and is
    not erased from everything: each method answers for one kind of data.
    """

    def __init__(self, arrivals: Mapping[str, int] = {}) -> None:
        self._arrivals = dict(arrivals)

    @classmethod
    def of(cls, events: pa.Table) -> Self:
        """The erasures among rows of the log."""
        rows = events.select(["user_id", "type", "arrival"]).sort_by("arrival").to_pylist()
        return cls({row["user_id"]: row["arrival"] for row in rows if row["type"] == ERASE})

    def __getitem__(self, owner: str) -> int:
        return self._arrivals[owner]

    def __contains__(self, owner: object) -> bool:
        return owner in self._arrivals

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrivals)

    def __len__(self) -> int:
        return len(self._arrivals)

    def add(self, arrivals: Mapping[str, int]) -> None:
        """Take in more erasures, in any order."""
        for owner, arrival in arrivals.items():
            self._arrivals[owner] = max(arrival, self._arrivals.get(owner, arrival))

    def arrival_of(self, owner: str) -> int:
        """Of the owner's latest erasure, or -1."""
        return self._arrivals.get(owner, _NEVER)

    @property
    def latest_arrival(self) -> int:
        """Of the newest erasure, or 0."""
        return max(self._arrivals.values(), default=0)

    def has_user(self, user_id: str) -> bool:
        """Whether the user was ever erased."""
        return owner_digest(user_id) in self._arrivals

    def covered_until(self, user_ids: Sequence[str]) -> np.ndarray:
        """Per user, the Unix microsecond up to which their data is erased, or -1."""
        if not self:
            return np.full(len(user_ids), _NEVER, np.int64)
        return np.array([self.arrival_of(owner_digest(name)) // 1_000 for name in user_ids], np.int64)

    def covers_rows(self, rows: pa.Table) -> np.ndarray:
        """Per row with a `user_id` and a `timestamp`, such as an exposure, whether it is erased."""
        users = DictColumn.of(rows["user_id"])
        until = self.covered_until(users.values.to_pylist())[users.indices]
        return rows["timestamp"].cast(pa.int64()).to_numpy() <= until

    def covers_profile(self, owner: str, packed: Sequence[bytes]) -> bool:
        """Whether the owner was erased and has done nothing since.

        The profile may still have its old events, if the worker has yet to apply the erasure.
        """
        if (arrival := self._arrivals.get(owner)) is None:
            return False
        records = view_records(packed)
        is_since = (records["timestamp"] >= arrival // 10**9 * MICROSECONDS) & (records["arrival"] > arrival)
        return not (~is_tombstone(records) & is_since).any()

    def covers_any_event(self, user_ids: Sequence[str], indptr: np.ndarray, records: np.ndarray) -> bool:
        """Whether any of these users' events is erased. User u has `records[indptr[u]:indptr[u + 1]]`."""
        until = self.covered_until(user_ids)
        for user in np.flatnonzero(until != _NEVER):
            own = records[indptr[user] : indptr[user + 1]]
            if (
                min(map(moment_of, own["timestamp"].tolist(), own["arrival"].tolist(), strict=True))
                <= until[user]
            ):
                return True
        return False

    def covers_model_users(
        self, user_ids: Sequence[str], indptr: np.ndarray, timestamps: np.ndarray, last_arrival: int
    ) -> np.ndarray:
        """Per user of a model that was built up to `last_arrival`, whether it has an erased event of them."""
        until, unknown = self.covered_until(user_ids), self.unknown_to_model(last_arrival)
        is_covered = until != _NEVER
        for user in np.flatnonzero(is_covered).tolist():
            own = timestamps[indptr[user] : indptr[user + 1]]
            # A model has no arrivals. If it knew the erasure, an event of that whole second came after it.
            is_return = (own == until[user] - until[user] % MICROSECONDS) & (
                not unknown.has_user(user_ids[user])
            )
            is_covered[user] = not len(own) or ((own <= until[user]) & ~is_return).any()
        return is_covered

    def unknown_to_model(self, last_arrival: int) -> Erasures:
        """Those that a model which was built up to `last_arrival` may have missed."""
        known_until = last_arrival - SNAPSHOT_BLUR_SECONDS * 10**9
        return Erasures({owner: at for owner, at in self._arrivals.items() if at > known_until})

    def for_ever_except(self, returned: Iterable[str]) -> Erasures:
        """With no end to the erasure of an owner who is not among those who have `returned`."""
        return Erasures(dict.fromkeys(self, _FOR_EVER) | {owner: self[owner] for owner in returned})
