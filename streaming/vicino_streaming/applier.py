"""Applies one partition's stream to its profiles."""

import time

import redis

from vicino_core.events import Event
from vicino_core.store.entries import Entry, decode_events
from vicino_core.store.keys import WORKER_GROUP, Keys
from vicino_streaming.groups import NEW, PENDING, read_group
from vicino_streaming.profiles import ProfileWriter

_EVENTS_PER_READ = 2_000
_SECONDS_BETWEEN_PENDING_READS = 2.0


class Applier:
    def __init__(self, client: redis.Redis, keys: Keys, partition: int) -> None:
        self._client, self._partition, self._stream = client, partition, keys.events(partition)
        self._writer = ProfileWriter(client, keys)
        self._entries_per_read = 10
        self._pending_read_at = -_SECONDS_BETWEEN_PENDING_READS

    def step(self, block_ms: int | None = 500) -> int:
        """Apply some entries, and return how many. Those that a crash or an error left pending come first."""
        entries: list[Entry] = []
        if time.monotonic() - self._pending_read_at >= _SECONDS_BETWEEN_PENDING_READS:
            entries = read_group(self._client, self._stream, WORKER_GROUP, PENDING, self._entries_per_read)
            if not entries:
                self._pending_read_at = time.monotonic()
        if not entries:
            entries = read_group(
                self._client, self._stream, WORKER_GROUP, NEW, self._entries_per_read, block_ms
            )
        if entries:
            decoded = [(entry[0], _events_or_none(entry)) for entry in entries]
            self._writer.merge_entries(self._partition, decoded)
            # An entry holds one event or thousands, so the next read goes by the size of these.
            event_count = sum(len(events) or 1 for _, events in decoded)
            self._entries_per_read = max(1, _EVENTS_PER_READ * len(entries) // event_count)
        return len(entries)


def _events_or_none(entry: Entry) -> list[Event]:
    """An unreadable entry is only acknowledged here: the archiver keeps it as a dead letter."""
    try:
        return decode_events(entry)
    except ValueError:
        return []
