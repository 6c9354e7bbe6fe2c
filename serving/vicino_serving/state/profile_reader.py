"""A request's one Redis round trip, shared by all the requests that wait at the same moment."""

import asyncio
import logging
import time
from collections.abc import Callable
from itertools import islice
from typing import Any

import redis.asyncio

from vicino_core.events.merge import merge
from vicino_core.events.records import is_tombstone, view_records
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
        self._client = client
        self.has_impressions = False  # until a site sends one, no request pays for reading them
        self._waiting: list[tuple[str | None, str | None, asyncio.Future[ProfileRead]]] = []
        self._task: asyncio.Task[None] | None = None
        self.is_up = False  # set by whoever has checked Redis

    def read(
        self, owner: str | None, guest: str | None = None, *, probe: bool = False
    ) -> asyncio.Future[ProfileRead]:
        """The owner's profile, and a scorer that knows every catalogue change acknowledged so far.

        A user's has the events of their `guest` session too. While Redis is down, only a `probe` asks it.
        """
        loaded, reading = self._current(), asyncio.get_running_loop().create_future()
        if self.is_up or probe:
            self._waiting.append((owner, guest, reading))
            if self._task is None:
                self._task = asyncio.create_task(self._serve_waiting())
        else:
            reading.set_result((loaded, None))
        return reading

    async def _serve_waiting(self) -> None:
        while self._waiting:
            waiting, self._waiting, loaded = self._waiting, [], self._current()
            owners, profiles = [(owner, guest) for owner, guest, _ in waiting if owner], None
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
            for owner, _, reading in waiting:
                records = None if profiles is None else next(profiles) if owner else []
                if not reading.done():
                    reading.set_result((loaded, records))
        self._task = None

    async def _round_trip(
        self, loaded: LoadedModel, owners: list[tuple[str, str | None]]
    ) -> list[list[bytes]]:
        keys, with_impressions, count = self._keys, self.has_impressions, _FIRST_UPDATES
        commands: list[tuple[Any, ...]] = [("HVALS", keys.profile(owner)) for owner, _ in owners]
        for owner, guest in owners:
            if with_impressions:
                commands.append(("GET", keys.shown(owner)))
            if guest:
                commands += (
                    ("HVALS", keys.profile(guest)),
                    ("HGET", keys.links(guest), "to"),
                    ("GET", keys.shown(guest)),
                )
        *profiles, updates = await self._connection.round_trip([*commands, self._news(loaded, count)])
        while updates:
            loaded.catch_up(updates)
            if len(updates) < count:
                break
            count = next_page_size(updates, count)
            [updates] = await self._connection.round_trip([self._news(loaded, count)])
        loaded.checked_at = time.monotonic()
        more = iter(profiles[len(owners) :])
        for number, (owner, guest) in enumerate(owners if len(profiles) > len(owners) else ()):
            shown = [next(more) if with_impressions else None]
            if guest:
                events, parent, shown_to_guest = islice(more, 3)
                if parent in (None, owner.encode()):
                    profiles[number], shown = _with_guest(profiles[number], events), [*shown, shown_to_guest]
            profiles[number] += filter(None, shown)
        return profiles[: len(owners)]

    async def chain_of(self, owner: str) -> list[str]:
        """An owner, the user who has their events, and so on. Each step takes a round trip."""
        chain = [owner]
        async with asyncio.timeout(ROUND_TRIP_SECONDS):
            while True:
                reply: Any = self._client.hget(self._keys.links(chain[-1]), "to")
                if (parent := await reply) is None or parent.decode() in chain:
                    return chain
                chain.append(parent.decode())

    def _news(self, loaded: LoadedModel, count: int) -> tuple[Any, ...]:
        return "XRANGE", self._keys.catalogue, b"(" + loaded.position, "+", "COUNT", count


def _with_guest(profile: list[bytes], guests: list[bytes]) -> list[bytes]:
    """A user's profile with a guest's events, which a login may not have given to it yet."""
    if not guests:
        return profile
    own = view_records(guests)
    return [merge(view_records(profile), own[~is_tombstone(own)]).tobytes()]
