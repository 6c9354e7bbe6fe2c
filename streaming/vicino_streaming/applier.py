"""Applies one partition's stream to its profiles.

The script reads the stream and moves the cursor itself. So no event passes through this process, none is
left pending if it dies, and any number of workers may drive the same partition.
"""

import logging

import redis

from vicino_core.redis_store.keys import Keys
from vicino_streaming.pacing import SHORT_SCRIPT, Pace
from vicino_streaming.profiles import ProfileWriter

logger = logging.getLogger("vicino.worker")


class Applier:
    """Drives the merge script over one partition's stream."""

    def __init__(self, client: redis.Redis, keys: Keys, partition: int, pace: Pace | None = None) -> None:
        self._client, self._partition, self._stream = client, partition, keys.events(partition)
        self._writer = ProfileWriter(client, keys, pace)
        self._events_per_entry, self._has_backlog = 1.0, False

    def step(self, block_ms: int | None = 500) -> int:
        """Apply and forward some entries, and return how many. With none left, wait for the next."""
        most_events = self._writer.pace.events_per_script() if self._has_backlog else SHORT_SCRIPT
        # An entry holds one event or a hundred, so a read goes by the size of the last ones.
        most_entries = int(most_events / self._events_per_entry) + 1
        applied = self._writer.apply_stream(self._partition, most_entries, most_events)
        for entry_id in applied.unreadable:
            logger.error("Entry %s of %s cannot be applied.", entry_id.decode(), self._stream)
        if applied.events:
            self._events_per_entry = applied.events / applied.entries
        self._has_backlog = applied.entries == most_entries or applied.events >= most_events
        if not self._has_backlog and not applied.mail and block_ms:
            self._client.xread({self._stream: applied.cursor}, count=1, block=block_ms)
        return applied.entries + applied.mail
