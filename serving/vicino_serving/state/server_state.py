"""One server process's state, and the background tasks that keep it fresh."""

import asyncio
import gc
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from vicino_core.errors import VicinoError
from vicino_core.eventlog.log import Log
from vicino_core.events.recent import NOTHING_RECENT
from vicino_core.home import Home
from vicino_core.home.heartbeat import BEAT_SECONDS, Heartbeat
from vicino_core.models.loading import is_whole
from vicino_core.models.versions import Versions
from vicino_core.redis_store.connection import connect_async, drop_connections
from vicino_core.redis_store.keys import Keys
from vicino_core.redis_store.recent_window import read_recent
from vicino_core.redis_store.stream_entries import UPDATE_KEPT_SECONDS
from vicino_core.settings import Settings
from vicino_core.settings.recipe import EVENT_SETTINGS_SECONDS, event_settings
from vicino_serving.errors import HttpError
from vicino_serving.state.batches import Batches
from vicino_serving.state.experiment_reports import ExperimentReports
from vicino_serving.state.loaded_model import LoadedModel, load_model
from vicino_serving.state.metrics import Metrics
from vicino_serving.state.profile_reader import REDIS_FAULTS, ProfileReader
from vicino_serving.state.redis_watch import RedisWatch
from vicino_serving.state.stream_writer import UNAVAILABLE, StreamWriter
from vicino_serving.state.variants import FLUSH_SECONDS, ExposureRecorder

_WATCH_SECONDS = 0.2
_TRENDING_SECONDS = 1.0
_METRICS_SECONDS = 1.0
_DAMAGE_SECONDS = 1.0
_RELOAD_RETRY_SECONDS = 10.0

logger = logging.getLogger("vicino.api")


class ServerState:
    def __init__(self, home: Home, settings: Settings) -> None:
        self.home, self.settings, self.keys = home, settings, Keys.of(home, settings)
        self.client = connect_async(home, settings)
        self.reader = ProfileReader(self.client, self.keys, self.current)
        self.writer = StreamWriter(self.client, self.keys, Log(home), settings.max_backlog)
        self.event_settings = event_settings(home, settings)  # which ratings and types are taken
        self.batches = Batches()
        self.metrics = Metrics(home, settings)
        self.recorder, self.experiment_reports = (
            ExposureRecorder(self.client, self.keys),
            ExperimentReports(home, settings),
        )
        self.loaded: LoadedModel | None = None
        self.has_profiles = False  # whether Redis has been level with the log since this process started
        self.is_restoring = False  # whether Redis is new or wiped, and the worker is still filling it
        self.applied_writes = 0  # those whose caller was told that the next read reflects them
        self._writes_in_trending = 0
        self._heartbeat = Heartbeat(home, "api")
        self._redis_watch = RedisWatch(home, settings, self._heartbeat.name)
        self._epoch = ""
        self._item_files: tuple[list[str], list[Path]] = [], []
        self._load_fault: str | None = None
        self._loaded_from: object = None
        self._damaged: LoadedModel | None = None
        self._retry_at = 0.0
        self._recent, self._recent_revisions = NOTHING_RECENT, list[Any]()
        self._trending_lock = asyncio.Lock()

    def current(self) -> LoadedModel:
        if self.loaded is None:
            raise HttpError(503, "No model is loaded yet. `vicino build` makes one.")
        return self.loaded

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        turns = [(self._watch_redis, _WATCH_SECONDS), (self._watch_home, _WATCH_SECONDS)]
        turns.append((self.refresh_trending, _TRENDING_SECONDS))
        turns.append((self.metrics.flush, _METRICS_SECONDS))
        pins = ExitStack()
        if self.settings.experiment:
            turns.append((self._flush_exposures, FLUSH_SECONDS))
            for version in self.settings.experiment.versions:
                pins.enter_context(Versions(self.home).pinning(version))
        pins.enter_context(self._heartbeat)
        tasks = [asyncio.create_task(_repeat(self._beat, BEAT_SECONDS))]
        for turn, _ in turns:
            await _take_turn(turn)
        turns.append((self._refresh_event_settings, EVENT_SETTINGS_SECONDS))
        turns += [(self._watch_for_damage, _DAMAGE_SECONDS), (self._reweigh_terms, _WATCH_SECONDS)]
        tasks += [asyncio.create_task(_repeat(turn, seconds)) for turn, seconds in turns]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await self.metrics.flush()
            await self._flush_exposures()
            await self._redis_watch.close()
            pins.close()
            await self.client.aclose()

    async def _refresh_event_settings(self) -> None:
        self.event_settings = await asyncio.to_thread(event_settings, self.home, self.settings)

    async def _flush_exposures(self) -> None:
        if self.loaded:
            await self.recorder.flush(self.loaded.erased)

    async def _reweigh_terms(self) -> None:
        if self.loaded:
            await self.loaded.reweigh_terms()

    async def settle_trending(self) -> None:
        if self._writes_in_trending < self.applied_writes and self.reader.is_up:
            await self.refresh_trending()

    async def refresh_trending(self) -> None:
        """Read the recent events again, if they have changed."""
        if not self.reader.is_up:
            return
        with suppress(*REDIS_FAULTS):
            async with self._trending_lock, asyncio.timeout(10):
                writes_before = self.applied_writes
                pipeline = self.client.pipeline(transaction=False)
                for partition in self.keys.partitions:
                    pipeline.hget(self.keys.state(partition), "revision")
                revisions = [self._epoch, *await pipeline.execute()]
                if revisions != self._recent_revisions:
                    self._recent, self._recent_revisions = (
                        await read_recent(self.client, self.keys),
                        revisions,
                    )
                    if self.loaded:
                        self._show_recent(self.loaded)
                self._writes_in_trending = writes_before

    def _show_recent(self, loaded: LoadedModel) -> None:
        for scorer in loaded.scorers:
            scorer.set_recent(self._recent)
            scorer.ranker(scorer.method)

    async def _watch_redis(self) -> None:
        was_up = self.reader.is_up
        try:
            status = await self._redis_watch.look(anew=not was_up)
        except (*REDIS_FAULTS, VicinoError) as error:
            obstacle = str(error) if isinstance(error, VicinoError) else UNAVAILABLE
            if self.reader.is_up or obstacle != self.writer.obstacle:
                logger.error("Redis cannot be used, so writes fail and lists are not personal: %s", error)
            self.writer.obstacle, self.reader.is_up = obstacle, False
            await drop_connections(self.client)
            return
        self.writer.obstacle, self.is_restoring = None, status.is_restoring
        # A connection that broke during the look may have been to the server that was looked at.
        if status.is_behind or (was_up and not self.reader.is_up):
            self.reader.is_up = False
            return
        # After a loss the catalogue is read anew, but only once all that an archiver held is in the log.
        if not self.is_restoring or not self._epoch:
            if self.loaded and status.epoch != self._epoch:
                self.loaded.newest.clear()
            self._epoch = status.epoch
        if self.loaded is None:
            self.reader.is_up = True
        elif time.monotonic() - self.loaded.checked_at < UPDATE_KEPT_SECONDS / 2:
            self.reader.is_up = (await self.reader.read(None, probe=True))[1] is not None
        else:
            # Notices may have been trimmed meanwhile, so only the log has them all.
            self._loaded_from = None
        if not self.has_profiles and status.has_had_profiles:
            await self.refresh_trending()
            self.has_profiles = True

    async def _beat(self) -> None:
        """From the event loop, so that it stops when requests do."""
        obstacle = None if self.writer.obstacle == UNAVAILABLE else self.writer.obstacle
        problems = obstacle, self._load_fault, self.loaded.problem if self.loaded else None
        self._heartbeat.beat(filter(None, problems))

    def _look_at_home(self) -> tuple[str, int, list[Path]] | None:
        """The live version, when versions were last rewritten, and the imports' catalogue files."""
        versions, log = Versions(self.home), Log(self.home)
        if (import_ids := log.import_ids()) != self._item_files[0]:
            self._item_files = import_ids, log.import_files("items")
        pointer = versions.pointer()
        return (pointer.version, versions.rewritten_at(), self._item_files[1]) if pointer else None

    async def _watch_home(self) -> None:
        """Load beside the old version when the model, the imports or Redis itself have changed."""
        found = await asyncio.to_thread(self._look_at_home)
        if found is None:
            return
        versions, live_version, wanted = Versions(self.home), found[0], (found, self._epoch)
        if wanted == self._loaded_from and not 0 < self._retry_at < time.monotonic():
            return
        self._loaded_from, self._retry_at, self._load_fault = wanted, 0, None
        await self._refresh_event_settings()
        is_served = self.loaded and self.loaded is not self._damaged
        for version in [live_version, *([] if is_served else versions.nearest_to(live_version))]:
            try:
                loaded = await asyncio.to_thread(load_model, self.home, self.settings, version)
            except Exception as error:
                self._retry_at = time.monotonic() + _RELOAD_RETRY_SECONDS
                self._load_fault = f"Model {version} did not load: {error}"
                logger.error(self._load_fault, exc_info=not isinstance(error, ValueError))
            else:
                self._switch_to(loaded)
                return

    async def _watch_for_damage(self) -> None:
        """The arrays are mapped, so damage to the served version's files reaches its answers."""
        if (loaded := self.loaded) and loaded is not self._damaged:
            folder = Versions(self.home).folder(loaded.scorer.version)
            if not await asyncio.to_thread(is_whole, folder) and folder.exists():
                self._damaged, self._loaded_from = loaded, None

    def _switch_to(self, loaded: LoadedModel) -> None:
        if self.loaded is None or self.loaded.scorer.version != loaded.scorer.version:
            logger.info("Serving model %s.", loaded.scorer.version)
        if self.loaded:
            loaded.take_over_from(self.loaded)
        self._show_recent(loaded)
        is_first, self.loaded, self._damaged = self.loaded is None, loaded, None
        # A full collection walks every long-lived object, and would stall requests for tens of
        # milliseconds. One now frees the old version; freezing keeps later ones short.
        if not is_first:
            gc.unfreeze()
            gc.collect()
        gc.freeze()


async def _take_turn(turn: Callable[[], Awaitable[None]]) -> None:
    try:
        await turn()
    except Exception:
        logger.exception("A background task failed, and will be tried again.")
        await asyncio.sleep(1)


async def _repeat(turn: Callable[[], Awaitable[None]], seconds: float) -> None:
    while True:
        await asyncio.sleep(seconds)
        await _take_turn(turn)
