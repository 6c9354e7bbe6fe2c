"""Logins and merges: whose profile a guest's events, or a merged user's, belong to.

An event with both ids is a *claim* of that user on the session, and a merge is a claim on another user. Of an
owner's claims, the first to arrive makes the *link*: its user, the parent, gets all the child's events.

A tombstone of the child takes events back from the parent. An erasure of the parent erases the child too.
Either erasure voids the claims up to its time, so the child starts afresh. links.lua is the twin of this.
"""

from collections import defaultdict
from collections.abc import Iterable
from operator import attrgetter
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vicino_core.arrow_rows import rows_in
from vicino_core.events.columns import DictColumn
from vicino_core.events.event import (
    DELETE,
    ERASE,
    MERGE,
    RESERVED_TYPES,
    Event,
    claim_of,
    moment_of,
    owner_digest,
)

_by_arrival = attrgetter("arrival")


class Followed(NamedTuple):
    """Rows of events, after their links."""

    user_ids: pa.Array  # the parent's where there is one, and otherwise as it was
    is_given: np.ndarray  # whether that is a parent
    is_suppressed: np.ndarray  # for guests and children: by a tombstone of theirs, or of a parent


class Links:
    """The links that some claims make, given the tombstones."""

    def __init__(self, claims: Iterable[Event], tombstones: Iterable[Event]) -> None:
        self.claims: dict[str, list[Event]] = defaultdict(list)  # by child, in order of arrival
        for claim in sorted(claims, key=_by_arrival):
            self.claims[claim.child].append(claim)
        self._erasures: dict[str, Event] = {}
        self._deletions: dict[str, dict[str, int]] = defaultdict(dict)
        for tombstone in sorted(tombstones, key=attrgetter("timestamp", "arrival")):
            if tombstone.type == ERASE:
                self._erasures[tombstone.owner] = tombstone
            elif tombstone.type == DELETE:
                self._deletions[tombstone.owner][tombstone.item_id] = tombstone.timestamp
        stated, self.parents = dict(self._erasures), dict[str, Event]()
        while self._inherit():
            pass
        # The erasures that children have from their parents, and that the log does not state yet.
        self.inherited = [one for owner, one in self._erasures.items() if one is not stated.get(owner)]
        for link in sorted(filter(None, map(self._first_claim, self.claims)), key=_by_arrival):
            if link.session_id is not None or link.child not in self.chain_of(link.owner):
                self.parents[link.child] = link

    @classmethod
    def of(cls, events: pa.Table) -> Self:
        """The links among these rows of the log."""
        reserved = rows_in(events.filter(is_among(events["type"], RESERVED_TYPES)), Event)
        logins = logins_in(events, anonymous_sessions(events))
        return cls([*logins, *(event for event in reserved if event.type == MERGE)], reserved)

    def _first_claim(self, child: str) -> Event | None:
        erased_at = self._erased_at(child)
        return next((claim for claim in self.claims[child] if claim.timestamp > erased_at), None)

    def _erased_at(self, owner: str) -> int:
        return self._erasures[owner].timestamp if owner in self._erasures else -1

    def _inherit(self) -> bool:
        """Give each child its parent's erasure, and say whether any got one. Parents mostly come later."""
        has_changed = False
        for child in reversed(self.claims) if self._erasures else ():
            while (claim := self._first_claim(child)) and claim.timestamp <= self._erased_at(claim.owner):
                self._erasures[child], has_changed = self._erasures[claim.owner]._replace(user_id=child), True
        return has_changed

    def chain_of(self, owner: str) -> list[str]:
        """An owner, their parent, and so on."""
        chain = [owner]
        while link := self.parents.get(chain[-1]):
            chain.append(link.owner)
        return chain

    def fragile(self) -> list[Event]:
        """The links that rest on an event which a tidy may remove, as a deleted one or a copy."""
        return [
            link
            for child, link in self.parents.items()
            if link.session_id is not None
            and (link.owner in self._deletions or len({claim.user_id for claim in self.claims[child]}) > 1)
        ]

    def follow(self, events: pa.Table, *, to_the_end: bool = True, with_reserved: bool = False) -> Followed:
        """Give each event to its owner's last parent, or else to the first. Reserved rows only if asked."""
        users, sessions = (DictColumn.of(events[name]) for name in ("user_id", "session_id"))
        user_count, is_event = len(users.values), with_reserved | ~is_among(events["type"], RESERVED_TYPES)
        owners = np.where(users.indices >= 0, users.indices, user_count + sessions.indices)
        used = np.flatnonzero(np.bincount(owners[is_event], minlength=1))
        guests = used[used >= user_count]
        digests = [owner_digest(None, name) for name in sessions.values.take(guests - user_count).to_pylist()]
        chains = dict(zip(guests.tolist(), map(self.chain_of, digests), strict=True))
        numbers = {name: index for index, name in enumerate(users.values.to_pylist())}
        if any(link.session_id is None for link in self.parents.values()):
            digests = [*map(owner_digest, numbers)]
            chains |= {index: self.chain_of(d) for index, d in enumerate(digests) if d in self.parents}

        parents, has_tombstones = np.full(user_count + len(sessions.values), -1, np.int32), []
        for index, chain in chains.items():
            if len(chain) > 1:
                parent = self.parents[chain[-2 if to_the_end else 0]].user_id
                parents[index] = numbers.setdefault(parent, len(numbers))
            if any(owner in self._erasures or owner in self._deletions for owner in chain):
                has_tombstones.append(index)
        is_given, is_suppressed = is_event & (parents[owners] >= 0), np.zeros(len(events), bool)
        rows = np.flatnonzero(is_event & np.isin(owners, has_tombstones))
        columns = (events[name].take(rows).cast(kind).to_pylist() for name, kind in _WHAT_AND_WHEN)
        is_suppressed[rows] = [
            *map(self._suppresses, map(chains.__getitem__, owners[rows].tolist()), *columns, strict=True)
        ]
        indices = np.where(is_given, parents[owners], users.indices)
        coded = pa.array(indices, pa.int32(), mask=indices < 0), pa.array(numbers.keys(), pa.string())
        return Followed(pa.DictionaryArray.from_arrays(*coded), is_given, is_suppressed)

    def _suppresses(self, chain: list[str], item_id: str, timestamp: int, arrival: int) -> bool:
        deleted_at = (self._deletions.get(owner, {}).get(item_id, -1) for owner in chain)
        return moment_of(timestamp, arrival) <= max(*deleted_at, *map(self._erased_at, chain))


_WHAT_AND_WHEN = ("item_id", pa.string()), ("timestamp", pa.int64()), ("arrival", pa.int64())


def with_user_ids(events: pa.Table, user_ids: pa.Array) -> pa.Table:
    position = events.schema.get_field_index("user_id")
    return events.set_column(position, "user_id", user_ids.cast(events["user_id"].type))


def is_among(column: pa.ChunkedArray, values: Any) -> np.ndarray:
    listed = values if isinstance(values, pa.Array) else pa.array(values, pa.string())
    return np.asarray(pc.is_in(column, listed), bool)


def anonymous_sessions(events: pa.Table) -> pa.Array:
    """The sessions that have a row without a user."""
    sessions = events["session_id"].filter(events["user_id"].is_null())
    return pc.unique(sessions.cast(pa.string())).drop_null()


def logins_in(events: pa.Table, session_ids: pa.Array | None = None) -> list[Event]:
    """The claims that these rows make on sessions, or on the sessions named.

    Of a user's claims on a session that nobody else claims, the first and the latest say all that matters.
    """
    if session_ids is not None and not len(session_ids):
        return []
    is_claim = np.asarray(pc.and_(events["user_id"].is_valid(), events["session_id"].is_valid()), bool)
    rows = events.filter(
        is_claim if session_ids is None else is_claim & is_among(events["session_id"], session_ids)
    )
    users, sessions = (DictColumn.of(rows[name]) for name in ("user_id", "session_id"))
    timestamps, arrivals = rows["timestamp"].cast(pa.int64()).to_numpy(), rows["arrival"].to_numpy()
    is_kept, a_user = np.zeros(len(rows), bool), np.zeros(len(sessions.values), np.int32)
    for order in np.argsort(arrivals), np.lexsort((-arrivals, -timestamps)):
        is_kept[order[np.unique(sessions.indices[order], return_index=True)[1]]] = True
    a_user[sessions.indices] = users.indices
    is_kept |= np.isin(sessions.indices, sessions.indices[a_user[sessions.indices] != users.indices])
    kept = np.flatnonzero(is_kept)
    ids = (coded.values.take(coded.indices[kept]).to_pylist() for coded in (users, sessions))
    return [*map(claim_of, *ids, timestamps[kept].tolist(), arrivals[kept].tolist(), strict=True)]
