"""Moves stream entries into the log: write, sync, rename, acknowledge, and only then trim."""

import time
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa
import redis

from vicino_core.arrow_rows import table_of
from vicino_core.catalogue.placements import PlacementChange
from vicino_core.eventlog.compaction import merge_small_files
from vicino_core.eventlog.log import Log
from vicino_core.eventlog.schemas import SCHEMAS, Kind
from vicino_core.home import Home
from vicino_core.home.locks import Lock
from vicino_core.numeric.threads import in_threads
from vicino_core.redis_store.checkpoint import Checkpoint, SyncState
from vicino_core.redis_store.claim import claim
from vicino_core.redis_store.cursors import START
from vicino_core.redis_store.exposures import decode_exposures
from vicino_core.redis_store.keys import Keys
from vicino_core.redis_store.lua import EVEN_IF_FULL, load_script
from vicino_core.redis_store.retained import entries_after
from vicino_core.redis_store.stream_entries import (
    UPDATE_KEPT_SECONDS,
    StreamEntry,
    decode_rows,
    decode_update,
)
from vicino_streaming.dead_letters import keep_dead_letter
from vicino_streaming.pacing import Pace
from vicino_streaming.scripts import source_of

_ROWS_PER_STREAM, _STREAMS_AT_ONCE = 50_000, 4
_KEEP_NONE = f"{2**53}-0"  # later than any entry
_DECODERS: dict[Kind, Any] = {
    "events": decode_rows,
    "items": lambda entry: [decode_update(entry)],
    "exposures": decode_exposures,
}


class _Waiting(NamedTuple):
    tables: list[pa.Table]
    placements: list[PlacementChange]  # they share the items' stream
    last_id: bytes
    entries: int
    has_more: bool


class Archiver:
    """Moves the streams' entries into the log. Any number may run: they take turns under the archive lock."""

    def __init__(self, client: redis.Redis, home: Home, keys: Keys, pace: Pace | None = None) -> None:
        self._client, self._home, self._keys, self._log = client, home, keys, Log(home)
        self._acknowledge = load_script(client, EVEN_IF_FULL + source_of("archived"))
        self._pace = pace or Pace(client)

    def step(self) -> bool:
        """Archive what is waiting, up to a limit. Returns whether more is waiting."""
        keys, updates_from = self._keys, f"{int((time.time() - UPDATE_KEPT_SECONDS) * 1_000)}-0"
        with self._home.lock(Lock.ARCHIVE):
            # Archiving another home's entries would take them from its log, and put them in ours.
            claim(self._client, self._home, keys)
            more = self._archive("events", {keys.events(p): keys.state(p) for p in keys.partitions}, "")
            more |= self._archive("exposures", {keys.exposures: keys.exposures_state}, _KEEP_NONE)
            return self._archive("items", {keys.catalogue: keys.meta}, updates_from) or more

    def _archive(self, kind: Kind, states: dict[str, str], keep_from: str) -> bool:
        # Each read may wait for a round of scripts, so the streams are read side by side.
        waiting = list(in_threads(partial(self._read, kind), list(states.items()), _STREAMS_AT_ONCE))
        tables = [table for some in waiting for table in some.tables if len(table)]
        rows = pa.concat_tables(tables).combine_chunks() if tables else None
        last_ids = {name: some.last_id for name, some in zip(states, waiting, strict=True) if some.entries}
        if last_ids and kind != "exposures":
            self._write_checkpoint(last_ids, rows if kind == "events" else None)
        if rows:
            self._log.append(kind, rows)
        if placements := [row for some in waiting for row in some.placements]:
            self._log.append("placements", table_of(placements, SCHEMAS["placements"]))
            merge_small_files(self._log, "placements")
        for names, some in zip(states.items(), waiting, strict=True):
            self._acknowledge(names, [some.last_id, keep_from, some.entries])
        if rows:
            merge_small_files(self._log, kind)
        return any(some.has_more for some in waiting)

    def _write_checkpoint(self, last_ids: dict[str, bytes], events: pa.Table | None) -> None:
        checkpoint = Checkpoint.read(self._home)
        # The entries may come from a Redis that is behind, which the new cursors would then hide.
        if checkpoint.sync_state_of(self._client, self._keys) is not SyncState.LEVEL:
            checkpoint.epoch = ""
        checkpoint.advance(self._keys, last_ids)
        if events:
            checkpoint.note_events(events)
        checkpoint.write(self._home)

    def _read(self, kind: Kind, names: tuple[str, str]) -> _Waiting:
        (stream, state), tables, last_id, count = names, [], b"", 0
        placements: list[PlacementChange] = []
        cursor: Any = self._client.hget(state, "archived") or START
        for entries in entries_after(self._client, stream, cursor):
            start = time.thread_time()
            rows = self._rows_of(kind, stream, entries)
            if kind == "items":
                placements += [change for update in rows for change in update.placements]
                rows = [change for update in rows for change in update.items]
            tables.append(table_of(rows, SCHEMAS[kind]))
            self._pace.rest_after(time.thread_time() - start)
            last_id, count = entries[-1][0], count + len(entries)
            if sum(map(len, tables)) >= _ROWS_PER_STREAM:
                return _Waiting(tables, placements, last_id, count, True)
        return _Waiting(tables, placements, last_id, count, False)

    def _rows_of(self, kind: Kind, stream: str, entries: list[StreamEntry]) -> list[Any]:
        rows: list[Any] = []
        for entry in entries:
            try:
                rows += _DECODERS[kind](entry)
            except ValueError:
                keep_dead_letter(self._client, self._keys, stream, entry[0].decode(), entry[1])
        return rows
