"""Finds out, in a thread, whether a server process may use its Redis."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any, NamedTuple

import redis

from vicino_core.eventlog.log import Log
from vicino_core.home import Home
from vicino_core.redis_store.attachment import Attachment
from vicino_core.redis_store.checkpoint import Checkpoint, SyncState
from vicino_core.redis_store.connection import connect
from vicino_core.redis_store.keys import Keys
from vicino_core.redis_store.merged_imports import LIVE, MergedImports
from vicino_core.settings import Settings

_REDIS_SECONDS = 2.5


class RedisStatus(NamedTuple):
    """What a look at Redis found."""

    epoch: str
    is_behind: bool  # it may hold what has been deleted since, so nobody may read it
    is_restoring: bool  # the worker is still filling it from the log
    has_had_profiles: bool  # it has been level with the log since this process started


class RedisProbe:
    """Keeps this process attached to its Redis, and looks at how that stands against the log."""

    def __init__(self, home: Home, settings: Settings, name: str) -> None:
        self._home, self._settings, self._name, self._keys = home, settings, name, Keys.of(home, settings)
        self._thread, self._held = ThreadPoolExecutor(1, "redis-watch"), ExitStack()
        self._connected: tuple[redis.Redis, Attachment] | None = None
        self._has_had_profiles = False

    async def look(self, *, anew: bool) -> RedisStatus:
        """Redis's status. Raises unless writes may go to it. After an outage, have it checked `anew`."""
        return await asyncio.get_running_loop().run_in_executor(self._thread, self._look, anew)

    async def close(self) -> None:
        await asyncio.get_running_loop().run_in_executor(self._thread, self._held.close)
        self._thread.shutdown()

    def _look(self, anew: bool) -> RedisStatus:
        home, keys = self._home, self._keys
        if self._connected is None:
            client = self._held.enter_context(connect(home, self._settings, _REDIS_SECONDS))
            attachment = self._held.enter_context(Attachment(client, home, self._settings, self._name))
            self._connected = client, attachment
        client, attachment = self._connected
        attachment.renew(anew=anew)
        standing = Checkpoint.read(home).sync_state_of(client, keys)
        marks: Any
        if self._has_had_profiles:
            marks = {LIVE.encode(): mark for mark in [client.hget(keys.merged, LIVE)] if mark}
        else:
            marks = client.hgetall(keys.merged)
        merged, is_behind = (
            MergedImports.of(client.hget(keys.meta, "epoch"), marks),
            standing is SyncState.BEHIND,
        )
        self._has_had_profiles = self._has_had_profiles or (not is_behind and merged.is_level_with(Log(home)))
        return RedisStatus(merged.epoch, is_behind, not merged.has(LIVE), self._has_had_profiles)
