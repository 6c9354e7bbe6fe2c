"""Vicino in one process, with no Redis: for notebooks, tests and evaluation."""

import os
import pickle
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pyarrow as pa

from vicino.library.arguments import checked_id, id_column, split_options, timestamp_column
from vicino.library.result_list import Results
from vicino.library.saving import save_home
from vicino.library.thread_safety import new_lock, synchronized
from vicino_batch.importing import ImportOptions, read_tables
from vicino_batch.training.parts import model_of
from vicino_batch.training.run import Training
from vicino_core.arrow_rows import rows_in
from vicino_core.catalogue.items import Catalogue
from vicino_core.errors import VicinoError
from vicino_core.events.event import Event
from vicino_core.events.snapshot import Snapshot
from vicino_core.events.validation import EventInput, accept_events, entry_times
from vicino_core.home import Home
from vicino_core.home.sortable_names import sortable_name
from vicino_core.inputs import checked, checked_list
from vicino_core.models.loading import read_model
from vicino_core.models.versions import Versions
from vicino_core.redis_store.acknowledged import read_catalogue_state, read_events
from vicino_core.settings import Settings, load_settings
from vicino_engine.in_process import InProcessRecommender
from vicino_engine.memory_profiles import MemoryProfiles, memory_for
from vicino_engine.requests import ListRequest, PersonalRequest, RecommendRequest, SimilarToRequest
from vicino_engine.results import Recommendation, SimilarUser
from vicino_engine.scorer import Scorer

AnyId = str | int


class Recommender:
    """The answers of the HTTP API. Make one with `fit` or `load`.

    Any number of threads may share it, and it can be pickled for another process.
    """

    def __init__(self, local: InProcessRecommender, options: ImportOptions | None = None) -> None:
        self._local, self._options = local, options or ImportOptions()
        self._observed: list[Event] = []
        self._lock = new_lock()

    def __getstate__(self) -> bytes:
        # Only protocol 5 leaves arrays read-only, as compiled code takes them.
        with self._lock:
            return pickle.dumps((self._local, self._options, self._observed), 5)

    def __setstate__(self, state: bytes) -> None:
        self._local, self._options, self._observed = pickle.loads(state)
        self._lock = new_lock()

    @classmethod
    def fit(cls, events: Any, items: Any = None, **options: Any) -> Self:
        """Learn from a path, or from a pandas, Polars or Arrow table.

        `options` are settings, such as `method="walk"` or `knn={"k": 20}`, and the options of
        `vicino import`, such as `user_column="customer"`. The ranker is trained now, unless only a
        `predictor` is named. Every other part of the model is trained when it is first needed.
        """
        settings, reading = split_options(options)
        event_table, item_table = read_tables(events, items, reading, settings)
        snapshot, catalogue = Snapshot.of(event_table), Catalogue(item_table)
        model = model_of(Training(snapshot, settings, catalogue), sortable_name())
        scorer = Scorer(model, catalogue, settings)
        if "method" in options or "predictor" not in options:
            scorer.ranker(scorer.method)
        if "predictor" in options:
            scorer.rating_models.require_predictor()
        return cls(InProcessRecommender(scorer, MemoryProfiles(snapshot)), reading)

    @classmethod
    def load(cls, home: str | os.PathLike[str]) -> Self:
        """The live model of a home, with all its events up to now."""
        opened = Home.open(home)
        return cls(open_local(opened, load_settings(opened.path)))

    @synchronized
    def save(self, home: str | os.PathLike[str]) -> None:
        """Write the events and the model as a new home, which `vicino up --home` serves."""
        save_home(home, self._local, self._observed)

    @property
    def settings(self) -> Settings:
        return self._local.scorer.settings

    @synchronized
    def observe(self, events: Any) -> None:
        """Take new events, as a table, a dict or a list of dicts. Undated ones happened now, in their order.

        The next answer reflects them. If one is invalid, none is taken.
        """
        if isinstance(events, Mapping | list | tuple):
            inputs = checked_list(EventInput, [events] if isinstance(events, Mapping) else events)
            accepted = accept_events(inputs, self.settings)
        else:
            table, _ = read_tables(events, None, self._options, self.settings)
            read = rows_in(table, Event)
            accepted = [
                event._replace(timestamp=event.timestamp or moment)
                for event, moment in zip(read, entry_times(len(read)), strict=True)
            ]
        self._local.memory.observe(accepted)
        self._observed += accepted

    @synchronized
    def recommend(
        self, user_id: AnyId | None = None, n: int | None = None, **request: Any
    ) -> Results[Recommendation]:
        """The best items for a user, for a `history` of item ids or events, or for both.

        `request` takes the parameters of `POST /v1/recommendations`, such as `exclude`, `tag`, `method`,
        `candidates` and `explain`. By default a list has 10 items, or all the `candidates`.
        """
        asked = checked(PersonalRequest, {"user_id": user_id, **request} | ({} if n is None else {"n": n}))
        entries = self._local.fresh_scorer().recommend_for(self._local.memory.profile(asked.user_id), asked)
        return Results(Recommendation(**entry) for entry in entries)

    @synchronized
    def recommend_many(
        self, user_ids: Iterable[AnyId] | None = None, n: int = 10, **request: Any
    ) -> pa.Table:
        """Lists for many users, by default all, on every core: one row per user and place."""
        names = (
            self._local.memory.user_ids() if user_ids is None else id_column("user_ids", user_ids).to_list()
        )
        return self._local.rank_table(names, checked(RecommendRequest, {"n": n, **request}))

    @synchronized
    def similar_items(
        self, item_id: AnyId | Sequence[AnyId], n: int = 10, **request: Any
    ) -> Results[Recommendation]:
        """The items most like one item, or like a list of them.

        `request` takes `by`, `offset`, `exclude`, `tag` and `not_tag`.
        """
        several = isinstance(item_id, Iterable) and not isinstance(item_id, str)
        item_ids = item_id if several else checked_id("item_id", item_id)
        asked = checked(SimilarToRequest, {"item_id": item_ids, "n": n, **request})
        return Results(Recommendation(**entry) for entry in self._local.fresh_scorer().similar_items(asked))

    @synchronized
    def new_items(self, n: int = 10, **request: Any) -> Results[Recommendation]:
        """The items that appeared last, in events or in the catalogue."""
        entries = self._local.fresh_scorer().new_items(checked(ListRequest, {"n": n, **request}))
        return Results(Recommendation(**entry) for entry in entries)

    @synchronized
    def similar_users(self, user_id: AnyId, n: int = 10) -> Results[SimilarUser]:
        """The users most like one user."""
        name, memory = checked_id("user_id", user_id), self._local.memory
        length = checked(ListRequest, {"n": n}).n
        return Results(
            self._local.scorer.rating_models.similar_users(memory.profile(name), name, length, memory.erased)
        )

    def predict(self, user_id: AnyId, item_ids: Sequence[AnyId] | AnyId) -> list[float]:
        """One rating per item."""
        return [prediction.rating for prediction in self.predictions(user_id, item_ids)]

    @synchronized
    def predictions(self, user_id: AnyId, item_ids: Sequence[AnyId] | AnyId) -> Results[Any]:
        """Like `predict`, with each rating's `source`, which shows a fallback."""
        name = checked_id("user_id", user_id)
        items = id_column("item_ids", [item_ids] if isinstance(item_ids, str | int) else item_ids)
        return Results(
            self._local.scorer.rating_models.predict(self._local.memory.profile(name), name, items.to_list())
        )

    @synchronized
    def predict_pairs(
        self, user_ids: Iterable[AnyId], item_ids: Iterable[AnyId], timestamps: Iterable[Any] | None = None
    ) -> np.ndarray:
        """One rating per pair, on every core."""
        users, items = id_column("user_ids", user_ids), id_column("item_ids", item_ids)
        times = None if timestamps is None else timestamp_column(timestamps)
        lengths = [len(column) for column in (users.indices, items.indices, times) if column is not None]
        if len(set(lengths)) > 1:
            raise VicinoError(f"The arguments must have one length, but have {lengths}.")
        return self._local.predict_pairs(users, items, times)[0]

    def __repr__(self) -> str:
        made = self._local.scorer.model.manifest
        counts = f"{made.events:,} events, {made.users:,} users, {made.items:,} items"
        return f"<Recommender {self._local.scorer.method}: {counts}, {len(self._observed):,} events since>"


def open_local(home: Home, settings: Settings, user_ids: Sequence[str] | None = None) -> InProcessRecommender:
    """A home's live model with its events. Naming the `user_ids` that will be asked about saves time."""
    # Imported late: `fit` has no use for what starts processes.
    from vicino.supervisor.standby import complete_log

    complete_log(home, settings)
    versions = Versions(home)
    model = read_model(versions.folder(versions.live().version))
    scorer = Scorer(model, read_catalogue_state(home, settings).catalogue, settings)
    events = read_events(home, settings)
    return InProcessRecommender(
        scorer, MemoryProfiles(Snapshot.of(events)) if user_ids is None else memory_for(events, user_ids)
    )
