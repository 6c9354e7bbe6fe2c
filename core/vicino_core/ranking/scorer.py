"""The answers that the API, the library, the command line and evaluation all give."""

from collections.abc import Sequence
from itertools import compress, islice
from typing import Any

import numpy as np

from vicino_core.arrays import frozen
from vicino_core.catalogue import UNLISTED, Catalogue
from vicino_core.errors import FieldError
from vicino_core.events import owner_digest
from vicino_core.inputs import accept_events
from vicino_core.limits import SNAPSHOT_BLUR_SECONDS
from vicino_core.merge import merge
from vicino_core.model.model import Model
from vicino_core.ranking.newest import newest_items
from vicino_core.ranking.profile import NO_RECORDS, Profiles, one_profile
from vicino_core.ranking.ranked import NOTHING_RANKED, Ranked
from vicino_core.ranking.ranker import Ranker
from vicino_core.ranking.rankers import RANKERS, rank_similar
from vicino_core.ranking.reasons import reasons_for
from vicino_core.ranking.scene import Scene
from vicino_core.ranking.steps import PERSONAL, POPULAR, Choice, Lists, Scratch, new_lists, new_scratch
from vicino_core.ranking.variety import pool_size, vary
from vicino_core.records import item_key, pack_record, view_records
from vicino_core.requests import ListRequest, PersonalRequest, RecommendRequest
from vicino_core.results import Entry, Prediction, SimilarUser
from vicino_core.settings import Settings
from vicino_core.threads import core_count, in_threads

_NO_ITEMS = frozen(np.zeros(0, np.int32))
_PROFILES_PER_TASK = 256
_NEWEST_KEPT = 1_000


class Scorer(Scene):
    """Not thread-safe: one scorer serves one thread, and spreads bulk work over the cores itself."""

    def __init__(self, model: Model, catalogue: Catalogue, settings: Settings) -> None:
        super().__init__(model, catalogue, settings)
        self.version = model.manifest.version
        usable = "method" in settings.model_fields_set and RANKERS[settings.method][1] in model.parts
        self.method: str = settings.method if usable else self.settings.method
        self._rankers: dict[str, tuple[Ranker, object]] = {}
        self._scratch = new_scratch(0)
        self._newest: tuple[object, Ranked] = None, NOTHING_RANKED

    def recommend(
        self,
        records: np.ndarray,
        request: RecommendRequest,
        user_id: str | None = None,
        candidates: Sequence[str] | None = None,
    ) -> list[Entry]:
        """The list for one profile."""
        lists = self.rank(one_profile(records), (user_id,), request, candidates)
        entries = self._entries(lists, request.offset, request.method or self.method)
        if candidates is not None:
            entries += self._strangers(candidates, records, request, lists)
        if request.explain:
            self._explain(entries, lists, records, request, user_id)
        if request.predict:
            predictions = self.predict(records, user_id, [entry["item_id"] for entry in entries])
            for entry, prediction in zip(entries, predictions, strict=True):
                entry["rating"] = prediction.rating
        return entries

    def recommend_for(self, records: np.ndarray, request: PersonalRequest) -> list[Entry]:
        """The list for a stored profile with the request's history added."""
        if request.history:
            events = accept_events(request.history, self.settings, "history")
            records = merge(records, view_records([pack_record(event) for event in events]))
        return self.recommend(records, request, request.user_id, request.candidates)

    def rank(
        self,
        profiles: Profiles,
        user_ids: Sequence[str | None],
        request: RecommendRequest,
        candidates: Sequence[str] | None = None,
    ) -> Lists:
        """The first `offset + n` places of each profile's list, as item indices."""
        method = request.method or self.method
        ranker = self.ranker(method)
        choice = self._choice(request, request.exclude_seen, method != "popular", candidates)
        length = request.offset + request.n
        if not (request.diversity or request.novelty):
            return self._rank(ranker, profiles, user_ids, choice, length)
        pools = self._rank(ranker, profiles, user_ids, choice, max(length, pool_size(request.novelty)))
        return vary(self, pools, length, request.diversity, request.novelty, self._own_scratch())

    def _rank(
        self, ranker: Ranker, profiles: Profiles, user_ids: Sequence[str | None], choice: Choice, length: int
    ) -> Lists:
        lists = new_lists(len(user_ids), length)
        if len(user_ids) <= _PROFILES_PER_TASK:
            ranker.rank(profiles, user_ids, choice, self._own_scratch(), lists)
            return lists

        # Threads draw from one iterator, so a run of long profiles holds up only one of them.
        tasks = iter(range(0, len(user_ids), _PROFILES_PER_TASK))

        def work(scratch: Scratch) -> None:
            for first in tasks:
                rows = slice(first, first + _PROFILES_PER_TASK)
                some = Profiles(profiles.starts[rows], profiles.ends[rows], profiles.records)
                ranker.rank(some, user_ids[rows], choice, scratch, Lists(*(column[rows] for column in lists)))

        scratches = [new_scratch(len(self.shelf)) for _ in range(core_count())]
        list(in_threads(work, scratches, len(scratches)))
        return lists

    def similar_items(self, item_id: str, request: ListRequest) -> list[Entry]:
        others = request.model_copy(update={"exclude": [*request.exclude, item_id]})
        lists = new_lists(1, request.offset + request.n)
        choice = self._choice(others, exclude_seen=False, with_trending=False)
        source = rank_similar(self, int(self.shelf.indices([item_id])[0]), choice, self._own_scratch(), lists)
        return self._entries(lists, request.offset, source)

    def new_items(self, request: ListRequest) -> list[Entry]:
        length = request.offset + request.n
        lists, choice = new_lists(1, length), self._choice(request, exclude_seen=False, with_trending=False)
        most = max(_NEWEST_KEPT, length + len(choice.excluded))
        made_for = self.trending, self.shelf.changes, most, request.tag, request.not_tag
        if self._newest[0] != made_for:
            self._newest = made_for, newest_items(self, choice.allowed, most)
        choice = choice._replace(popular=self._newest[1])
        self.ranker("popular").rank(one_profile(NO_RECORDS), (None,), choice, self._own_scratch(), lists)
        lists.sources[:] = PERSONAL
        return self._entries(lists, request.offset, "new")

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
        rows, item_indices = np.zeros(len(item_ids), np.int64), self.shelf.indices(item_ids)
        ratings, fell_back = self.people.predict(one_profile(records), [user_id], rows, item_indices)
        name = self.people.predictor_name
        sources = ["baseline" if fell else name for fell in fell_back.tolist()]
        return list(map(Prediction, item_ids, ratings.tolist(), sources))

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

    def source_names(self, method: str) -> tuple[str, ...]:
        """The last is for a popular place that only the catalogue could fill."""
        return method, "trending", "popular", "catalogue"

    def source_codes(self, sources: Any, item_indices: Any) -> Any:
        """Positions in `source_names`, for one place or an array of them."""
        return sources + ((sources == POPULAR) & (item_indices >= self.shelf.modelled))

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

    def _entries(self, lists: Lists, offset: int, method: str) -> list[Entry]:
        item_ids, described, names = (
            self.shelf.item_ids,
            self.shelf.catalogue.items,
            self.source_names(method),
        )
        entries: list[Entry] = []
        places = zip(
            lists.item_indices.tolist()[0], lists.scores.tolist()[0], lists.sources.tolist()[0], strict=True
        )
        for index, score, source in islice(places, offset, None):
            if index < 0:
                break
            item_id = item_ids[index]
            item = described.get(item_id, UNLISTED)
            name = names[source and self.source_codes(source, index)]
            entries.append({"item_id": item_id, "score": score, "source": name, "title": item.title})
            if item.fields:
                entries[-1]["fields"] = item.field_values()
        return entries

    def _explain(
        self,
        entries: list[Entry],
        lists: Lists,
        records: np.ndarray,
        request: RecommendRequest,
        user_id: str | None,
    ) -> None:
        items, _, sources = (column[0, request.offset :] for column in lists)
        places = np.flatnonzero((items >= 0) & (sources == PERSONAL))
        ranker = self.ranker(request.method or self.method)
        reasons = reasons_for(
            ranker, records, user_id, items[places], request.exclude_seen, self._own_scratch()
        )
        by_place = dict(zip(places.tolist(), reasons, strict=True))
        for place, entry in enumerate(entries):
            entry["because"] = by_place.get(place, [])

    def _strangers(
        self, candidates: Sequence[str], records: np.ndarray, request: RecommendRequest, lists: Lists
    ) -> list[Entry]:
        """Candidates of which nothing is known come last, in the order given."""
        if request.tag:
            return []
        seen = set(records["key"].tolist()) if request.exclude_seen else set()
        unwanted = seen | set(map(item_key, request.exclude))
        unknown = dict.fromkeys(compress(candidates, self.shelf.indices(candidates) < 0))
        item_ids = [item_id for item_id in unknown if item_key(item_id) not in unwanted]
        taken = int(np.count_nonzero(lists.item_indices >= 0))
        page = item_ids[max(0, request.offset - taken) : request.offset + request.n - taken]
        return [{"item_id": item_id, "score": 0.0, "source": "candidates", "title": None} for item_id in page]
