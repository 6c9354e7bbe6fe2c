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
from vicino_core.redis_store.cursors import START
from vicino_core.redis_store.keys import FIELD_SEPARATOR, Keys
from vicino_core.redis_store.lua import EVEN_IF_FULL, load_script, write_even_if_full
from vicino_core.redis_store.retained import entries_after
from vicino_core.redis_store.stream_entries import (
    GUEST_MARK,
    changes_of,
    id_parts,
    pack,
    pack_claim,
    pack_recall,
    partition_of,
)
from vicino_streaming.pacing import SHORT_SCRIPT, Pace
from vicino_streaming.scripts import source_of

_PARTITIONS_AT_ONCE = 4
_MOST_HOPS = 16  # what is left after so many waits for the applier of its partition
_SCRIPT = "\n".join(map(source_of, ("merge", "impressions", "links", "apply")))


class Applied(NamedTuple):
    """What one run of the merge script did with a stream."""

    cursor: bytes
    entries: int
    events: int
    unreadable: list[bytes]
    mail: int  # entries that it left in the outbox, for other owners


class ProfileWriter:
    """Merges events into the profiles in Redis."""

    def __init__(self, client: redis.Redis, keys: Keys, pace: Pace | None = None) -> None:
        self.pace = pace or Pace(client)
        self._client, self._keys, self._merge = client, keys, load_script(client, _SCRIPT)
        # Only applying and archiving empty a stream, and tombstones free memory. An import has to wait.
        self._merge_even_if_full = load_script(client, EVEN_IF_FULL + _SCRIPT)

    def apply_stream(self, partition: int, most_entries: int, most_events: int) -> Applied:
        """Apply the entries after the partition's cursor, and move it, in one step."""
        return self._run(partition, "stream", most_entries, most_events, even_if_full=True)

    def merge_events(self, events: Iterable[Event], *, even_if_full: bool = False) -> None:
        self._merge_each((packed for packed, _ in changes_of(events)), even_if_full)

    def relink(self, links: Iterable[Event]) -> None:
        """Make these links, and give each parent its child's events even if it was given them before."""
        self._merge_each((pack_claim(link, "$relink") for link in links), even_if_full=False)

    def retract(self, owners: Iterable[str], first_arrival: int, last_arrival: int) -> None:
        """Take the events that arrived in this range out of these profiles."""
        self._merge_each(
            (_retraction(owner, first_arrival, last_arrival) for owner in owners), even_if_full=True
        )

    def recall(self, events: Iterable[Event]) -> None:
        """Take these very events out of their owners' profiles."""
        self._merge_each(map(pack_recall, events), even_if_full=True)

    def retract_claims(self, events: Iterable[Event]) -> None:
        """Void the claims that these events made on their sessions."""
        self._merge_each(
            (_retraction(event.child, event.arrival, event.arrival) for event in events), even_if_full=True
        )

    def merge_table(self, events: pa.Table) -> None:
        """Apply rows of the log that are not reserved, without their claims. They are packed by column."""
        columns = EventColumns.of(events)
        owners = [
            *map(owner_digest, columns.users.values.to_pylist()),
            *(owner_digest(None, session_id) for session_id in columns.sessions.values.to_pylist()),
        ]
        owner_indices = columns.owner_indices()
        partitions = np.array([*map(self._keys.partition_of, owners)], np.int64)[owner_indices]
        types, item_ids = (events[name].cast(pa.string()) for name in ("type", "item_id"))
        if events["user_id"].null_count:
            types = pc.if_else(
                events["user_id"].is_null(), pc.binary_join_element_wise(GUEST_MARK, types, ""), types
            )
        fields = (
            pc.binary_join_element_wise(types, item_ids, FIELD_SEPARATOR).cast(pa.binary()).combine_chunks()
        )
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

    def _merge_each(self, packed: Iterable[bytes], even_if_full: bool) -> None:
        by_partition: list[list[bytes]] = [[] for _ in self._keys.partitions]
        for one in packed:
            by_partition[partition_of(one, self._keys)].append(one)
        for partition, own in enumerate(by_partition):
            for start, end in pairwise([*range(0, len(own), SHORT_SCRIPT), len(own)]):
                self._run(partition, "packed", b"".join(own[start:end]), even_if_full=even_if_full)

    def _run(self, partition: int, *arguments: Any, even_if_full: bool = False) -> Applied:
        applied = self._script(partition, arguments, even_if_full)
        if applied.mail:
            self._deliver(partition)
        return applied

    def _deliver(self, partition: int) -> None:
        """Apply a partition's outbox to the others, and theirs in turn. Entries go only after all of that."""
        client, keys, waiting, delivered = self._client, self._keys, {partition}, dict[int, bytes]()
        for _ in range(_MOST_HOPS):
            sources, waiting = waiting, set()
            for source in sources:
                for entries in entries_after(client, keys.outbox(source), delivered.get(source, START)):
                    for delivered[source], (_, target, _, packed) in entries:
                        arguments = "forwarded", packed, source, delivered[source]
                        if self._script(int(target), arguments, even_if_full=True).mail:
                            waiting.add(int(target))
        for source, last_id in delivered.items():
            milliseconds, sequence = id_parts(last_id)
            write_even_if_full(
                client, "XTRIM", keys.outbox(source), "MINID", f"{milliseconds}-{sequence + 1}"
            )

    def _script(self, partition: int, arguments: tuple[Any, ...], even_if_full: bool) -> Applied:
        keys = self._keys
        named = [
            name(partition) for name in (keys.events, keys.state, keys.recent, keys.tombstoned, keys.outbox)
        ]
        sizes = RECENT_EVENTS, PROFILE_LENGTH, keys.partition_count, keys.guest_seconds
        script = self._merge_even_if_full if even_if_full else self._merge
        return Applied(
            *self.pace.send(partial(script, named, [keys.profile_prefix(partition), *sizes, *arguments]))
        )


def _retraction(owner: str, first_arrival: int, last_arrival: int) -> bytes:
    return pack(owner, struct.pack("<qq", first_arrival, last_arrival), "$retract" + FIELD_SEPARATOR)


def _bytes(array: np.ndarray) -> pa.Array:
    fixed = pa.Array.from_buffers(
        pa.binary(array.itemsize), len(array), [None, pa.py_buffer(array.tobytes())]
    )
    return fixed.cast(pa.binary())
