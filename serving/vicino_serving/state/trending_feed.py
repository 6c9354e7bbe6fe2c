"""Keeps a server's trending level with the recent events in Redis."""

import asyncio
from contextlib import suppress
from typing import Any

import redis.asyncio

from vicino_core.redis_store.keys import Keys
from vicino_core.redis_store.recent_window import read_recent
from vicino_serving.state.model_keeper import ModelKeeper
from vicino_serving.state.profile_reader import REDIS_FAULTS, ProfileReader


class TrendingFeed:
    """Reads the window of recent events when it has changed, and hands it to the model."""

    def __init__(
        self, client: redis.asyncio.Redis, keys: Keys, reader: ProfileReader, models: ModelKeeper
    ) -> None:
        self._client, self._keys, self._reader, self._models = client, keys, reader, models
        self._revisions: list[Any] = []
        self._writes_promised = self._writes_read = 0
        self._reading = asyncio.Lock()

    def note_applied_write(self) -> None:
        """Note that a caller was told that the next read reflects its write."""
        self._writes_promised += 1

    async def settle(self) -> None:
        """Refresh now if trending may lack a write that was noted."""
        if self._writes_read < self._writes_promised:
            await self.refresh()

    async def refresh(self) -> None:
        if not self._reader.is_up:
            return
        with suppress(*REDIS_FAULTS):
            async with self._reading, asyncio.timeout(10):
                promised = self._writes_promised
                pipeline = self._client.pipeline(transaction=False)
                for partition in self._keys.partitions:
                    pipeline.hmget(self._keys.state(partition), ["revision", "impressions"])
                states = await pipeline.execute()
                self._reader.has_impressions |= any(has_impressions for _, has_impressions in states)
                revisions = [self._models.epoch, *(revision for revision, _ in states)]
                if revisions != self._revisions:
                    self._models.set_recent(await read_recent(self._client, self._keys))
                    self._revisions = revisions
                self._writes_read = promised
