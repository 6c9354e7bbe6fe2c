"""Stores writes in the streams. The caller is answered only after Redis has them."""

import asyncio
import sys
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

import redis.asyncio

from vicino_core.eventlog.log import Log
from vicino_core.events.event import Event
from vicino_core.events.records import is_tombstone, view_records
from vicino_core.redis_store.catalogue_stream import add_catalogue_update
from vicino_core.redis_store.connection import drop_connections
from vicino_core.redis_store.cursors import START
from vicino_core.redis_store.keys import Keys
from vicino_core.redis_store.stream_entries import CatalogueUpdate, encode_events, id_parts
from vicino_serving.errors import HttpError
from vicino_serving.state.profile_reader import REDIS_FAULTS

_STORE_SECONDS = 10.0
WAIT_SECONDS = 5.0
UNAVAILABLE = "Redis is unavailable. It is safe to send the request again."
_BACKLOG_IS_FULL = "Too many writes are waiting for the worker. Nothing was stored."

# Each partition that took entries, and the id of the last.
Receipt = dict[int, bytes]


class StreamWriter:
    """Appends events and catalogue updates to their streams, and waits for the worker where asked to."""

    def __init__(self, client: redis.asyncio.Redis, keys: Keys, log: Log, max_backlog: int) -> None:
        self._client, self._keys, self._log, self._max_backlog = client, keys, log, max_backlog
        self.obstacle: str | None = UNAVAILABLE  # why nothing may be stored, until Redis is known to be fit

    async def add_events(self, events: Sequence[Event]) -> Receipt:
        """Store events, or refuse them all if a partition's backlog is full."""
        entries = list(encode_events(events, self._keys))
        async with self._storing():
            pipeline = self._client.pipeline(transaction=False)
            for partition in {partition for partition, _ in entries}:
                pipeline.xlen(self._keys.events(partition))
            if max(await pipeline.execute(), default=0) >= self._max_backlog:
                raise HttpError(503, _BACKLOG_IS_FULL)
            for partition, entry in entries:
                pipeline.xadd(self._keys.events(partition), entry)
            entry_ids = await pipeline.execute()
        return {partition: entry_id for (partition, _), entry_id in zip(entries, entry_ids, strict=True)}

    async def add_catalogue_update(self, update: CatalogueUpdate) -> None:
        # An erasure or a merge is stored already, so its catalogue update is never turned away.
        most_waiting = sys.maxsize if update.erased or update.merged else self._max_backlog
        async with self._storing():
            after = self._log.last_import_arrival()
            if not await add_catalogue_update(self._client, self._keys, update, after, most_waiting):
                raise HttpError(503, _BACKLOG_IS_FULL)

    async def has_no_events(self, owner: str) -> bool:
        """Whether a profile is sure to hold nothing but tombstones, after all the writes so far."""
        if not await self.catch_up([self._keys.partition_of(owner)]):
            return False
        async with self._storing():
            reply: Any = self._client.hvals(self._keys.profile(owner))
            return bool(is_tombstone(view_records(await reply)).all())

    async def catch_up(self, partitions: Iterable[int], seconds: float | None = None) -> bool:
        """Whether the worker has applied, in time, all that these partitions hold now."""
        async with self._storing():
            newest: Any = {p: await self._client.xrevrange(self._keys.events(p), count=1) for p in partitions}
        return await self.wait_until_applied({p: own[0][0] for p, own in newest.items() if own}, seconds)

    @asynccontextmanager
    async def _storing(self) -> AsyncIterator[None]:
        if self.obstacle:
            raise HttpError(503, self.obstacle)
        try:
            async with asyncio.timeout(_STORE_SECONDS):
                yield
        except redis.exceptions.OutOfMemoryError:
            raise HttpError(503, "Redis is at its maxmemory. It is safe to send the request again.") from None
        except REDIS_FAULTS as error:
            if isinstance(error, redis.ReadOnlyError):
                await drop_connections(self._client)
            raise HttpError(503, UNAVAILABLE) from None

    async def wait_until_applied(self, receipt: Receipt, seconds: float | None = None) -> bool:
        """Whether the worker applied all these entries in time."""
        pause = 0.001
        with suppress(*REDIS_FAULTS):
            async with asyncio.timeout(seconds or WAIT_SECONDS):
                for partition, entry_id in receipt.items():
                    while await self._applied_up_to(partition) < id_parts(entry_id):
                        await asyncio.sleep(pause)
                        pause = min(1.3 * pause, 0.05)
                return True
        return False

    async def _applied_up_to(self, partition: int) -> tuple[int, int]:
        reply: Any = self._client.hmget(self._keys.state(partition), ["unsettled", "applied"])
        unsettled, applied = await reply
        return id_parts(unsettled or applied or START)
