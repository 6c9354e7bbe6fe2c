"""Profiles and recent events in this process's memory: what Redis holds, for use without Redis."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vicino_core.arrow_rows import rows_in
from vicino_core.events.erasures import Erasures
from vicino_core.events.event import DELETE, ERASE, Event, owner_digest
from vicino_core.events.merge import CURRENT, merge, standings
from vicino_core.events.recent import RecentEvents, newest_positions
from vicino_core.events.records import item_key, item_keys, pack_record, view_records
from vicino_core.events.snapshot import Snapshot
from vicino_core.limits import RECENT_EVENTS
from vicino_core.numeric.arrays import read_only
from vicino_engine.preferences import NO_RECORDS, Profiles, joined_profiles


class MemoryProfiles:
    """Every owner's profile: those of a snapshot, and the events observed since."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.erased = Erasures()
        self._changed: dict[str, np.ndarray] = {}  # the profiles that are no longer the snapshot's, by digest
        self._numbers: dict[str, int] = {}  # the owner index behind each of those digests
        self._new_users: dict[str, None] = {}
        self._new_item_ids: dict[int, str] = {}
        self._unwindowed: set[str] = set()
        self._window: RecentEvents | None = None
        self.observe(rows_in(snapshot.tombstones, Event), already_merged=True)

    @cached_property
    def _user_indices(self) -> dict[str, int]:
        return {user_id: index for index, user_id in enumerate(self.snapshot.user_ids.to_pylist())}

    @cached_property
    def _owner_indices(self) -> dict[str, int]:
        """Each owner's index, by digest. Only erasures and sessions without a user need this."""
        firsts = self.snapshot.indptr[len(self.snapshot.user_ids) : -1]
        sessions = self.snapshot.session_ids.take(self.snapshot.session_indices[firsts]).to_pylist()
        digests = [*map(owner_digest, self._user_indices), *(owner_digest(None, name) for name in sessions)]
        return {digest: index for index, digest in enumerate(digests)}

    def user_ids(self) -> list[str]:
        return list(self._user_indices | self._new_users)

    def profile(self, user_id: str | None) -> np.ndarray:
        """A user's current events, repeats and tombstones, as records."""
        if user_id is None:
            return NO_RECORDS
        if self._changed and (changed := self._changed.get(owner_digest(user_id))) is not None:
            return changed
        return self._stored(self._user_indices.get(user_id))

    def profiles(self, user_ids: Sequence[str]) -> Profiles:
        if self._changed and not self._changed.keys().isdisjoint(map(owner_digest, user_ids)):
            return joined_profiles([self.profile(user_id) for user_id in user_ids])
        indptr, records = self.snapshot.profiles
        indices = np.array([self._user_indices.get(user_id, -1) for user_id in user_ids], np.int64)
        ends = indptr[indices + 1]
        return Profiles(read_only(np.where(indices < 0, 0, indptr[indices])), read_only(ends), records)

    def _stored(self, owner_index: int | None) -> np.ndarray:
        indptr, records = self.snapshot.profiles
        return NO_RECORDS if owner_index is None else records[indptr[owner_index] : indptr[owner_index + 1]]

    def observe(self, events: Iterable[Event], *, already_merged: bool = False) -> None:
        """Merge events into their owners' profiles, as the worker does in Redis."""
        packed = defaultdict(list)
        for event in events:
            owner = event.owner
            packed[owner].append(pack_record(event))
            self._new_item_ids[item_key(event.item_id)] = event.item_id
            if event.type == ERASE:
                self.erased.add({owner: event.arrival})
            elif event.user_id is not None and event.type != DELETE:
                self._new_users[event.user_id] = None
            if owner not in self._changed:
                by_id = event.user_id is not None and event.type != ERASE
                index = (
                    self._user_indices.get(event.user_id or "") if by_id else self._owner_indices.get(owner)
                )
                self._changed[owner] = self._stored(index)
                self._numbers[owner] = (
                    self.snapshot.owner_count + len(self._numbers) if index is None else index
                )
        for owner, records in packed.items():
            self._changed[owner] = merge(self._changed[owner], view_records(records))
        if not already_merged:
            self._unwindowed.update(packed)

    def recent(self) -> RecentEvents:
        """The window of recent events. It is the same object until more events are observed."""
        if self._window is None:
            current = self.snapshot.only(self.snapshot.current)
            owners, lengths = current.owner_indices(), np.diff(current.indptr)
            for owner, number in self._numbers.items():
                if number < len(lengths):
                    lengths[number] = _current_events(self._changed[owner])[1]
            inside = newest_positions(current.records, owners)
            self._set_window(current.records.take(inside), owners[inside], lengths[owners[inside]])
        assert self._window is not None
        if self._unwindowed:
            old, numbers = self._window, np.array([*map(self._numbers.get, self._unwindowed)], np.uint64)
            fresh, fresh_lengths = zip(
                *(_current_events(self._changed[o]) for o in self._unwindowed), strict=True
            )
            # Oldest first, which is the order that sorts fastest.
            kept = np.flatnonzero(~np.isin(old.owners, numbers, kind="sort"))[::-1]
            records = view_records([part.tobytes() for part in (old.records.take(kept), *fresh)])
            counts = [*map(len, fresh)]
            owners = np.concatenate([old.owners[kept], numbers.repeat(counts)])
            lengths = np.concatenate([old.profile_lengths[kept], np.repeat(fresh_lengths, counts)])
            inside = newest_positions(records, owners)
            self._set_window(records.take(inside), owners[inside], lengths[inside])
            self._unwindowed.clear()
        return self._window

    def _set_window(self, records: np.ndarray, owners: np.ndarray, lengths: np.ndarray) -> None:
        columns = read_only(records), read_only(owners, np.uint64), read_only(lengths, np.int32)
        self._window = RecentEvents(*columns, partial(self._item_id_at, columns[0]))

    def _item_id_at(self, records: np.ndarray, position: int) -> str:
        key = int(records["key"][position])
        return self._new_item_ids.get(key) or self._stored_item_ids[key]

    @cached_property
    def _stored_item_ids(self) -> dict[int, str]:
        item_ids = self.snapshot.item_ids.to_pylist()
        return dict(zip(item_keys(item_ids).tolist(), item_ids, strict=True))


def memory_for(events: pa.Table, user_ids: Sequence[str]) -> MemoryProfiles:
    """Profiles from only the events that these users' answers need.

    Those are their own, the tombstones, and all the events of the owners of the newest ones.
    """
    timestamps = events["timestamp"].cast(pa.int64()).to_numpy()
    needed = _is_among(events["user_id"], user_ids) | _is_among(events["type"], [DELETE, ERASE])
    newest = 2 * RECENT_EVENTS
    while True:
        cut = max(1, np.partition(timestamps, -newest)[-newest]) if newest < len(events) else 1
        latest = events.filter(timestamps >= cut)
        guests = latest.filter(latest["user_id"].is_null())
        for name, rows in ("user_id", latest), ("session_id", guests):
            if active := pc.unique(rows[name].cast(pa.string())).drop_null().to_pylist():
                needed |= _is_among(events[name], active)
        memory = MemoryProfiles(Snapshot.of(events.filter(needed)))
        if cut == 1 or np.count_nonzero(memory.recent().records["timestamp"] >= cut) >= RECENT_EVENTS:
            return memory
        newest *= 4


def _is_among(column: pa.ChunkedArray, values: Sequence[str]) -> np.ndarray:
    return np.asarray(pc.is_in(column, pa.array(values, pa.string())))


def _current_events(profile: np.ndarray) -> tuple[np.ndarray, int]:
    """A profile's current events, and how many they are together with its tombstones."""
    positions, standing = standings(read_only(np.array([0, len(profile)])), profile)
    return profile.take(positions[standing == CURRENT]), int(np.count_nonzero(standing >= CURRENT))
