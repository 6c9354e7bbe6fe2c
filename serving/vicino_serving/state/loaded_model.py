"""Loads a model version with the catalogue, and warms it before any request meets it."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import get_args

import orjson

from vicino_core.catalogue.items import Catalogue
from vicino_core.errors import FieldError, VicinoError
from vicino_core.events.erasures import Erasures
from vicino_core.events.event import RATING, Event
from vicino_core.events.merge import merge
from vicino_core.events.recent import RecentEvents
from vicino_core.events.records import pack_record, view_records
from vicino_core.home import Home
from vicino_core.models.loading import read_model
from vicino_core.models.versions import Versions
from vicino_core.numeric.compile_message import announce_compilation
from vicino_core.redis_store.acknowledged import read_catalogue_state
from vicino_core.redis_store.stream_entries import StreamEntry, decode_update, id_parts, readable
from vicino_core.settings import Settings
from vicino_core.settings.experiment import Experiment
from vicino_engine.items.postings import warm_bitsets
from vicino_engine.methods.registry import RANKERS
from vicino_engine.placements import columns_of_placements
from vicino_engine.requests import (
    NewItemsRequest,
    PersonalRequest,
    RecommendRequest,
    SimilarBy,
    SimilarToRequest,
)
from vicino_engine.scorer import Scorer
from vicino_serving.state.title_search import TitleSearch
from vicino_serving.state.variants import Arms

_HANDED_ON = 256
_ITEMS_WEIGHED_AT_ONCE, _REST_PER_WORK = 10_000, 4

logger = logging.getLogger("vicino.api")


@dataclass
class LoadedModel:
    """What a request is answered from. It is replaced whole, so each request sees one version."""

    scorer: Scorer
    erased: Erasures
    merged: set[str]  # the digests of the users who were merged into others
    position: bytes  # in the catalogue stream
    checked_at: float = field(default_factory=time.monotonic)
    newest: deque[StreamEntry] = field(
        default_factory=lambda: deque(maxlen=_HANDED_ON)
    )  # of the catalogue stream
    arms: Arms | None = None  # the variants of an experiment
    problem: str | None = None  # for `vicino status`
    _indexing: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def scorers(self) -> set[Scorer]:
        """The live version's scorer, and those of the versions that variants name."""
        return {self.scorer, *(self.arms.scorers if self.arms else ())}

    @cached_property
    def titles(self) -> TitleSearch:
        return TitleSearch(self.scorer.item_index)

    def set_recent(self, recent: RecentEvents) -> None:
        """Update trending, and prepare the default method now, so that no request pays for that."""
        for scorer in self.scorers:
            scorer.set_recent(recent)
            scorer.ranker(scorer.method)

    async def reweigh_terms(self) -> None:
        """Weigh a large catalogue's new titles and tags in a thread, since that takes every item."""
        for item_index in (scorer.item_index for scorer in self.scorers):
            if not item_index.awaits_content and item_index.has_stale_content:
                start = time.monotonic()
                item_index.take(await asyncio.to_thread(item_index.reweighing()))
                # A steady flow of changes must not keep a core busy.
                await asyncio.sleep(_REST_PER_WORK * (time.monotonic() - start))

    async def index_columns(self, names: Sequence[str]) -> None:
        """Index these fields of a large catalogue in a thread, so that other requests need not wait."""
        item_index = self.scorer.item_index
        if not item_index.awaits_content and item_index.columns.lacking(names):
            async with self._indexing:
                if lacking := item_index.columns.lacking(names):
                    await asyncio.to_thread(item_index.columns.indexing(lacking))

    def take_over_from(self, older: LoadedModel) -> None:
        """Apply the updates that the older model has and this one missed.

        Redis may be down now, or have been during the load, and a hidden item must stay hidden.
        """
        position = self.position
        self.erased.add(older.erased)
        self.newest.extend(entry for entry in older.newest if id_parts(entry[0]) <= id_parts(position))
        if missed := [entry for entry in older.newest if id_parts(entry[0]) > id_parts(position)]:
            self.catch_up(missed)
        self.position = position

    def catch_up(self, entries: list[StreamEntry]) -> None:
        """Apply new entries of the catalogue stream."""
        updates = readable(entries, decode_update)
        if changes := [change for update in updates for change in update.items]:
            for scorer in self.scorers:
                scorer.item_index.apply(changes)
            self.titles.note(changes)
        for update in updates:
            self.erased.add(update.erased)
            self.merged.update(update.merged)
            self.scorer.item_index.catalogue.placements.apply(update.placements)
        self.newest.extend(entries)
        self.position = entries[-1][0]


def load_model(home: Home, settings: Settings, version: str, columns: Sequence[str] = ()) -> LoadedModel:
    """A version with the current catalogue, and with an experiment's variants, ready for requests.

    `columns` are the fields that requests have been naming.
    """
    model, catalogue_state = (
        read_model(Versions(home).folder(version)),
        read_catalogue_state(home, settings, may_lag=True),
    )
    scorer = Scorer(model, catalogue_state.catalogue, settings)
    with announce_compilation(logging.getLogger("vicino.api").info):
        warm(scorer)
    if lacking := scorer.item_index.columns.lacking([*columns, *columns_of_placements(scorer)]):
        scorer.item_index.columns.indexing(lacking)()
    loaded = LoadedModel(scorer, catalogue_state.erased, catalogue_state.merged, catalogue_state.position)
    if experiment := settings.experiment:
        try:
            loaded.arms = _load_arms(home, settings, experiment, scorer)
        except (VicinoError, OSError) as error:
            # A variant that can no longer be served pauses the experiment, and never the lists.
            loaded.problem = f"The experiment {experiment.name} is paused. {error}"
            logger.error(loaded.problem)
    return loaded


def _load_arms(home: Home, settings: Settings, experiment: Experiment, live: Scorer) -> Arms:
    scorers = {None: live, live.version: live}
    for version in experiment.versions - {live.version}:
        # An item index changes its catalogue, so each needs its own.
        catalogue = Catalogue()
        catalogue.items = dict(live.item_index.catalogue.items)
        scorers[version] = Scorer(read_model(Versions(home).folder(version)), catalogue, settings)
        warm(scorers[version])
    return Arms(experiment, scorers)


def warm(scorer: Scorer) -> None:
    """Give every kind of answer once, so that nothing is compiled or read from disk during a request."""
    item_ids = scorer.item_index.item_ids[:3] or ["none"]
    events = [Event("", None, item_id, RATING, scorer.event_weights.high, 1, 1) for item_id in item_ids]
    records = merge(view_records([pack_record(event) for event in events]))
    for method, (_, part) in RANKERS.items():
        if part in scorer.model.parts:
            scorer.recommend(records, RecommendRequest.model_validate({"method": method}))
    scorer.recommend(records, PersonalRequest(diversity=0.5, explain=True, candidates=item_ids))
    scorer.recommend(records, NewItemsRequest(tag=["any"]))
    scorer.recommend(records, RecommendRequest.model_validate({"boost": {"where": "tags has 0", "by": 2}}))
    warm_bitsets()
    scorer.recommend(records, RecommendRequest(only_seen=True, explain=True))
    for by in get_args(SimilarBy):
        scorer.recommend(records, SimilarToRequest(item_id=item_ids, by=by))
    scorer.rating_models.similar_users(records, None, 1, Erasures())
    with suppress(FieldError):
        scorer.rating_models.predict(records, None, item_ids)
    scorer.item_index.most_awaited, scorer.read_fields = _ITEMS_WEIGHED_AT_ONCE, orjson.Fragment
