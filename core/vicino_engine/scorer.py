"""The answers that the API, the library, the command line and evaluation all give."""

from collections.abc import Sequence
from itertools import chain, islice
from typing import Any

import numpy as np

from vicino_core.catalogue.items import Catalogue
from vicino_core.errors import FieldError
from vicino_core.events.erasures import Erasures
from vicino_core.events.merge import merge
from vicino_core.events.records import pack_record, view_records
from vicino_core.events.validation import accept_events
from vicino_core.models.model import Model
from vicino_core.numeric.arrays import read_only
from vicino_core.settings import Settings, make_settings
from vicino_engine.context import RankingContext
from vicino_engine.lists import (
    NO_SCORED_ITEMS,
    PERSONAL,
    Filters,
    Lists,
    Ranking,
    ScoredItems,
    Scratch,
    new_lists,
    new_scratch,
)
from vicino_engine.methods.base import Ranker
from vicino_engine.methods.new_items import newest_items
from vicino_engine.methods.registry import RANKERS
from vicino_engine.methods.similar_items import SimilarItems
from vicino_engine.pipeline.bulk import PROFILES_PER_TASK, rank_in_threads
from vicino_engine.pipeline.entries import entries_of
from vicino_engine.pipeline.explain import explain
from vicino_engine.pipeline.given_candidates import for_candidates, unranked
from vicino_engine.pipeline.variety.blocks import varied
from vicino_engine.preferences import NO_RECORDS, Profiles, one_profile
from vicino_engine.requests import ListRequest, PersonalRequest, RecommendRequest
from vicino_engine.results import Entry, Prediction, SimilarUser

_NO_ITEMS = read_only(np.zeros(0, np.int32))
_NEWEST_KEPT = 1_000


class Scorer(RankingContext):
    """Not thread-safe: one scorer serves one thread, and spreads bulk work over the cores itself."""

    def __init__(self, model: Model, catalogue: Catalogue, settings: Settings) -> None:
        super().__init__(model, catalogue, settings)
        self.version = model.manifest.version
        usable = "method" in model.overrides(settings) and RANKERS[settings.method][1] in model.parts
        self.method: str = settings.method if usable else self.settings.method
        self._rankers: dict[str, tuple[Ranker, object]] = {}
        self._similar, self._scratch = SimilarItems(self), new_scratch(0)
        self._newest: tuple[object, ScoredItems] = None, NO_SCORED_ITEMS

    def __reduce__(self) -> tuple[Any, ...]:
        """Without what is made from the model, which holds this process's addresses, and without secrets."""
        shown = {name for name, field in Settings.model_fields.items() if field.repr}
        settings = make_settings(
            {name: value for name, value in self.settings.given().items() if name in shown}
        )
        return type(self), (self.model, self.item_index.catalogue, settings), {"method": self.method}

    def recommend(
        self,
        records: np.ndarray,
        request: RecommendRequest,
        user_id: str | None = None,
        candidates: Sequence[str] | None = None,
    ) -> list[Entry]:
        """The list for one profile."""
        profiles, user_ids = one_profile(records), (user_id,)
        return self.pages(
            self.rank(profiles, user_ids, request, candidates), profiles, user_ids, request, candidates
        )[0]

    def pages(
        self,
        lists: Lists,
        profiles: Profiles,
        user_ids: Sequence[str | None],
        request: RecommendRequest,
        candidates: Sequence[str] | None = None,
    ) -> list[list[Entry]]:
        """Each profile's entries, from what `rank` gave."""
        method = request.method or self.method
        pages = entries_of(self.item_index, lists, request.offset, method)
        if candidates is None and not request.explain and not request.predict:
            return pages
        for row, (entries, user_id) in enumerate(zip(pages, user_ids, strict=True)):
            records = profiles.records[profiles.starts[row] : profiles.ends[row]]
            own = Lists(*(column[row] for column in lists))
            if candidates is not None:
                entries += unranked(self, candidates, records, request, own)
            if request.explain:
                explain(
                    entries,
                    own,
                    self,
                    self.ranker(method).contributions,
                    records,
                    user_id,
                    request,
                    self._own_scratch(),
                )
            if request.predict:
                predictions = self.predict(records, user_id, [entry["item_id"] for entry in entries])
                for entry, prediction in zip(entries, predictions, strict=True):
                    entry["rating"] = prediction.rating
        return pages

    def recommend_for(self, records: np.ndarray, request: PersonalRequest) -> list[Entry]:
        """The list for a stored profile with the request's history added."""
        return self.recommend(*self.resolve(records, request), request.user_id, request.candidates)

    def resolve(self, records: np.ndarray, request: PersonalRequest) -> tuple[np.ndarray, RecommendRequest]:
        """The profile with the request's history added, and the request with its candidates' defaults."""
        if request.history:
            events = accept_events(request.history, self.settings, "history")
            records = merge(records, view_records([pack_record(event) for event in events]))
        return records, for_candidates(request)

    def rank(
        self,
        profiles: Profiles,
        user_ids: Sequence[str | None],
        request: RecommendRequest,
        candidates: Sequence[str] | None = None,
    ) -> Lists:
        """The first `offset + n` places of each profile's list, as item indices."""
        ranking, lists = (
            self.ranking(request, candidates),
            new_lists(len(user_ids), request.offset + request.n),
        )
        if len(user_ids) <= PROFILES_PER_TASK:
            ranking(profiles, user_ids, self._own_scratch(), lists)
        else:
            rank_in_threads(ranking, profiles, user_ids, len(self.item_index), lists)
        return lists

    def ranking(self, request: RecommendRequest, candidates: Sequence[str] | None = None) -> Ranking:
        method = request.method or self.method
        ranker = self.ranker(method)
        ranking = ranker.ranking(
            self._filters(request, request.exclude_seen, method != "popular", candidates)
        )
        return varied(ranking, self, request) if request.diversity or request.novelty else ranking

    def similar_items(self, item_id: str, request: ListRequest) -> list[Entry]:
        lists, indices = (
            new_lists(1, request.offset + request.n),
            self.item_index.indices([item_id, *request.exclude]),
        )
        filters = self._filters(request, exclude_seen=False, with_trending=False)
        filters = filters._replace(excluded=read_only(indices[indices >= 0]))
        source = self._similar.rank(int(indices[0]), filters, self._own_scratch(), lists)
        return entries_of(self.item_index, lists, request.offset, source)[0]

    def new_items(self, request: ListRequest) -> list[Entry]:
        length = request.offset + request.n
        lists, filters = new_lists(1, length), self._filters(request, exclude_seen=False, with_trending=False)
        most = max(_NEWEST_KEPT, length + len(filters.excluded))
        made_for = self.trending, self.item_index.changes, most, request.tag, request.not_tag
        if self._newest[0] != made_for:
            self._newest = made_for, newest_items(self, filters.allowed, most)
        filters = filters._replace(popular=self._newest[1])
        self.ranker("popular").ranking(filters)(one_profile(NO_RECORDS), (None,), self._own_scratch(), lists)
        lists.sources[:] = PERSONAL
        return entries_of(self.item_index, lists, request.offset, "new")[0]

    def similar_users(
        self, records: np.ndarray, user_id: str | None, n: int, erased: Erasures
    ) -> list[SimilarUser]:
        """The model's users who are most like a profile, without those who have been erased since."""
        gone = erased.unknown_to_model(self.model.manifest.last_arrival)
        indices, scores = self.rating_models.nearest(records, user_id, n + len(gone))
        found = map(SimilarUser, self.model.user_ids.take(indices).to_pylist(), scores.tolist())
        return [user for user in found if not gone.has_user(user.user_id)][:n]

    def predict(self, records: np.ndarray, user_id: str | None, item_ids: Sequence[str]) -> list[Prediction]:
        return self.predict_each(one_profile(records), [user_id], [item_ids])[0]

    def predict_each(
        self, profiles: Profiles, user_ids: Sequence[str | None], wanted: Sequence[Sequence[str]]
    ) -> list[list[Prediction]]:
        """For each profile, the ratings of its own `wanted` item ids."""
        item_ids, counts = [*chain.from_iterable(wanted)], [*map(len, wanted)]
        rows, item_indices = np.arange(len(counts)).repeat(counts), self.item_index.indices(item_ids)
        ratings, fell_back = self.rating_models.predict(profiles, user_ids, rows, item_indices)
        sources = map((self.rating_models.predictor_name, "baseline").__getitem__, fell_back.tolist())
        predictions = map(Prediction, item_ids, ratings.tolist(), sources)
        return [[*islice(predictions, count)] for count in counts]

    def ranker(self, method: str) -> Ranker:
        """The method's ranker, caught up with trending and the catalogue."""
        ranker, prepared_for = self._rankers.get(method, (None, None))
        if ranker is None:
            make, needed = RANKERS[method]
            if needed not in self.model.parts:
                raise FieldError(
                    "method", f"the model was built for {self.settings.method}, without {method}"
                )
            ranker = make(self)
        if prepared_for != (self.trending, self.item_index.revision):
            ranker.prepare()
            self._rankers[method] = ranker, (self.trending, self.item_index.revision)
        return ranker

    def _own_scratch(self) -> Scratch:
        if len(self._scratch.scores) != len(self.item_index):
            self._scratch = new_scratch(len(self.item_index))
        return self._scratch

    def _filters(
        self,
        request: ListRequest,
        exclude_seen: bool,
        with_trending: bool,
        candidates: Sequence[str] | None = None,
    ) -> Filters:
        filtered, excluded = self.item_index.filter_cache.passing(request.tag, request.not_tag), _NO_ITEMS
        if candidates is not None:
            filtered = self.item_index.filter_cache.among(filtered, candidates)
        if request.exclude:
            indices = self.item_index.indices(request.exclude)
            excluded = read_only(indices[indices >= 0])
        trending = self.trending.ranked if with_trending else NO_SCORED_ITEMS
        return Filters(
            filtered.allowed, excluded, exclude_seen, self.item_index.ties, trending, filtered.popular
        )
