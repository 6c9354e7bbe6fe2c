"""One server process's parts, and the schedule of the chores that keep them fresh."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress

from vicino_core.eventlog.log import Log
from vicino_core.events.event import owner_digest
from vicino_core.home import Home
from vicino_core.home.heartbeat import BEAT_SECONDS, Heartbeat
from vicino_core.models.versions import Versions
from vicino_core.redis_store.connection import connect_async
from vicino_core.redis_store.keys import Keys
from vicino_core.settings import Settings
from vicino_core.settings.recipe import EVENT_SETTINGS_SECONDS
from vicino_engine.requests import Visitor
from vicino_ops.experiments.register import known_experiments
from vicino_ops.experiments.result_types import ExperimentResult
from vicino_serving.state.accepted_events import AcceptedEvents
from vicino_serving.state.background import Chore, SharedCall, attempt, run_every
from vicino_serving.state.batches import Batches
from vicino_serving.state.listing import Listing, Visit
from vicino_serving.state.metrics import Metrics
from vicino_serving.state.model_keeper import ModelKeeper
from vicino_serving.state.profile_reader import REDIS_FAULTS, ProfileReader
from vicino_serving.state.redis_probe import RedisProbe
from vicino_serving.state.redis_watch import RedisWatch
from vicino_serving.state.stream_writer import UNAVAILABLE, StreamWriter
from vicino_serving.state.trending_feed import TrendingFeed
from vicino_serving.state.variants import FLUSH_SECONDS, ExposureRecorder

_WATCH_SECONDS = 0.2
_TRENDING_SECONDS = _METRICS_SECONDS = _DAMAGE_SECONDS = 1.0


class ServerState:
    """What every route is given as `server`. It only puts the parts together."""

    def __init__(self, home: Home, settings: Settings) -> None:
        self.home, self.settings, self.keys = home, settings, Keys.of(home, settings)
        self.client = client = connect_async(home, settings)
        self._heartbeat = Heartbeat(home, "api")
        self.accepted_events = AcceptedEvents(home, settings)
        self.models = ModelKeeper(home, settings, before_loading=self.accepted_events.refresh)
        self.reader = ProfileReader(client, self.keys, self.models.current)
        self.writer = StreamWriter(client, self.keys, Log(home), settings.max_backlog)
        self.trending = TrendingFeed(client, self.keys, self.reader, self.models)
        probe = RedisProbe(home, settings, self._heartbeat.name)
        self.redis = RedisWatch(probe, client, self.reader, self.writer, self.models, self.trending)
        self.batches = Batches()
        self.metrics = Metrics(home, settings)
        self.recorder = ExposureRecorder(client, self.keys)
        self.listing = Listing(self.batches, self.metrics, self.recorder)
        self.experiment_results = SharedCall(self._work_out_experiments)

    async def visit(self, visitor: Visitor) -> Visit:
        """The visitor's profile, with a scorer that knows every catalogue change acknowledged so far."""
        user_id, session_id = visitor.user_id, visitor.session_id
        guest = None if session_id is None else owner_digest(None, session_id)
        if user_id is None:
            return Visit(*await self.reader.read(guest), None, None)
        loaded, packed = await self.reader.read(owner := owner_digest(user_id), guest)
        if owner in loaded.merged and packed is not None:
            with suppress(*REDIS_FAULTS):
                loaded, packed = await self.reader.read((await self.reader.chain_of(owner))[-1], guest)
        return Visit(loaded, packed, user_id, owner)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Run the chores. The first few are done once before any request is taken."""
        first: dict[Chore, float] = {
            self.redis.check: _WATCH_SECONDS,
            self.models.load_if_changed: _WATCH_SECONDS,
            self.trending.refresh: _TRENDING_SECONDS,
        }
        others: dict[Chore, float] = {
            self.accepted_events.refresh: EVENT_SETTINGS_SECONDS,
            self.models.check_for_damage: _DAMAGE_SECONDS,
            self.models.reweigh_terms: _WATCH_SECONDS,
            self.metrics.flush: _METRICS_SECONDS,
            self._flush_exposures: FLUSH_SECONDS,
        }
        held = ExitStack()
        for version in self.settings.experiment.versions if self.settings.experiment else ():
            held.enter_context(Versions(self.home).pinning(version))
        held.enter_context(self._heartbeat)
        tasks = [asyncio.create_task(run_every(BEAT_SECONDS, self._beat))]
        for chore in first:
            await attempt(chore)
        tasks += [
            asyncio.create_task(run_every(seconds, chore)) for chore, seconds in (first | others).items()
        ]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await self.metrics.flush()
            await self._flush_exposures()
            await self.redis.probe.close()
            held.close()
            await self.client.aclose()

    async def _beat(self) -> None:
        """The heartbeat comes from the event loop, so that it stops when requests do."""
        obstacle = None if self.writer.obstacle == UNAVAILABLE else self.writer.obstacle
        self._heartbeat.beat(filter(None, (obstacle, *self.models.problems())))

    async def _flush_exposures(self) -> None:
        if self.models.loaded:
            await self.recorder.flush(self.models.loaded.erased)

    def _work_out_experiments(self) -> list[ExperimentResult]:
        if not known_experiments(self.home, self.settings):
            return []
        # DuckDB and SciPy's statistics take memory that a server without experiments need not spend.
        from vicino_ops.experiments.analysis import experiment_results

        return experiment_results(self.home, self.settings)
