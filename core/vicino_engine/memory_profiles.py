"""Profiles and recent events in this process's memory: what Redis holds, for use without Redis."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vicino_core.arrow_rows import rows_in, table_of
from vicino_core.events.columns import EVENT_SCHEMA
from vicino_core.events.erasures import Erasures
from vicino_core.events.event import DAY, ERASE, IMPRESSION, MERGE, RESERVED_TYPES, Event, now, owner_digest
from vicino_core.events.links import Links, is_among
from vicino_core.events.merge import CURRENT, merge, standings
from vicino_core.events.recent import RecentEvents, newest_positions
from vicino_core.events.records import is_tombstone, item_key, item_keys, pack_record, view_records
from vicino_core.events.snapshot import Snapshot
from vicino_core.limits import IMPRESSION_DAYS, IMPRESSIONS_KEPT, RECENT_EVENTS
from vicino_core.numeric.arrays import read_only
from vicino_engine.memory_links import MemoryLinks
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
        self._shown: dict[str, np.ndarray] = {}  # each owner's impressions
        reserved = rows_in(snapshot.tombstones, Event)
        self.links = MemoryLinks(snapshot, reserved)
        self.observe((event for event in reserved if event.type != MERGE), already_merged=True)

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
        names = list(self._user_indices | self._new_users)
        return [name for name in names if owner_digest(name) not in self.links] if self.links else names

    def profile(self, user_id: str | None, session_id: str | None = None) -> np.ndarray:
        """A user's or a guest's current events, repeats, tombstones and impressions, as records."""
        if session_id is None and not (self._changed or self.links or self._shown):
            return self._stored(self._user_indices.get(user_id or ""))
        parts, user_id = [], user_id and (self.links.last_parent(owner_digest(user_id)) or user_id)
        if user_id is not None:
            parts += [self._own(user_id, None), self._shown.get(owner_digest(user_id), NO_RECORDS)]
        if session_id is not None:
            guest = owner_digest(None, session_id)
            if user_id is None or self.links.last_parent(guest, session_id) in (None, user_id):
                own = self._own(None, session_id)
                parts[:1] = [merge(parts[0], own[~is_tombstone(own)]) if parts else own]
                parts.append(self._shown.get(guest, NO_RECORDS))
        filled = [part for part in parts if len(part)]
        return filled[0] if len(filled) == 1 else view_records([part.tobytes() for part in filled])

    def profiles(self, user_ids: Sequence[str]) -> Profiles:
        if self._changed or self.links or self._shown:
            owners = map(owner_digest, user_ids)
            if any(one in self._changed or one in self.links or one in self._shown for one in owners):
                return joined_profiles([self.profile(user_id) for user_id in user_ids])
        indptr, records = self.snapshot.profiles
        indices = np.array([self._user_indices.get(user_id, -1) for user_id in user_ids], np.int64)
        ends = indptr[indices + 1]
        return Profiles(read_only(np.where(indices < 0, 0, indptr[indices])), read_only(ends), records)

    def _stored(self, owner_index: int | None) -> np.ndarray:
        indptr, records = self.snapshot.profiles
        return NO_RECORDS if owner_index is None else records[indptr[owner_index] : indptr[owner_index + 1]]

    def _own(self, user_id: str | None, session_id: str | None) -> np.ndarray:
        """An owner's profile. That of a guest who has logged in has just its anonymous events."""
        owner = owner_digest(user_id, session_id)
        if (changed := self._changed.get(owner)) is not None:
            return changed
        if user_id is None and session_id is not None and (parent := self.links.last_parent(owner)):
            snapshot, index = self.snapshot, self._user_indices.get(parent)
            rows = slice(0, 0) if index is None else slice(*snapshot.indptr[index : index + 2])
            is_own = snapshot.given[rows] & (
                snapshot.session_indices[rows] == self.links.index_of(session_id)
            )
            return merge(snapshot.records[rows][is_own & (snapshot.session_indices[rows] >= 0)])
        return self._stored(self._index_of(owner, user_id))

    def _index_of(self, owner: str, user_id: str | None) -> int | None:
        return self._owner_indices.get(owner) if user_id is None else self._user_indices.get(user_id)

    def observe(self, events: Iterable[Event], *, already_merged: bool = False) -> None:
        """Merge events into their owners' profiles, as the worker does in Redis."""
        packed: dict[str, list[bytes]] = defaultdict(list)
        shown: dict[str, list[bytes]] = defaultdict(list)
        for event in events:
            if event.type == MERGE or (event.user_id is not None and event.session_id is not None):
                self._claim(event, packed)
            if event.type == IMPRESSION:
                shown[event.owner].append(pack_record(event._replace(rating=None, arrival=0, strength=None)))
            elif event.type != MERGE:
                self._take(event, packed)
        for owner, records in packed.items():
            self._changed[owner] = merge(self._changed[owner], view_records(records))
        for owner, records in shown.items():
            held = self._shown.get(owner, NO_RECORDS)
            distinct = view_records([*{*records, *(record.tobytes() for record in held)}])
            self._shown[owner] = read_only(
                distinct.take(np.argsort(-distinct["timestamp"])[:IMPRESSIONS_KEPT])
            )
        if not already_merged:
            self._unwindowed.update(packed)

    def _take(self, event: Event, packed: dict[str, list[bytes]]) -> None:
        owner, record, user_id = (
            event.owner,
            pack_record(event),
            None if event.type == ERASE else event.user_id,
        )
        self._new_item_ids[item_key(event.item_id)] = event.item_id
        if event.type == ERASE:
            self.erased.add({owner: event.arrival})
        packed[self._opened(owner, user_id, event.session_id)].append(record)
        if event.type not in RESERVED_TYPES:
            if user_id is not None:
                self._new_users[user_id] = None
            if parent := self.links.last_parent(owner, None if user_id else event.session_id):
                packed[self._opened(owner_digest(parent), parent, None)].append(record)

    def _claim(self, claim: Event, packed: dict[str, list[bytes]]) -> None:
        """If a claim makes a link, give the child's events to its last parent."""
        if not self.links.add(claim):
            return
        child, parent = claim.child, self.links.last_parent(claim.child)
        if child in self._changed or claim.session_id is None or self.links.index_of(claim.session_id) >= 0:
            own = view_records([self._changed[self._opened(child, None, None)].tobytes(), *packed[child]])
            if len(own := merge(own)):
                self._new_users[parent or ""] = None
                given = packed[self._opened(owner_digest(parent), parent, None)]
                given.append(own[~is_tombstone(own)].tobytes())

    def _opened(self, owner: str, user_id: str | None, session_id: str | None) -> str:
        """The owner, whose profile is now among the changed ones."""
        if owner not in self._changed:
            index = self._index_of(owner, user_id)
            is_guest = user_id is None and session_id is not None
            self._changed[owner] = self._own(None, session_id) if is_guest else self._stored(index)
            self._numbers[owner] = self.snapshot.owner_count + len(self._numbers) if index is None else index
        return owner

    def recent(self) -> RecentEvents:
        """The window of recent events. It is the same object until more events are observed."""
        if self._window is None:
            current = self.snapshot.only(self.snapshot.current)
            owners, lengths = current.owner_indices(), np.diff(current.indptr)
            for owner, number in self._numbers.items():
                if number < len(lengths):
                    lengths[number] = self._in_window(owner)[1]
            inside = newest_positions(current.records, owners)
            self._set_window(current.records.take(inside), owners[inside], lengths[owners[inside]])
        assert self._window is not None
        if self._unwindowed:
            old, numbers = self._window, np.array([*map(self._numbers.get, self._unwindowed)], np.uint64)
            fresh, fresh_lengths = zip(*map(self._in_window, self._unwindowed), strict=True)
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

    def _in_window(self, owner: str) -> tuple[np.ndarray, int]:
        """A child's events count as its parent's."""
        return _current_events(NO_RECORDS if owner in self.links else self._changed[owner])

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


def memory_of(events: pa.Table) -> MemoryProfiles:
    """The profiles that these rows of the log make, with the impressions that still count."""
    shown = events.filter(is_among(events["type"], [IMPRESSION]))
    shown = shown.filter(shown["timestamp"].cast(pa.int64()).to_numpy() > now() - IMPRESSION_DAYS * DAY)
    memory = MemoryProfiles(Snapshot.of(events))
    kept = (e for e in rows_in(shown, Event) if e.timestamp > memory.erased.arrival_of(e.owner) // 1_000)
    memory.observe(kept, already_merged=True)
    return memory


def memory_for(events: pa.Table, user_ids: Sequence[str], session_ids: Sequence[str] = ()) -> MemoryProfiles:
    """Profiles from only the events that these users' and guests' answers need.

    Those are their own, the reserved ones, and all the events of the owners of the newest ones.
    """
    links, users = Links.of(events), events["user_id"]
    if links.claims:
        events = pa.concat_tables([events, table_of(links.inherited, EVENT_SCHEMA).cast(events.schema)])
        users = pa.chunked_array([links.follow(events).user_ids])
        asked = [*map(owner_digest, user_ids), *(owner_digest(None, name) for name in session_ids)]
        parents = (links.parents.get(owner) for one in asked for owner in links.chain_of(one))
        user_ids = [*user_ids, *(link.user_id or "" for link in parents if link)]
    timestamps, sessions = events["timestamp"].cast(pa.int64()).to_numpy(), events["session_id"]
    needed = (
        is_among(users, user_ids) | is_among(sessions, session_ids) | is_among(events["type"], RESERVED_TYPES)
    )
    newest, is_guest = 2 * RECENT_EVENTS, np.asarray(users.is_null(), bool)
    while True:
        cut = max(1, np.partition(timestamps, -newest)[-newest]) if newest < len(events) else 1
        for column, is_latest in (users, timestamps >= cut), (sessions, (timestamps >= cut) & is_guest):
            if len(active := pc.unique(column.filter(is_latest).cast(pa.string())).drop_null()):
                needed |= is_among(column, active)
        memory = memory_of(events.filter(needed))
        if cut == 1 or np.count_nonzero(memory.recent().records["timestamp"] >= cut) >= RECENT_EVENTS:
            return memory
        newest *= 4


def _current_events(profile: np.ndarray) -> tuple[np.ndarray, int]:
    """A profile's current events, and how many they are together with its tombstones."""
    positions, standing = standings(read_only(np.array([0, len(profile)])), profile)
    return profile.take(positions[standing == CURRENT]), int(np.count_nonzero(standing >= CURRENT))
