"""Writing to the profiles. Everything goes through merge.lua, in any order and any number of times."""

import struct
from collections.abc import Iterable, Sequence
from importlib.resources import files
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import redis

from vicino_core.columns import EventColumns
from vicino_core.events import Event, owner_digest
from vicino_core.limits import RECENT_EVENTS
from vicino_core.records import RECORD, pack_record
from vicino_core.store.keys import FIELD_SEPARATOR, Keys

# Redis answers no read while a script runs, so each is kept to about a millisecond.
EVENTS_PER_SCRIPT = 100
_SCRIPTS_PER_ROUND_TRIP = 20
_MERGE = (files("vicino_streaming") / "merge.lua").read_text()

# An owner, a count, and that many pairs of field and record.
Run = Sequence[Any]


class ProfileWriter:
    def __init__(self, client: redis.Redis, keys: Keys) -> None:
        self._client, self._keys = client, keys
        self._sha = client.register_script(_MERGE).sha

    def merge_entries(self, partition: int, entries: Iterable[tuple[bytes, list[Event]]]) -> None:
        """Apply stream entries. Each is acknowledged by the script that applies its last event."""
        scripts: list[tuple[list[bytes], list[Any]]] = [([], [])]
        size = 0
        for entry_id, events in entries:
            for event in events:
                if size >= EVENTS_PER_SCRIPT:
                    scripts.append(([], []))
                    size = 0
                scripts[-1][1].extend(_run_of(event))
                size += 1
            scripts[-1][0].append(entry_id)
        self._execute(partition, scripts)

    def merge_events(self, events: Iterable[Event]) -> None:
        self._merge_runs(map(_run_of, events))

    def merge_table(self, events: pa.Table) -> None:
        """Apply rows of the log that are not tombstones, each owner's together."""
        columns = EventColumns.of(events)
        owner_indices = columns.owner_indices()
        order = np.argsort(owner_indices, kind="stable")
        owner_indices = owner_indices[order]
        named = [events[name].cast(pa.string()) for name in ("type", "item_id")]
        pairs: list[Any] = [None] * (2 * len(order))
        pairs[0::2] = (
            pc.binary_join_element_wise(*named, FIELD_SEPARATOR).cast(pa.binary()).take(order).to_pylist()
        )
        pairs[1::2] = columns.records.take(order).view(f"V{RECORD.itemsize}").tolist()
        owners = [
            *map(owner_digest, columns.users.values.to_pylist()),
            *(owner_digest(None, session_id) for session_id in columns.sessions.values.to_pylist()),
        ]
        starts_run = (np.diff(owner_indices, prepend=-1) != 0) | (
            np.arange(len(order)) % EVENTS_PER_SCRIPT == 0
        )
        bounds = pairwise([*np.flatnonzero(starts_run).tolist(), len(order)])
        self._merge_runs([owners[owner_indices[a]], b - a, *pairs[2 * a : 2 * b]] for a, b in bounds)

    def retract(self, owners: Iterable[str], first_arrival: int, last_arrival: int) -> None:
        """Take the events that arrived in this range out of these profiles."""
        arrivals = struct.pack("<qq", first_arrival, last_arrival)
        self._merge_runs((owner, 1, "$retract" + FIELD_SEPARATOR, arrivals) for owner in owners)

    def _merge_runs(self, runs: Iterable[Run]) -> None:
        scripts: list[list[tuple[list[bytes], list[Any]]]] = [[] for _ in self._keys.partitions]
        for run in runs:
            own = scripts[self._keys.partition_of(run[0])]
            if not own or len(own[-1][1]) >= 2 * EVENTS_PER_SCRIPT:
                own.append(([], []))
            own[-1][1].extend(run)
        for partition, own in enumerate(scripts):
            self._execute(partition, own)

    def _execute(self, partition: int, scripts: list[tuple[list[bytes], list[Any]]]) -> None:
        keys = self._keys
        named = keys.events(partition), keys.recent(partition), keys.revision(partition)
        head = len(named), *named, keys.profile_prefix(partition), RECENT_EVENTS
        for first in range(0, len(scripts), _SCRIPTS_PER_ROUND_TRIP):
            pipeline = self._client.pipeline(transaction=False)
            for entry_ids, runs in scripts[first : first + _SCRIPTS_PER_ROUND_TRIP]:
                pipeline.execute_command("EVALSHA", self._sha, *head, len(entry_ids), *entry_ids, *runs)
            try:
                pipeline.execute()
            except redis.exceptions.NoScriptError:
                self._client.script_load(_MERGE)
                self._execute(partition, scripts[first:])
                return


def _run_of(event: Event) -> Run:
    return event.owner, b"1", event.type + FIELD_SEPARATOR + event.item_id, pack_record(event)
