"""Decides, a few times a second, whether a server reads from its Redis and writes to it."""

import logging
import time
from dataclasses import dataclass

import redis.asyncio

from vicino_core.errors import VicinoError
from vicino_core.redis_store.connection import drop_connections
from vicino_core.redis_store.stream_entries import UPDATE_KEPT_SECONDS
from vicino_serving.state.model_keeper import ModelKeeper
from vicino_serving.state.profile_reader import REDIS_FAULTS, ProfileReader
from vicino_serving.state.redis_probe import RedisProbe
from vicino_serving.state.stream_writer import UNAVAILABLE, StreamWriter
from vicino_serving.state.trending_feed import TrendingFeed

logger = logging.getLogger("vicino.api")


@dataclass
class RedisWatch:
    """Opens and closes the reader and the writer by what the probe finds."""

    probe: RedisProbe
    client: redis.asyncio.Redis
    reader: ProfileReader
    writer: StreamWriter
    models: ModelKeeper
    trending: TrendingFeed
    has_profiles: bool = False  # whether Redis has been level with the log since this process started
    is_restoring: bool = False  # whether Redis is new or wiped, and the worker is still filling it

    async def check(self) -> None:
        reader, models, was_up = self.reader, self.models, self.reader.is_up
        try:
            status = await self.probe.look(anew=not was_up)
        except (*REDIS_FAULTS, VicinoError) as error:
            await self._shut_out(error)
            return
        self.writer.obstacle, self.is_restoring = None, status.is_restoring
        # A connection that broke during the look may have been to the server that was looked at.
        if status.is_behind or (was_up and not reader.is_up):
            reader.is_up = False
            return
        # After a loss the catalogue is read anew, but only once all that an archiver held is in the log.
        if not self.is_restoring or not models.epoch:
            models.note_epoch(status.epoch)
        if models.loaded is None:
            reader.is_up = True
        elif time.monotonic() - models.loaded.checked_at < UPDATE_KEPT_SECONDS / 2:
            reader.is_up = (await reader.read(None, probe=True))[1] is not None
        else:
            # Catalogue updates may have been trimmed meanwhile, so only the log has them all.
            models.reload_soon()
        if not self.has_profiles and status.has_had_profiles:
            await self.trending.refresh()
            self.has_profiles = True

    async def _shut_out(self, error: BaseException) -> None:
        obstacle = str(error) if isinstance(error, VicinoError) else UNAVAILABLE
        if self.reader.is_up or obstacle != self.writer.obstacle:
            logger.error("Redis cannot be used, so writes fail and lists are not personal: %s", error)
        self.writer.obstacle, self.reader.is_up = obstacle, False
        await drop_connections(self.client)
