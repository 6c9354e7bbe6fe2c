"""A request's one Redis round trip, shared by all the requests that wait at the same moment."""

import asyncio
import logging
import time
from collections.abc import Callable
from typing import Any

import redis.asyncio

from vicino_core.redis_store.connection import REDIS_ERRORS, PinnedConnection
from vicino_core.redis_store.keys import Keys
from vicino_core.redis_store.retained import next_page_size
from vicino_serving.state.loaded_model import LoadedModel

ROUND_TRIP_SECONDS = 2.0
_FIRST_UPDATES = 8
REDIS_FAULTS = (*REDIS_ERRORS, OSError, TimeoutError)

logger = logging.getLogger("vicino.api")

# The profile's records are None where Redis did not answer.
ProfileRead = tuple[LoadedModel, list[bytes] | None]


class ProfileReader:
    """Reads profiles and catalogue updates from Redis, for all the waiting requests at once."""

    def __init__(self, client: redis.asyncio.Redis, keys: Keys, current: Callable[[], LoadedModel]) -> None:
        self._connection, self._keys, self._current = PinnedConnection(client), keys, current
        self._waiting: list[tuple[str | None, asyncio.Future[ProfileRead]]] = []
        self._task: asyncio.Task[None] | None = None
        self.is_up = False  # set by whoever has checked Redis

    def read(self, owner: str | None, *, probe: bool = False) -> asyncio.Future[ProfileRead]:
        """The owner's profile, and a scorer that knows every catalogue change acknowledged so far.

        While Redis is down, only a `probe` asks it.
        """
        loaded, reading = self._current(), asyncio.get_running_loop().create_future()
        if self.is_up or probe:
            self._waiting.append((owner, reading))
            if self._task is None:
                self._task = asyncio.create_task(self._serve_waiting())
        else:
            reading.set_result((loaded, None))
        return reading

    async def _serve_waiting(self) -> None:
        while self._waiting:
            waiting, self._waiting, loaded = self._waiting, [], self._current()
            owners, profiles = [owner for owner, _ in waiting if owner], None
            try:
                async with asyncio.timeout(ROUND_TRIP_SECONDS):
                    profiles = iter(await self._round_trip(loaded, owners))
            except Exception as error:
                if self.is_up:
                    expected = isinstance(error, REDIS_FAULTS)
                    logger.error(
                        "Redis does not answer, so lists are not personal: %r", error, exc_info=not expected
                    )
                # A new connection may lead to another server, which no request may read unchecked.
                self.is_up, waiting, self._waiting = False, waiting + self._waiting, []
            for owner, reading in waiting:
                records = None if profiles is None else next(profiles) if owner else []
                if not reading.done():
                    reading.set_result((loaded, records))
        self._task = None

    async def _round_trip(self, loaded: LoadedModel, owners: list[str]) -> list[list[bytes]]:
        commands = [("HVALS", self._keys.profile(owner)) for owner in owners]
        count = _FIRST_UPDATES
        *profiles, updates = await self._connection.round_trip([*commands, self._news(loaded, count)])
        while updates:
            loaded.catch_up(updates)
            if len(updates) < count:
                break
            count = next_page_size(updates, count)
            [updates] = await self._connection.round_trip([self._news(loaded, count)])
        loaded.checked_at = time.monotonic()
        return profiles

    def _news(self, loaded: LoadedModel, count: int) -> tuple[Any, ...]:
        return "XRANGE", self._keys.catalogue, b"(" + loaded.position, "+", "COUNT", count
