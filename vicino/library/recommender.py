"""Vicino in one process, with no Redis: for notebooks, tests and evaluation."""

import copy
import os
import pickle
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any, Self
from uuid import UUID

import numpy as np
import pyarrow as pa

from vicino.library.arguments import checked_id, id_column, split_options, timestamp_column
from vicino.library.result_list import PageRow, Results
from vicino.library.saving import save_home
from vicino.library.thread_safety import new_lock, synchronized
from vicino_batch.importing import ImportOptions, read_tables
from vicino_batch.training.parts import model_of
from vicino_batch.training.run import Training
from vicino_core.arrow_rows import rows_in
from vicino_core.catalogue.changes import PATCH, PUT, ItemChange, ItemInput
from vicino_core.catalogue.items import Catalogue
from vicino_core.errors import FieldError, VicinoError
from vicino_core.events.event import Event, owner_digest, stamp_arrivals
from vicino_core.events.validation import EventInput, MergeRequest, accept_events, entry_times
from vicino_core.home import Home
from vicino_core.home.sortable_names import sortable_name
from vicino_core.inputs import checked, checked_list
from vicino_core.models.loading import read_model
from vicino_core.models.versions import Versions
from vicino_core.redis_store.acknowledged import read_catalogue_state, read_events
from vicino_core.settings import Settings, load_settings
from vicino_engine.audience import AudienceRequest
from vicino_engine.in_process import InProcessRecommender
from vicino_engine.memory_profiles import memory_for, memory_of
from vicino_engine.methods.learned.feature_registry import MEANINGS
from vicino_engine.page import PageRequest
from vicino_engine.placements import Placement
from vicino_engine.requests import (
    ListRequest,
    NewItemsRequest,
    PersonalRequest,
    RecommendRequest,
    SimilarToRequest,
)
from vicino_engine.results import Entry, Recommendation, SimilarUser
from vicino_engine.scorer import Scorer
from vicino_engine.why import Why, WhyRequest

AnyId = str | int | UUID | Decimal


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
        memory, catalogue = memory_of(event_table), Catalogue(item_table)
        model = model_of(Training(memory.snapshot, settings, catalogue), sortable_name())
        scorer = Scorer(model, catalogue, settings)
        if "method" in options or "predictor" not in options:
            scorer.ranker(scorer.method)
        if "predictor" in options:
            scorer.rating_models.require_predictor()
        return cls(InProcessRecommender(scorer, memory), reading.without_queries())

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

        `request` takes the fields of `POST /v1/recommendations`, such as `session_id`, `where`, `placement`
        and `explain`. By default a list has 10 items, or all the `candidates`.
        """
        asked = _asked(PersonalRequest, n, {"user_id": user_id, **request})
        return _results(self._local.recommend(asked))

    @synchronized
    def recommend_many(
        self,
        user_ids: Iterable[AnyId] | None = None,
        n: int | None = None,
        *,
        fields: Sequence[str] = (),
        **request: Any,
    ) -> pa.Table:
        """Lists for many users, by default all, on every core: a row per user and place, with `fields`."""
        names = (
            self._local.memory.user_ids() if user_ids is None else id_column("user_ids", user_ids).to_list()
        )
        return self._local.rank_table(
            names, _asked(RecommendRequest, n, request), [fields] if isinstance(fields, str) else fields
        )

    @synchronized
    def similar_items(
        self, item_id: AnyId | Sequence[AnyId], n: int | None = None, **request: Any
    ) -> Results[Recommendation]:
        """The items most like one item, or like a list of them.

        `request` takes `by`, and the fields of every list.
        """
        several = isinstance(item_id, Iterable) and not isinstance(item_id, str)
        item_ids = item_id if several else checked_id("item_id", item_id)
        return _results(self._local.recommend(_asked(SimilarToRequest, n, {"item_id": item_ids, **request})))

    @synchronized
    def new_items(self, n: int | None = None, **request: Any) -> Results[Recommendation]:
        """The newest items: by `published_at`, or by when they appeared in events or in the catalogue."""
        return _results(self._local.recommend(_asked(NewItemsRequest, n, request)))

    @synchronized
    def page(
        self, user_id: AnyId | None = None, rows: Sequence[Any] | None = None, **request: Any
    ) -> list[PageRow]:
        """Several titled lists with no item twice, as `POST /v1/pages` gives. Without `rows`, a home page."""
        found = self._local.page(checked(PageRequest, {"user_id": user_id, "rows": rows, **request}))
        return [PageRow(row["title"], _results(row["items"]), row["list"]) for row in found]

    @synchronized
    def why(self, item_id: AnyId, user_id: AnyId | None = None, **request: Any) -> Why:
        """An item's place in a list and what put it there, or the reason why it is absent."""
        return self._local.why(checked(WhyRequest, {"item_id": item_id, "user_id": user_id, **request}))

    @synchronized
    def audience(self, item_id: AnyId, n: int = 100, **request: Any) -> Results[SimilarUser]:
        """The users most likely to want an item, by the events that the model was fitted on."""
        return Results(
            self._local.audience(checked(AudienceRequest, {"item_id": item_id, "n": n, **request}))
        )

    @synchronized
    def merge_users(self, from_user_id: AnyId, into_user_id: AnyId) -> None:
        """Give all of one user's events, past and to come, to another."""
        claim = checked(MergeRequest, {"from_user_id": from_user_id, "into_user_id": into_user_id}).claim()
        links = self._local.memory.links
        own, other = (links.last_parent(owner) for owner in (claim.child, claim.owner))
        if own not in (None, other or claim.user_id):
            raise FieldError("from_user_id", "belongs to another user already")
        if other is not None and owner_digest(other) == claim.child:
            raise FieldError("into_user_id", "has been merged into the other one already")
        self._local.memory.observe([claim])
        self._observed.append(claim)

    @synchronized
    def put_items(self, items: Any, *, patch: bool = False) -> None:
        """Add or replace catalogue items, given as a dict or a list of dicts, or with `patch` change them.

        A table is read as `vicino import` reads one, and patches.
        """
        if isinstance(items, Mapping | list | tuple):
            inputs = checked_list(ItemInput, [items] if isinstance(items, Mapping) else items)
            first = stamp_arrivals(len(inputs))
            changes = [
                ItemChange.of(item, PATCH if patch else PUT, first + n) for n, item in enumerate(inputs)
            ]
        else:
            changes = rows_in(read_tables(None, items, self._options, self.settings)[1], ItemChange)
        self._local.scorer.item_index.apply(changes)

    @synchronized
    def put_placement(self, name: str, **fields: Any) -> None:
        """Store defaults for the lists that give `placement=name`."""
        scorer, placement = self._local.scorer, checked(Placement, {"name": name, **fields})
        if placement.experiment:
            raise FieldError("experiment", "runs on a server's traffic. Put this placement over HTTP")
        scorer.item_index.catalogue.placements.apply([placement.checked_change(scorer, stamp_arrivals(1))])

    @synchronized
    def report(self) -> dict[str, Any]:
        """What the ranker learned: its validation scores, and each signal's share and meaning."""
        scorer = self._local.scorer
        if scorer.method != "auto":
            raise VicinoError(f"Only the method auto learns a ranker, and this model has {scorer.method}.")
        scorer.ranker("auto")
        notes = copy.deepcopy(scorer.model.manifest.notes["auto"])
        return notes | {"meanings": {name: MEANINGS.get(name) for name in notes.get("signals", ())}}

    @synchronized
    def similar_users(self, user_id: AnyId, n: int = 10) -> Results[SimilarUser]:
        """The users most like one user."""
        name, memory = checked_id("user_id", user_id), self._local.memory
        length = checked(ListRequest, {"n": n}).n
        return Results(
            self._local.scorer.rating_models.similar_users(
                memory.profile(name), name, length, memory.erased, memory.links
            )
        )

    def predict(self, user_id: AnyId, item_ids: Sequence[AnyId] | AnyId) -> list[float]:
        """One rating per item."""
        return [prediction.rating for prediction in self.predictions(user_id, item_ids)]

    @synchronized
    def predictions(self, user_id: AnyId, item_ids: Sequence[AnyId] | AnyId) -> Results[Any]:
        """Like `predict`, with each rating's `source`, which shows a fallback."""
        name = checked_id("user_id", user_id)
        items = id_column("item_ids", item_ids)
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


def _asked[Request: ListRequest](kind: type[Request], n: int | None, fields: dict[str, Any]) -> Request:
    """Without `n`, a placement's holds."""
    return checked(kind, fields if n is None else fields | {"n": n})


def _results(entries: list[Entry]) -> Results[Recommendation]:
    return Results(Recommendation(**entry) for entry in entries)


def open_local(
    home: Home, settings: Settings, user_ids: Sequence[str] | None = None, session_ids: Sequence[str] = ()
) -> InProcessRecommender:
    """A home's live model with its events. Naming the `user_ids` that will be asked about saves time."""
    # Imported late: `fit` has no use for what starts processes.
    from vicino.supervisor.standby import complete_log

    complete_log(home, settings)
    versions = Versions(home)
    model = read_model(versions.folder(versions.live().version))
    scorer = Scorer(model, read_catalogue_state(home, settings).catalogue, settings)
    events = read_events(home, settings)
    return InProcessRecommender(
        scorer, memory_of(events) if user_ids is None else memory_for(events, user_ids, session_ids)
    )
