"""Stores writes in the streams. The caller is answered only after Redis has them."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

import redis.asyncio

from vicino_core.events import Event
from vicino_core.store.entries import Notice, encode_events, encode_notice, id_parts
from vicino_core.store.keys import Keys
from vicino_core.store.retained import START
from vicino_serving.errors import Refusal
from vicino_serving.reader import REDIS_FAULTS

_STORE_SECONDS = 10.0
WAIT_SECONDS = 5.0
UNAVAILABLE = "Redis is unavailable. It is safe to send the request again."

# Each partition that took entries, and the id of the last.
Receipt = dict[int, bytes]


@asynccontextmanager
async def needing_redis() -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(_STORE_SECONDS):
            yield
    except REDIS_FAULTS:
        raise Refusal(503, UNAVAILABLE) from None


class Writer:
    def __init__(self, client: redis.asyncio.Redis, keys: Keys, max_backlog: int) -> None:
        self._client, self._keys, self._max_backlog = client, keys, max_backlog
        self.obstacle: str | None = UNAVAILABLE  # why nothing may be stored, until Redis is known to be fit

    async def add_events(self, events: Sequence[Event]) -> Receipt:
        entries = list(encode_events(events, self._keys))
        entry_ids = await self._add([(self._keys.events(partition), entry) for partition, entry in entries])
        return {partition: entry_id for (partition, _), entry_id in zip(entries, entry_ids, strict=True)}

    async def add_notice(self, notice: Notice) -> None:
        await self._add([(self._keys.catalogue, encode_notice(notice))])

    async def _add(self, entries: list[tuple[str, dict[Any, Any]]]) -> list[bytes]:
        if self.obstacle:
            raise Refusal(503, self.obstacle)
        async with needing_redis():
            pipeline = self._client.pipeline(transaction=False)
            for stream in {stream for stream, _ in entries}:
                pipeline.xlen(stream)
            if max(await pipeline.execute(), default=0) >= self._max_backlog:
                raise Refusal(503, "Too many writes are waiting for the worker. Nothing was stored.")
            for stream, entry in entries:
                pipeline.xadd(stream, entry)
            return await pipeline.execute()

    async def wait_until_applied(self, receipt: Receipt) -> bool:
        """Whether the worker applied all these entries in time."""
        pause = 0.001
        with suppress(*REDIS_FAULTS):
            async with asyncio.timeout(WAIT_SECONDS):
                for partition, entry_id in receipt.items():
                    while await self._applied_up_to(partition) < id_parts(entry_id):
                        await asyncio.sleep(pause)
                        pause = min(1.3 * pause, 0.05)
                return True
        return False

    async def _applied_up_to(self, partition: int) -> tuple[int, int]:
        cursor: Any = await self._client.hget(self._keys.state(partition), "applied")
        return id_parts(cursor or START)
