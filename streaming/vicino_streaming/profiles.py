"""Writing to the profiles. Everything goes through merge.lua, in any order and any number of times."""

import struct
from collections.abc import Iterable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import redis

from vicino_core.events.columns import EventColumns
from vicino_core.events.event import Event, owner_digest
from vicino_core.limits import PROFILE_LENGTH, RECENT_EVENTS
from vicino_core.numeric.threads import in_threads
from vicino_core.redis_store.keys import FIELD_SEPARATOR, Keys
from vicino_core.redis_store.lua import EVEN_IF_FULL, load_script
from vicino_core.redis_store.stream_entries import pack, pack_event
from vicino_streaming.pacing import SHORT_SCRIPT, Pace
from vicino_streaming.scripts import source_of

_PARTITIONS_AT_ONCE = 4


class Applied(NamedTuple):
    """What one run of the merge script did with a stream."""

    cursor: bytes
    entries: int
    events: int
    unreadable: list[bytes]


class ProfileWriter:
    """Merges events into the profiles in Redis."""

    def __init__(self, client: redis.Redis, keys: Keys, pace: Pace | None = None) -> None:
        self.pace = pace or Pace(client)
        self._keys, self._merge = keys, load_script(client, source_of("merge"))
        # Only applying and archiving empty a stream, and tombstones free memory. An import has to wait.
        self._merge_even_if_full = load_script(client, EVEN_IF_FULL + source_of("merge"))

    def apply_stream(self, partition: int, most_entries: int, most_events: int) -> Applied:
        """Apply the entries after the partition's cursor, and move it, in one step."""
        return Applied(*self._run(partition, "stream", most_entries, most_events, even_if_full=True))

    def merge_events(self, events: Iterable[Event], *, even_if_full: bool = False) -> None:
        self._merge_each(((event.owner, pack_event(event)) for event in events), even_if_full)

    def retract(self, owners: Iterable[str], first_arrival: int, last_arrival: int) -> None:
        """Take the events that arrived in this range out of these profiles."""
        arrivals = struct.pack("<qq", first_arrival, last_arrival)
        field = "$retract" + FIELD_SEPARATOR
        self._merge_each(((owner, pack(owner, arrivals, field)) for owner in owners), even_if_full=True)

    def merge_table(self, events: pa.Table) -> None:
        """Apply rows of the log that are not tombstones. They are packed by column, as `pack_event` would."""
        columns = EventColumns.of(events)
        owners = [
            *map(owner_digest, columns.users.values.to_pylist()),
            *(owner_digest(None, session_id) for session_id in columns.sessions.values.to_pylist()),
        ]
        owner_indices = columns.owner_indices()
        partitions = np.array([*map(self._keys.partition_of, owners)], np.int64)[owner_indices]
        named = (events[name].cast(pa.string()) for name in ("type", "item_id"))
        fields = pc.binary_join_element_wise(*named, FIELD_SEPARATOR).cast(pa.binary()).combine_chunks()
        lengths = pc.binary_length(fields).to_numpy().astype("<u2")
        parts = pa.array(owners, pa.binary()).take(owner_indices), _bytes(columns.records), _bytes(lengths)
        packed = pc.binary_join_element_wise(*parts, fields, b"")
        by_owner = np.argsort(owner_indices, kind="stable")

        def send(partition: int) -> None:
            own, first = packed.take(by_owner[partitions[by_owner] == partition]), 0
            while len(some := own.slice(first, self.pace.events_per_script())):
                [joined] = pc.binary_join(pa.ListArray.from_arrays([0, len(some)], some), b"").to_pylist()
                self._run(partition, "packed", joined)
                first += len(some)

        list(in_threads(send, self._keys.partitions, _PARTITIONS_AT_ONCE))

    def _merge_each(self, packed: Iterable[tuple[str, bytes]], even_if_full: bool) -> None:
        by_partition: list[list[bytes]] = [[] for _ in self._keys.partitions]
        for owner, one in packed:
            by_partition[self._keys.partition_of(owner)].append(one)
        for partition, own in enumerate(by_partition):
            for start, end in pairwise([*range(0, len(own), SHORT_SCRIPT), len(own)]):
                self._run(partition, "packed", b"".join(own[start:end]), even_if_full=even_if_full)

    def _run(self, partition: int, *arguments: Any, even_if_full: bool = False) -> Any:
        keys = self._keys
        named = [name(partition) for name in (keys.events, keys.state, keys.recent, keys.tombstoned)]
        values = [keys.profile_prefix(partition), RECENT_EVENTS, *arguments, PROFILE_LENGTH]
        return self.pace.send(
            partial(self._merge_even_if_full if even_if_full else self._merge, named, values)
        )


def _bytes(array: np.ndarray) -> pa.Array:
    fixed = pa.Array.from_buffers(
        pa.binary(array.itemsize), len(array), [None, pa.py_buffer(array.tobytes())]
    )
    return fixed.cast(pa.binary())
