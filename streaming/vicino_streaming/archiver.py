"""Moves stream entries into the log: write, sync, rename, acknowledge, and only then trim."""

import logging
import time
from typing import Any

import redis

from vicino_core.compaction import merge_small_files
from vicino_core.home import Home
from vicino_core.log import SCHEMAS, Kind, Log
from vicino_core.schemas import table_of
from vicino_core.store.entries import NOTICE_SECONDS, Entry, decode_events, decode_notice, id_parts
from vicino_core.store.keys import ARCHIVER_GROUP, Keys
from vicino_streaming.groups import NEW, PENDING, groups_by_stream, read_group

_ENTRIES_PER_READ = 500
_ROWS_PER_STREAM = 50_000
_DEAD_LETTERS_KEPT = 10_000

logger = logging.getLogger("vicino.archiver")


class Archiver:
    def __init__(self, client: redis.Redis, home: Home, keys: Keys) -> None:
        self._client, self._home, self._keys, self._log = client, home, keys, Log(home)

    def step(self) -> bool:
        """Archive what is waiting, up to a limit. Returns whether more is waiting."""
        keys = self._keys
        with self._home.lock("archive"):
            more = self._archive("events", [keys.events(partition) for partition in keys.partitions])
            more |= self._archive("items", [keys.catalogue])
        for stream, groups in groups_by_stream(keys).items():
            self._trim(stream, len(groups))
        return more

    def _archive(self, kind: Kind, streams: list[str]) -> bool:
        rows: list[Any] = []
        taken: dict[str, list[bytes]] = {stream: [] for stream in streams}
        more = False
        for stream in streams:
            limit, after = len(rows) + _ROWS_PER_STREAM, PENDING
            while len(rows) < limit:
                entries = read_group(self._client, stream, ARCHIVER_GROUP, after, _ENTRIES_PER_READ)
                taken[stream] += [entry_id for entry_id, _ in entries]
                rows += [row for entry in entries for row in self._rows_of(kind, stream, entry)]
                if after == NEW and len(entries) < _ENTRIES_PER_READ:
                    break
                after = entries[-1][0].decode() if entries and after != NEW else NEW
            more |= len(rows) >= limit
        if rows:
            self._log.append(kind, table_of(rows, SCHEMAS[kind]))
        for stream, entry_ids in taken.items():
            for first in range(0, len(entry_ids), _ENTRIES_PER_READ):
                self._client.xack(stream, ARCHIVER_GROUP, *entry_ids[first : first + _ENTRIES_PER_READ])
        if rows:
            merge_small_files(self._log, kind)
        return more

    def _rows_of(self, kind: Kind, stream: str, entry: Entry) -> list[Any]:
        try:
            return decode_events(entry) if kind == "events" else list(decode_notice(entry).items)
        except ValueError:
            letter: dict[Any, Any] = {**entry[1], "stream": stream, "entry": entry[0]}
            self._client.xadd(self._keys.dead_letters, letter, maxlen=_DEAD_LETTERS_KEPT)
            logger.error("Entry %s of %s is unreadable, and is now a dead letter.", entry[0].decode(), stream)
            return []

    def _trim(self, stream: str, group_count: int) -> None:
        groups: Any = self._client.xinfo_groups(stream)
        if len(groups) < group_count or not self._client.xlen(stream):
            return
        needed = []
        for group in groups:
            milliseconds, sequence = id_parts(group["last-delivered-id"])
            needed.append((milliseconds, sequence + 1))
            # Read after the last delivered id, so an entry that is handed out in between is above both.
            pending: Any = self._client.xpending(stream, group["name"])
            if pending["pending"]:
                needed.append(id_parts(pending["min"]))
        if stream == self._keys.catalogue:
            needed.append((int((time.time() - NOTICE_SECONDS) * 1_000), 0))
        self._client.xtrim(stream, minid="{}-{}".format(*min(needed)), approximate=False)
