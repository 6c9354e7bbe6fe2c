"""Logins and merges for profiles in memory: those of a snapshot, and those observed since."""

from bisect import bisect_left
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from vicino_core.events.event import MERGE, Event, owner_digest
from vicino_core.events.snapshot import Snapshot


class MemoryLinks:
    """Knows each owner's parent. Events are observed in order of arrival, so a link never changes."""

    def __init__(self, snapshot: Snapshot, reserved: Iterable[Event]) -> None:
        self._snapshot = snapshot
        self._parents = {link.child: link.user_id for link in reserved if link.type == MERGE}

    def __contains__(self, owner: object) -> bool:
        """Whether the owner's events are known to be a parent's."""
        return owner in self._parents

    def __bool__(self) -> bool:
        return bool(self._parents)

    def last_parent(self, owner: str, session_id: str | None = None) -> str | None:
        """The user who has this owner's events, if that is another. A guest needs its `session_id`."""
        index = -1 if session_id is None or owner in self._parents else self.index_of(session_id)
        if index >= 0 and (claimant := int(self._first_claimants[index])) >= 0:
            self._parents[owner] = self._snapshot.user_ids[claimant].as_py()
        parent = None
        while (found := self._parents.get(owner)) is not None:
            parent, owner = found, owner_digest(found)
        return parent

    def add(self, claim: Event) -> bool:
        """Take a claim, and say whether it has made a link."""
        child, parent = claim.child, claim.user_id or ""
        last = self.last_parent(claim.owner) or parent
        if self.last_parent(child, claim.session_id) is not None or owner_digest(last) == child:
            return False
        self._parents[child] = parent
        return True

    def index_of(self, session_id: str) -> int:
        """A session's index in the snapshot, or -1."""
        names = self._snapshot.session_ids
        index = bisect_left(names, session_id, key=lambda name: name.as_py())
        return index if index < len(names) and names[index].as_py() == session_id else -1

    @cached_property
    def _first_claimants(self) -> np.ndarray:
        """Per session, the user whose event in it arrived first, or -1."""
        snapshot = self._snapshot
        rows = np.flatnonzero(snapshot.session_indices[: snapshot.indptr[len(snapshot.user_ids)]] >= 0)
        rows = rows[np.argsort(snapshot.records["arrival"][rows], kind="stable")]
        sessions, firsts = np.unique(snapshot.session_indices[rows], return_index=True)
        claimants = np.full(len(snapshot.session_ids), -1)
        claimants[sessions] = np.searchsorted(snapshot.indptr, rows[firsts], "right") - 1
        return claimants
