"""Applies one partition's stream to its profiles.

The script reads the stream and moves the cursor itself. So no event passes through this process, none is
left pending if it dies, and any number of workers may drive the same partition.
"""

import logging

import redis

from vicino_core.store.keys import Keys
from vicino_streaming.profiles import EVENTS_PER_SCRIPT, ProfileWriter

logger = logging.getLogger("vicino.worker")


class Applier:
    def __init__(self, client: redis.Redis, keys: Keys, partition: int) -> None:
        self._client, self._partition, self._stream = client, partition, keys.events(partition)
        self._writer = ProfileWriter(client, keys)
        self._entries_per_read = EVENTS_PER_SCRIPT

    def step(self, block_ms: int | None = 500) -> int:
        """Apply some entries, and return how many. With none left, wait for the next."""
        applied = self._writer.apply_stream(self._partition, self._entries_per_read)
        for entry_id in applied.unreadable:
            logger.error("Entry %s of %s cannot be applied.", entry_id.decode(), self._stream)
        is_drained = applied.entries < self._entries_per_read and applied.events < EVENTS_PER_SCRIPT
        if applied.events:
            # An entry holds one event or a hundred, so the next read goes by the size of these.
            self._entries_per_read = min(
                EVENTS_PER_SCRIPT * applied.entries // applied.events + 1, EVENTS_PER_SCRIPT
            )
        if is_drained and block_ms:
            self._client.xread({self._stream: applied.cursor}, count=1, block=block_ms)
        return applied.entries
