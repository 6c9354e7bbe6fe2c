"""The one scorer, which makes every list of the API, the library, the command line and evaluation.

    1. filter       which items the list may hold: availability, the rules, the caller's own candidates
    2. candidates   the method finds the items that the profile leads to...
    3. score        ...and orders them. Trending and popular items follow where those run out
    4. reweigh      boosts lift or bury items, and those shown in vain sink
    5. diversify    `diversity` and `novelty` re-rank the top
    6. arrange      pins, promotions and caps decide the places
    7. fill         indices become entries, and the caller's candidates that could not be ranked follow
    8. explain      `because` and `rating` are added where they are asked for

`ranking` has steps 1 to 6, which work on item indices, and `entries` has the rest.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import orjson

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
    FilteredRanking,
    Filters,
    Lists,
    Ranking,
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
from vicino_engine.pipeline.picked_tags import with_picked_tags
from vicino_engine.pipeline.seen_items import SeenItems, among_own_items, without_own_items
from vicino_engine.pipeline.variety.blocks import diversified
from vicino_engine.placements import completed
from vicino_engine.plans import Plan, Plans
from vicino_engine.preferences import Profiles, one_profile
from vicino_engine.requests import (
    ListRequest,
    PersonalRequest,
    RecommendRequest,
    SimilarToRequest,
    WithHistory,
)
from vicino_engine.results import Entry
from vicino_engine.rules.reweighing import Reweighed, have_impressions, reweighed

_NO_ITEMS = read_only(np.zeros(0, np.int32))


class Scorer(RankingContext):
    """Makes lists from profiles. It serves one thread, and spreads bulk work over the cores itself."""

    def __init__(self, model: Model, catalogue: Catalogue, settings: Settings) -> None:
        super().__init__(model, catalogue, settings)
        self.version = model.manifest.version
        usable = "method" in model.overrides(settings) and RANKERS[settings.method].part in model.parts
        self.method = settings.method if usable else self.settings.method
        self.read_fields: Callable[[str], Any] = orjson.loads  # a server passes the JSON on as it is
        self._plans = Plans(self)
        self._rankers: dict[str, tuple[Ranker, object]] = {}
        self._similar, self._new, self._scratch = SimilarItems(self), NewItems(self), new_scratch(0)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles without what is made from the model, which holds addresses, and without secrets."""
        shown = {name for name, field in Settings.model_fields.items() if field.repr}
        settings = make_settings(
            {name: value for name, value in self.settings.given().items() if name in shown}
        )
        return type(self), (self.model, self.item_index.catalogue, settings), {"method": self.method}

    def ranking(
        self, request: ListRequest, candidates: Sequence[str] | None = None, *, with_impressions: bool = False
    ) -> FilteredRanking:
        """The function that ranks any profile for this request, which `completed` must have seen."""
        ranking, filters = self._plan(request, candidates, with_impressions)
        return partial(ranking, self._without_excluded(filters, request))

    def _plan(self, request: ListRequest, candidates: Sequence[str] | None, with_impressions: bool) -> Plan:
        make = partial(self._new_plan, request, candidates, with_impressions)
        return make() if candidates is not None else self._plans.get(request, with_impressions, make)

    def _new_plan(
        self, request: ListRequest, candidates: Sequence[str] | None, with_impressions: bool
    ) -> Plan:
        source = self.source_of(request)
        ranking, filters = self._method_ranking(request, source), self._filters(request, source)
        if candidates is not None:
            filters = self.item_index.filter_cache.among(filters, candidates)
        if request.only_seen:
            ranking = among_own_items(ranking, SeenItems(self, "only_seen", request.only_seen))
        if isinstance(request.exclude_seen, list):
            ranking = without_own_items(ranking, SeenItems(self, "exclude_seen", request.exclude_seen))
        if request.picked_tags:
            ranking = with_picked_tags(ranking, self, request.picked_tags, filters)
        has_rules = request.has_rules
        ranking = request.rerank(ranking, self) if has_rules else ranking
        if with_impressions and not isinstance(ranking, Reweighed):
            ranking = reweighed(ranking, self)
        if any(variety := [vars(request).get(name, 0) for name in ("diversity", "novelty")]):
            ranking = diversified(ranking, self, request.n, *variety)
        return Plan(request.arrange(ranking, filters, self) if has_rules else ranking, filters)

    def rank(
        self,
        profiles: Profiles,
        user_ids: Sequence[str | None],
        request: ListRequest,
        candidates: Sequence[str] | None = None,
        length: int | None = None,
    ) -> Lists:
        """The first `offset + n` places of each profile's list, or `length` of them, as item indices."""
        ranking = self.ranking(request, candidates, with_impressions=have_impressions(profiles))
        lists = new_lists(len(user_ids), length or request.length)
        if len(user_ids) <= PROFILES_PER_TASK:
            ranking(profiles, user_ids, self._own_scratch(), lists)
        else:
            rank_in_threads(ranking, profiles, user_ids, len(self.item_index), lists)
        return lists

    def entries(
        self,
        lists: Lists,
        profiles: Profiles,
        user_ids: Sequence[str | None],
        request: ListRequest,
        candidates: Sequence[str] | None = None,
    ) -> list[list[Entry]]:
        """Each profile's entries, from what `rank` gave."""
        source = self.source_of(request)
        pages = entries_of(self.item_index, lists, request.offset, source, self.read_fields)
        if not isinstance(request, RecommendRequest):
            return pages
        if candidates is not None:
            filters = self._without_excluded(self._filters(request, source), request)
            for row, ranked in enumerate(lists.item_indices):
                records = profiles.records_of(row)
                pages[row] += unranked_candidates(
                    self, candidates, records, request, filters, ranked[ranked >= 0]
                )
        if request.explain:
            contributions = self.ranker(source).contributions
            explain(pages, lists, profiles, user_ids, request, self, contributions, self._own_scratch())
        if request.predict:
            self.rating_models.add_ratings(pages, profiles, user_ids)
        return pages

    def recommend(self, records: np.ndarray, request: ListRequest) -> list[Entry]:
        """Any list for one profile, from the request as its caller gave it."""
        return self.list_for(*self.resolve(records, completed(request, self)))

    def resolve(self, records: np.ndarray, request: ListRequest) -> tuple[np.ndarray, Any]:
        """The profile with the request's history added, and the request with its candidates' defaults."""
        if not isinstance(request, PersonalRequest):
            return records, request
        return self.with_history(records, request), with_candidate_defaults(request)

    def with_history(self, records: np.ndarray, visitor: WithHistory) -> np.ndarray:
        if not visitor.history:
            return records
        events = accept_events(visitor.history_events, self.settings, "history")
        return merge(records, view_records([pack_record(event) for event in events]))

    def list_for(self, records: np.ndarray, request: ListRequest) -> list[Entry]:
        """One profile's list, from what `resolve` gave."""
        own = vars(request)
        asked = one_profile(records), (own.get("user_id"),), request, own.get("candidates")
        return self.entries(self.rank(*asked), *asked)[0]

    def source_of(self, request: ListRequest) -> str:
        """The `source` of the entries that are no fallback. For recommendations, that is the method."""
        if isinstance(request, RecommendRequest):
            return request.method or self.method
        if isinstance(request, SimilarToRequest):
            return self._similar.plan(request.seeds(self), request.by)[1]
        return request.source

    def neighbours_of(self, item: int) -> tuple[np.ndarray, np.ndarray]:
        """The items like this one, hidden ones too, and their scores."""
        return self._similar.neighbours_of(item, self._own_scratch())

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

    def _without_excluded(self, filters: Filters, request: ListRequest) -> Filters:
        """`exclude` differs from call to call, so it is no part of a plan."""
        return filters.without(self.item_index.indices(request.exclude)) if request.exclude else filters

    def _filters(self, request: ListRequest, source: str) -> Filters:
        """The available items, narrowed by the request's rules."""
        allowed, popular = self.item_index.filter_cache.passing()
        is_similar = isinstance(request, SimilarToRequest)
        trending = NO_SCORED_ITEMS if is_similar or source in ("popular", "new") else self.trending.ranked
        seeds = read_only(request.seeds(self), np.int32) if is_similar else _NO_ITEMS
        filters = Filters(allowed, seeds, request.leaves_out_seen, self.item_index.ties, trending, popular)
        return request.restrict(filters, self) if request.has_rules else filters

    def _method_ranking(self, request: ListRequest, source: str) -> Ranking:
        if isinstance(request, SimilarToRequest):
            seeds = request.seeds(self)
            return self._similar.ranking(seeds, self._similar.plan(seeds, request.by)[0])
        if source == "new":
            return self._new.ranking(self.ranker("popular").ranking())
        return self.ranker(source).ranking()

    def _own_scratch(self) -> Scratch:
        if len(self._scratch.scores) != len(self.item_index):
            self._scratch = new_scratch(len(self.item_index))
        return self._scratch
