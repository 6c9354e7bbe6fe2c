"""The answers that the API, the library, the command line and evaluation all give."""

from collections.abc import Sequence
from itertools import chain, islice
from typing import Any

import numpy as np

from vicino_core.arrays import frozen
from vicino_core.catalogue import Catalogue
from vicino_core.errors import FieldError
from vicino_core.events import owner_digest
from vicino_core.inputs import accept_events
from vicino_core.limits import SNAPSHOT_BLUR_SECONDS
from vicino_core.merge import merge
from vicino_core.model.model import Model
from vicino_core.ranking.bulk import PROFILES_PER_TASK, rank_in_threads
from vicino_core.ranking.candidates import for_candidates, unranked
from vicino_core.ranking.entries import entries_of
from vicino_core.ranking.newest import newest_items
from vicino_core.ranking.profile import NO_RECORDS, Profiles, one_profile
from vicino_core.ranking.ranked import NOTHING_RANKED, Ranked
from vicino_core.ranking.ranker import Ranker, Ranking
from vicino_core.ranking.rankers import RANKERS
from vicino_core.ranking.reasons import explain
from vicino_core.ranking.scene import Scene
from vicino_core.ranking.similar import SimilarItems
from vicino_core.ranking.steps import PERSONAL, Choice, Lists, Scratch, new_lists, new_scratch
from vicino_core.ranking.variety.blocks import varied
from vicino_core.records import pack_record, view_records
from vicino_core.requests import ListRequest, PersonalRequest, RecommendRequest
from vicino_core.results import Entry, Prediction, SimilarUser
from vicino_core.settings import Settings, make_settings

_NO_ITEMS = frozen(np.zeros(0, np.int32))
_NEWEST_KEPT = 1_000


class Scorer(Scene):
    """Not thread-safe: one scorer serves one thread, and spreads bulk work over the cores itself."""

    def __init__(self, model: Model, catalogue: Catalogue, settings: Settings) -> None:
        super().__init__(model, catalogue, settings)
        self.version = model.manifest.version
        usable = "method" in model.overrides(settings) and RANKERS[settings.method][1] in model.parts
        self.method: str = settings.method if usable else self.settings.method
        self._rankers: dict[str, tuple[Ranker, object]] = {}
        self._similar, self._scratch = SimilarItems(self), new_scratch(0)
        self._newest: tuple[object, Ranked] = None, NOTHING_RANKED

    def __reduce__(self) -> tuple[Any, ...]:
        """Without what is made from the model, which holds this process's addresses, and without secrets."""
        shown = {name for name, field in Settings.model_fields.items() if field.repr}
        settings = make_settings(
            {name: value for name, value in self.settings.given().items() if name in shown}
        )
        return type(self), (self.model, self.shelf.catalogue, settings), {"method": self.method}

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
        pages = entries_of(self.shelf, lists, request.offset, method)
        if candidates is None and not request.explain and not request.predict:
            return pages
        for row, (entries, user_id) in enumerate(zip(pages, user_ids, strict=True)):
            records = profiles.records[profiles.starts[row] : profiles.ends[row]]
            own = Lists(*(column[row] for column in lists))
            if candidates is not None:
                entries += unranked(self, candidates, records, request, own)
            if request.explain:
                explain(entries, own, self.ranker(method), records, user_id, request, self._own_scratch())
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
            rank_in_threads(ranking, profiles, user_ids, len(self.shelf), lists)
        return lists

    def ranking(self, request: RecommendRequest, candidates: Sequence[str] | None = None) -> Ranking:
        method = request.method or self.method
        ranker = self.ranker(method)
        ranking = ranker.ranking(self._choice(request, request.exclude_seen, method != "popular", candidates))
        return varied(ranking, self, request) if request.diversity or request.novelty else ranking

    def similar_items(self, item_id: str, request: ListRequest) -> list[Entry]:
        lists, indices = (
            new_lists(1, request.offset + request.n),
            self.shelf.indices([item_id, *request.exclude]),
        )
        choice = self._choice(request, exclude_seen=False, with_trending=False)
        choice = choice._replace(excluded=frozen(indices[indices >= 0]))
        source = self._similar.rank(int(indices[0]), choice, self._own_scratch(), lists)
        return entries_of(self.shelf, lists, request.offset, source)[0]

    def new_items(self, request: ListRequest) -> list[Entry]:
        length = request.offset + request.n
        lists, choice = new_lists(1, length), self._choice(request, exclude_seen=False, with_trending=False)
        most = max(_NEWEST_KEPT, length + len(choice.excluded))
        made_for = self.trending, self.shelf.changes, most, request.tag, request.not_tag
        if self._newest[0] != made_for:
            self._newest = made_for, newest_items(self, choice.allowed, most)
        choice = choice._replace(popular=self._newest[1])
        self.ranker("popular").ranking(choice)(one_profile(NO_RECORDS), (None,), self._own_scratch(), lists)
        lists.sources[:] = PERSONAL
        return entries_of(self.shelf, lists, request.offset, "new")[0]

    def similar_users(
        self, records: np.ndarray, user_id: str | None, n: int, erased: dict[str, int]
    ) -> list[SimilarUser]:
        """`erased` has the arrival of each erasure by digest. The model may be older, and still know them."""
        known_until = self.model.manifest.last_arrival - SNAPSHOT_BLUR_SECONDS * 10**9
        gone = {digest for digest, arrival in erased.items() if arrival > known_until}
        indices, scores = self.people.nearest(records, user_id, n + len(gone))
        found = map(SimilarUser, self.model.user_ids.take(indices).to_pylist(), scores.tolist())
        return [user for user in found if owner_digest(user.user_id) not in gone][:n]

    def predict(self, records: np.ndarray, user_id: str | None, item_ids: Sequence[str]) -> list[Prediction]:
        return self.predict_each(one_profile(records), [user_id], [item_ids])[0]

    def predict_each(
        self, profiles: Profiles, user_ids: Sequence[str | None], wanted: Sequence[Sequence[str]]
    ) -> list[list[Prediction]]:
        """For each profile, the ratings of its own `wanted` item ids."""
        item_ids, counts = [*chain.from_iterable(wanted)], [*map(len, wanted)]
        rows, item_indices = np.arange(len(counts)).repeat(counts), self.shelf.indices(item_ids)
        ratings, fell_back = self.people.predict(profiles, user_ids, rows, item_indices)
        sources = map((self.people.predictor_name, "baseline").__getitem__, fell_back.tolist())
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
        if prepared_for != (self.trending, self.shelf.revision):
            ranker.prepare()
            self._rankers[method] = ranker, (self.trending, self.shelf.revision)
        return ranker

    def _own_scratch(self) -> Scratch:
        if len(self._scratch.scores) != len(self.shelf):
            self._scratch = new_scratch(len(self.shelf))
        return self._scratch

    def _choice(
        self,
        request: ListRequest,
        exclude_seen: bool,
        with_trending: bool,
        candidates: Sequence[str] | None = None,
    ) -> Choice:
        filtered, excluded = self.shelf.filters.passing(request.tag, request.not_tag), _NO_ITEMS
        if candidates is not None:
            filtered = self.shelf.filters.among(filtered, candidates)
        if request.exclude:
            indices = self.shelf.indices(request.exclude)
            excluded = frozen(indices[indices >= 0])
        trending = self.trending.ranked if with_trending else NOTHING_RANKED
        return Choice(filtered.allowed, excluded, exclude_seen, self.shelf.ties, trending, filtered.popular)
