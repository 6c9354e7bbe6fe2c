"""Stores writes in the streams. The caller is answered only after Redis has them."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

import redis.asyncio

from vicino_core.events import Event
from vicino_core.store.entries import Notice, encode_events, encode_notice, id_parts
from vicino_core.store.keys import WORKER_GROUP, Keys
from vicino_serving.errors import Refusal
from vicino_serving.reader import REDIS_FAULTS

_STORE_SECONDS = 10.0
WAIT_SECONDS = 5.0

# Each stream that took an entry, and the entry's id.
Receipt = dict[str, bytes]


@asynccontextmanager
async def needing_redis() -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(_STORE_SECONDS):
            yield
    except REDIS_FAULTS:
        raise Refusal(503, "Redis is unavailable. It is safe to send the request again.") from None


class Writer:
    def __init__(self, client: redis.asyncio.Redis, keys: Keys, max_backlog: int) -> None:
        self._client, self._keys, self._max_backlog = client, keys, max_backlog

    async def add_events(self, events: Sequence[Event]) -> Receipt:
        by_stream = defaultdict(list)
        for event in events:
            by_stream[self._keys.events(self._keys.partition_of(event.owner))].append(event)
        return await self._add({stream: encode_events(own) for stream, own in by_stream.items()})

    async def add_notice(self, notice: Notice) -> None:
        await self._add({self._keys.catalogue: encode_notice(notice)})

    async def _add(self, entries: dict[str, dict[Any, Any]]) -> Receipt:
        async with needing_redis():
            pipeline = self._client.pipeline(transaction=False)
            for stream in entries:
                pipeline.xlen(stream)
            if max(await pipeline.execute(), default=0) >= self._max_backlog:
                raise Refusal(503, "Too many writes are waiting for the worker. Nothing was stored.")
            for stream, entry in entries.items():
                pipeline.xadd(stream, entry)
            return dict(zip(entries, await pipeline.execute(), strict=True))

    async def wait_until_applied(self, receipt: Receipt) -> bool:
        """Whether the worker applied all these entries in time."""
        pause = 0.001
        with suppress(*REDIS_FAULTS):
            async with asyncio.timeout(WAIT_SECONDS):
                for stream, entry_id in receipt.items():
                    while not await self._is_applied(stream, entry_id):
                        await asyncio.sleep(pause)
                        pause = min(1.3 * pause, 0.05)
                return True
        return False

    async def _is_applied(self, stream: str, entry_id: bytes) -> bool:
        pipeline = self._client.pipeline(transaction=False)
        pipeline.xinfo_groups(stream)
        pipeline.xpending_range(stream, WORKER_GROUP, entry_id, entry_id, 1)
        groups, pending = await pipeline.execute(raise_on_error=False)
        if isinstance(pending, Exception) or isinstance(groups, Exception):
            return False  # no worker has made its group yet
        handed_out = [id_parts(g["last-delivered-id"]) for g in groups if g["name"] == WORKER_GROUP.encode()]
        return not pending and max(handed_out, default=(0, 0)) >= id_parts(entry_id)
