"""The events that stand at one moment, merged and grouped by owner."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from vicino_core.arrow_rows import TIMESTAMP, table_by_name, table_of
from vicino_core.events.columns import COMPACT_EVENT_SCHEMA, EVENT_SCHEMA, EventColumns
from vicino_core.events.event import IMPRESSION, MERGE
from vicino_core.events.links import Links, is_among, with_user_ids
from vicino_core.events.merge import CURRENT, REPEAT, SUPERSEDED, TOMBSTONE, merge_owners, standings
from vicino_core.events.records import is_tombstone, plain_ratings, stored_strengths, type_code
from vicino_core.numeric.arrays import read_only
from vicino_core.numeric.csr import kept_indptr

PER_EVENT = "records", "item_indices", "session_indices", "current", "given"
_NO_EVENTS = EVENT_SCHEMA.empty_table()


@dataclass(frozen=True)
class Snapshot:
    """The merged events, grouped by owner.

    Owner o has the events `indptr[o]:indptr[o + 1]`, oldest first.

    Owners are the users in order of id, and then the sessions that have no user. Items are in order of
    falling event count. So nothing depends on the order in which the events came.
    """

    user_ids: pa.Array
    session_ids: pa.Array
    item_ids: pa.Array
    type_names: pa.Array
    indptr: np.ndarray
    records: np.ndarray
    item_indices: np.ndarray
    session_indices: np.ndarray  # -1 without a session
    current: np.ndarray  # False where a later event of the same item and type has replaced this one
    given: np.ndarray  # True where a login or a merge has given the event to its owner
    tombstones: pa.Table  # and the links that hold

    @classmethod
    def of(cls, events: pa.Table) -> Self:
        """Merge rows of the log, which may come in any order and more than once. Impressions are left out."""
        events, given, links = _linked(events)
        columns = EventColumns.of(events)
        tombstone_rows = np.flatnonzero(is_tombstone(columns.records))
        tombstones = events.take(tombstone_rows).cast(EVENT_SCHEMA) if len(tombstone_rows) else _NO_EVENTS
        # The table is as large as all that follows, and most callers keep no other hold on it.
        del events
        pa.default_memory_pool().release_unused()

        users, sessions, items, types = columns.users, columns.sessions, columns.items, columns.types
        user_order, session_order = (pc.sort_indices(coded.values).to_numpy() for coded in (users, sessions))
        owner_order = np.concatenate([user_order, len(user_order) + session_order]).astype(np.int64)
        owner_indices = _positions(owner_order, len(owner_order))[columns.owner_indices()]
        indptr, rows, standing = merge_owners(
            owner_indices, columns.records, sessions.indices, len(owner_order)
        )
        del owner_indices
        tombstones = tombstones.take(np.searchsorted(tombstone_rows, rows[standing == TOMBSTONE]))
        kept = (standing >= SUPERSEDED) & (standing <= CURRENT)
        rows, current, indptr = rows[kept], standing[kept] == CURRENT, kept_indptr(indptr, kept)

        item_indices = items.indices[rows]
        counts = np.bincount(item_indices[current], minlength=len(items.values))
        item_order = by_popularity(items.values, counts)

        session_indices = sessions.indices[rows]
        used_sessions = np.zeros(len(session_order) + 1, bool)
        used_sessions[session_indices] = True
        session_order = session_order[used_sessions[session_order]]

        has_events = np.diff(indptr) > 0
        return cls(
            user_ids=users.values.take(user_order[has_events[: len(user_order)]]),
            session_ids=sessions.values.take(session_order),
            item_ids=items.values.take(item_order),
            type_names=types.values,
            indptr=read_only(np.concatenate([[0], indptr[1:][has_events]])),
            records=read_only(columns.records.take(rows)),
            item_indices=read_only(_positions(item_order, len(items.values))[item_indices]),
            session_indices=read_only(_positions(session_order, len(sessions.values))[session_indices]),
            current=read_only(current),
            given=read_only(np.zeros(len(rows), bool) if given is None else given[rows]),
            tombstones=pa.concat_tables([tombstones, links]),
        )

    @property
    def owner_count(self) -> int:
        return len(self.indptr) - 1

    def owner_indices(self) -> np.ndarray:
        return np.repeat(np.arange(self.owner_count, dtype=np.int32), np.diff(self.indptr))

    @cached_property
    def in_profile(self) -> np.ndarray:
        """Per event, whether its owner's profile keeps it: as a current event, or as a repeat."""
        if self.current.all():
            return self.current
        positions, standing = standings(self.indptr, self.records)
        kept = np.zeros(len(positions), bool)
        kept[positions] = standing >= REPEAT
        return kept

    @cached_property
    def profiles(self) -> tuple[np.ndarray, np.ndarray]:
        """The `indptr` and `records` of the profiles, which is what Redis holds."""
        kept = self.in_profile
        if kept.all():
            return self.indptr, self.records
        return read_only(kept_indptr(self.indptr, kept)), read_only(self.records[kept])

    def to_table(self, rows: np.ndarray | slice = slice(None)) -> pa.Table:
        """The events at these positions, in the log's columns."""
        records, owners = self.records[rows], self.owner_indices()[rows]
        codes = np.array([*map(type_code, self.type_names.to_pylist())], np.uint32)
        by_code = np.argsort(codes)

        def coded(indices: np.ndarray, values: pa.Array) -> pa.Array:
            return pa.DictionaryArray.from_arrays(pa.array(indices, pa.int32(), mask=indices < 0), values)

        columns = {
            "user_id": coded(np.where(owners < len(self.user_ids), owners, -1), self.user_ids),
            "session_id": coded(self.session_indices[rows], self.session_ids),
            "item_id": coded(self.item_indices[rows], self.item_ids),
            "type": coded(by_code[np.searchsorted(codes[by_code], records["type"])], self.type_names),
            "rating": pa.array(plain_ratings(records["rating"]), from_pandas=True),
            "timestamp": pa.array(records["timestamp"], TIMESTAMP),
            "arrival": pa.array(records["arrival"]),
            "strength": pa.array(stored_strengths(records), from_pandas=True),
        }
        return table_by_name(columns, COMPACT_EVENT_SCHEMA)

    def subset(self, rows: np.ndarray) -> Self:
        """The snapshot that would have been taken if only these events had happened."""
        return self.of(self.to_table(rows))

    def only(self, kept: np.ndarray) -> Self:
        """The marked events, with the indices of the whole. An owner or an item may be left without any."""
        if kept.all():
            return self
        columns: dict[str, Any] = {name: read_only(getattr(self, name)[kept]) for name in PER_EVENT}
        return replace(self, indptr=read_only(kept_indptr(self.indptr, kept)), **columns)

    def save(self, folder: Path) -> None:
        folder.mkdir()
        for name in (field.name for field in fields(self)):
            value = getattr(self, name)
            if isinstance(value, np.ndarray):
                np.save(folder / f"{name}.npy", value)
            else:
                table = value if isinstance(value, pa.Table) else pa.table({name: value})
                pq.write_table(table, folder / f"{name}.parquet")

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Map a saved snapshot into memory."""
        arrays = {path.stem: read_only(np.load(path, mmap_mode="r")) for path in folder.glob("*.npy")}
        tables = {path.stem: pq.read_table(path) for path in folder.glob("*.parquet")}
        tombstones = tables.pop("tombstones")
        ids = {name: table[name].combine_chunks() for name, table in tables.items()}
        return cls(**arrays, **ids, tombstones=tombstones)


def _linked(events: pa.Table) -> tuple[pa.Table, np.ndarray | None, pa.Table]:
    """The rows under their owners' parents, which of them were given to those, and the links."""
    links, given = Links.of(events), None
    is_dropped = is_among(events["type"], [IMPRESSION, MERGE])
    if links.parents:
        user_ids, given, is_suppressed = links.follow(events)
        events, is_dropped = with_user_ids(events, user_ids), is_dropped | is_suppressed
        given = np.pad(given[~is_dropped], (0, len(links.inherited)))
    if is_dropped.any():
        events = events.filter(~is_dropped)
    if links.inherited:
        events = pa.concat_tables([events, table_of(links.inherited, EVENT_SCHEMA).cast(events.schema)])
    return events, given, table_of([*links.parents.values()], EVENT_SCHEMA)


def by_popularity(item_ids: pa.Array, counts: np.ndarray) -> np.ndarray:
    """The positions of the items that have events, by falling count and then by id."""
    by_count = pa.table({"count": -counts, "id": item_ids})
    order = pc.sort_indices(by_count, [("count", "ascending"), ("id", "ascending")]).to_numpy()
    return order[: np.count_nonzero(counts)]


def _positions(order: np.ndarray, count: int) -> np.ndarray:
    """Where each of `count` indices stands in `order`. One more entry at the end maps -1 to -1."""
    positions = np.full(count + 1, -1, np.int32)
    positions[order] = np.arange(len(order))
    return positions
