"""The one scorer, which makes every list of the API, the library, the command line and evaluation.

    1. filter       which items the list may hold: availability, the rules, the caller's own candidates
    2. candidates   the method finds the items that the profile leads to...
    3. score        ...and orders them. Trending and popular items follow where those run out
    4. rules        business rules change the order
    5. diversify    `diversity` and `novelty` re-rank the top
    6. fill         indices become entries, and the caller's candidates that could not be ranked follow
    7. explain      `because` and `rating` are added where they are asked for

`ranking` has steps 1 to 5, which work on item indices, and `pages` has the rest.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from vicino_core.catalogue.items import Catalogue
from vicino_core.errors import FieldError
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
    RankingFor,
    Scratch,
    new_lists,
    new_scratch,
)
from vicino_engine.methods.base import Ranker
from vicino_engine.methods.new_items import NewItems
from vicino_engine.methods.registry import RANKERS
from vicino_engine.methods.similar.ranking import SimilarItems
from vicino_engine.pipeline.bulk import PROFILES_PER_TASK, rank_in_threads
from vicino_engine.pipeline.entries import entries_of
from vicino_engine.pipeline.explain import explain
from vicino_engine.pipeline.given_candidates import unranked_candidates, with_candidate_defaults
from vicino_engine.pipeline.own_items import among_own_items
from vicino_engine.pipeline.picked_tags import with_picked_tags
from vicino_engine.pipeline.variety.blocks import diversified
from vicino_engine.preferences import NO_RECORDS, Profiles, one_profile
from vicino_engine.requests import ListRequest, PersonalRequest, RecommendRequest, SimilarToRequest
from vicino_engine.results import Entry

_NO_ITEMS = read_only(np.zeros(0, np.int32))
_NOBODY = one_profile(NO_RECORDS)


class Scorer(RankingContext):
    """Makes lists from profiles. It serves one thread, and spreads bulk work over the cores itself."""

    def __init__(self, model: Model, catalogue: Catalogue, settings: Settings) -> None:
        super().__init__(model, catalogue, settings)
        self.version = model.manifest.version
        usable = "method" in model.overrides(settings) and RANKERS[settings.method].part in model.parts
        self.method: str = settings.method if usable else self.settings.method
        self._rankers: dict[str, tuple[Ranker, object]] = {}
        self._similar, self._new, self._scratch = SimilarItems(self), NewItems(self), new_scratch(0)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles without what is made from the model, which holds addresses, and without secrets."""
        shown = {name for name, field in Settings.model_fields.items() if field.repr}
        settings = make_settings(
            {name: value for name, value in self.settings.given().items() if name in shown}
        )
        return type(self), (self.model, self.item_index.catalogue, settings), {"method": self.method}

    def ranking(self, request: RecommendRequest, candidates: Sequence[str] | None = None) -> Ranking:
        """The function that ranks any profile for this request."""
        method = request.method or self.method
        ranker = self.ranker(method)
        filters = self._filters(request, request.leaves_out_seen, with_trending=method != "popular")
        if candidates is not None:
            filters = self.item_index.filter_cache.among(filters, candidates)
        ranking_for = request.rerank(ranker.ranking, self)
        if request.picked_tags:
            ranking_for = partial(with_picked_tags, ranking_for, self, request.picked_tags)
        if request.only_seen:
            ranking_for = partial(among_own_items, ranking_for, self, request.only_seen)
        ranking = ranking_for(filters)
        return diversified(ranking, self, request) if request.diversity or request.novelty else ranking

    def rank(
        self,
        profiles: Profiles,
        user_ids: Sequence[str | None],
        request: RecommendRequest,
        candidates: Sequence[str] | None = None,
    ) -> Lists:
        """The first `offset + n` places of each profile's list, as item indices."""
        return self._run(self.ranking(request, candidates), profiles, user_ids, request.length)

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
        if candidates is not None:
            filters = self._filters(request)
            for row, ranked_count in enumerate(np.count_nonzero(lists.item_indices >= 0, axis=1).tolist()):
                records = profiles.records_of(row)
                pages[row] += unranked_candidates(self, candidates, records, request, filters, ranked_count)
        if request.explain:
            contributions = self.ranker(method).contributions
            explain(pages, lists, profiles, user_ids, request, self, contributions, self._own_scratch())
        if request.predict:
            self.rating_models.add_ratings(pages, profiles, user_ids)
        return pages

    def recommend(
        self,
        records: np.ndarray,
        request: RecommendRequest,
        user_id: str | None = None,
        candidates: Sequence[str] | None = None,
    ) -> list[Entry]:
        """The list for one profile."""
        asked = one_profile(records), (user_id,), request, candidates
        return self.pages(self.rank(*asked), *asked)[0]

    def recommend_for(self, records: np.ndarray, request: PersonalRequest) -> list[Entry]:
        """The list for a stored profile, with the request's own history and candidates."""
        return self.recommend(*self.resolve(records, request), request.user_id, request.candidates)

    def resolve(self, records: np.ndarray, request: PersonalRequest) -> tuple[np.ndarray, RecommendRequest]:
        """The profile with the request's history added, and the request with its candidates' defaults."""
        if request.history:
            events = accept_events(request.history_events, self.settings, "history")
            records = merge(records, view_records([pack_record(event) for event in events]))
        return records, with_candidate_defaults(request)

    def similar_items(self, request: SimilarToRequest) -> list[Entry]:
        """The items most like one item, or like several together."""
        items = np.unique(self.item_index.indices(request.item_id))
        items = items[items >= 0]
        by, source = self._similar.plan(items, request.by)
        ranking_for = partial(self._similar.ranking, items, by, self._own_scratch())
        lists = self._rank_for_nobody(ranking_for, self._filters(request).without(items), request)
        return entries_of(self.item_index, lists, request.offset, source)[0]

    def new_items(self, request: ListRequest) -> list[Entry]:
        """The items that appeared last."""
        filters = self._filters(request)
        filters = filters._replace(popular=self._new.newest(filters, request.length))
        lists = self._rank_for_nobody(self.ranker("popular").ranking, filters, request)
        lists.sources[:] = PERSONAL
        return entries_of(self.item_index, lists, request.offset, "new")[0]

    def ranker(self, method: str) -> Ranker:
        """The method's ranker, caught up with trending and the catalogue."""
        ranker, prepared_for = self._rankers.get(method, (None, None))
        if ranker is None:
            if RANKERS[method].part not in self.model.parts:
                raise FieldError(
                    "method", f"the model was built for {self.settings.method}, without {method}"
                )
            ranker = RANKERS[method].make(self)
        if prepared_for != (self.trending, self.item_index.revision):
            ranker.prepare()
            self._rankers[method] = ranker, (self.trending, self.item_index.revision)
        return ranker

    def _filters(
        self, request: ListRequest, exclude_seen: bool = False, *, with_trending: bool = False
    ) -> Filters:
        """The available items, narrowed by the request's rules."""
        allowed, popular = self.item_index.filter_cache.passing()
        trending = self.trending.ranked if with_trending else NO_SCORED_ITEMS
        filters = Filters(allowed, _NO_ITEMS, exclude_seen, self.item_index.ties, trending, popular)
        return request.restrict(filters, self)

    def _rank_for_nobody(self, ranking_for: RankingFor, filters: Filters, request: ListRequest) -> Lists:
        return self._run(request.rerank(ranking_for, self)(filters), _NOBODY, (None,), request.length)

    def _run(
        self, ranking: Ranking, profiles: Profiles, user_ids: Sequence[str | None], length: int
    ) -> Lists:
        lists = new_lists(len(user_ids), length)
        if len(user_ids) <= PROFILES_PER_TASK:
            ranking(profiles, user_ids, self._own_scratch(), lists)
        else:
            rank_in_threads(ranking, profiles, user_ids, len(self.item_index), lists)
        return lists

    def _own_scratch(self) -> Scratch:
        if len(self._scratch.scores) != len(self.item_index):
            self._scratch = new_scratch(len(self.item_index))
        return self._scratch
