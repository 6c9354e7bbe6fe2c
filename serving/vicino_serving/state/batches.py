"""Answers the requests of one Redis round trip together.

Scoring and HTTP each push the other out of the processor's caches, so both are quicker in runs.
"""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from vicino_core.events.records import RECORD, view_records
from vicino_engine.lists import new_lists, new_scratch
from vicino_engine.pipeline.explain import explain
from vicino_engine.plans import options_of
from vicino_engine.preferences import Profiles, grouped_profiles, one_profile
from vicino_engine.requests import ListRequest, PersonalRequest, RecommendRequest
from vicino_engine.results import Entry, Prediction
from vicino_engine.rules.reweighing import have_impressions
from vicino_engine.scorer import Scorer

# These search for neighbours when asked, in a time that grows with the model.
_SEARCHING_PREDICTORS = {"item_knn", "user_knn", "blend"}


class _Member(NamedTuple):
    user_id: str | None
    packed: Sequence[bytes]
    asked: Any
    answer: asyncio.Future[Any]


# From the members' profiles, user ids and what each asked, to their answers.
_Work = Callable[[Scorer, Profiles, Sequence[str | None], Sequence[Any]], Awaitable[Sequence[Any]]]


def predictor_of(scorer: Scorer) -> str | None:
    return scorer.rating_models.predictor_name if "predictor" in scorer.model.parts else None


def _searches(scorer: Scorer, request: RecommendRequest) -> bool:
    """Whether a list takes a search for neighbours, which must not hold up the event loop."""
    return (request.method or scorer.method) == "user_knn" or (
        request.predict and predictor_of(scorer) in _SEARCHING_PREDICTORS
    )


class Batches:
    """Gathers the requests that have the same options, and gives each group one call of the scorer."""

    def __init__(self) -> None:
        self._waiting: dict[tuple[_Work, Scorer, Hashable], list[_Member]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._thread, self._scratch = ThreadPoolExecutor(1, "ranking"), new_scratch(0)

    def recommend(
        self, scorer: Scorer, user_id: str | None, packed: Sequence[bytes], request: ListRequest
    ) -> asyncio.Future[list[Entry]]:
        """The list for a stored profile, whose records are `packed`."""
        return self._join((self._recommend, scorer, options_of(request)), user_id, packed, request)

    async def recommend_for(
        self, scorer: Scorer, packed: Sequence[bytes], request: PersonalRequest
    ) -> list[Entry]:
        """The list for a request with a history or candidates of its own, which joins no batch."""
        if not _searches(scorer, request):
            return scorer.list_for(*scorer.resolve(view_records(packed), request))
        records, resolved = scorer.resolve(view_records(packed), request)
        pages = await self._search(
            scorer, one_profile(records), [request.user_id], resolved, request.candidates
        )
        return pages[0]

    def predict(
        self, scorer: Scorer, user_id: str | None, packed: Sequence[bytes], item_ids: Sequence[str]
    ) -> asyncio.Future[list[Prediction]]:
        return self._join((self._predict, scorer, None), user_id, packed, item_ids)

    def aside(self, work: Callable[..., Any], *arguments: Any) -> asyncio.Future[Any]:
        """Run work in the ranking thread.

        It is for what compares a profile with every user, and would hold up the rest.
        """
        return asyncio.get_running_loop().run_in_executor(self._thread, work, *arguments)

    def _join(
        self, batch: tuple[_Work, Scorer, Hashable], user_id: str | None, packed: Sequence[bytes], asked: Any
    ) -> asyncio.Future[Any]:
        if (members := self._waiting.get(batch)) is None:
            members = self._waiting[batch] = []
            # The round trip's other requests are ready to run already, and so join before this starts.
            self._tasks.add(task := asyncio.create_task(self._answer(batch)))
            task.add_done_callback(self._tasks.discard)
        members.append(_Member(user_id, packed, asked, answer := asyncio.Future[Any]()))
        return answer

    async def _answer(self, batch: tuple[_Work, Scorer, Hashable]) -> None:
        (work, scorer, _), (user_ids, packed, asked, answers) = (
            batch,
            zip(*self._waiting.pop(batch), strict=True),
        )
        try:
            joined = [*map(b"".join, packed)]
            indptr = np.array([0, *accumulate(map(len, joined))]) // RECORD.itemsize
            profiles = grouped_profiles(indptr, view_records(joined))
            for answer, result in zip(answers, await work(scorer, profiles, user_ids, asked), strict=True):
                if not answer.done():
                    answer.set_result(result)
        except Exception as error:
            for answer in answers:
                if not answer.done():
                    answer.set_exception(error)

    async def _recommend(
        self,
        scorer: Scorer,
        profiles: Profiles,
        user_ids: Sequence[str | None],
        requests: Sequence[ListRequest],
    ) -> list[list[Entry]]:
        request = requests[0]
        if len(requests) > 1 and any(excluded := [one.exclude for one in requests]):
            profiles = profiles._replace(excluded=scorer.item_index.index_rows(excluded))
            request = request.model_copy(update={"exclude": []})
        if isinstance(request, RecommendRequest) and _searches(scorer, request):
            return await self._search(scorer, profiles, user_ids, request)
        return scorer.entries(scorer.rank(profiles, user_ids, request), profiles, user_ids, request)

    async def _search(
        self,
        scorer: Scorer,
        profiles: Profiles,
        user_ids: Sequence[str | None],
        request: RecommendRequest,
        candidates: Sequence[str] | None = None,
    ) -> list[list[Entry]]:
        """The same lists, with each search in the thread.

        The event loop changes the scorer meanwhile, so only steps that write nothing of it go there.
        """
        by_users = (request.method or scorer.method) == "user_knn"
        if by_users:
            lists = new_lists(len(user_ids), request.length)
            if len(self._scratch.scores) != len(scorer.item_index):
                self._scratch = new_scratch(len(scorer.item_index))
            ranking = scorer.ranking(request, candidates, with_impressions=have_impressions(profiles))
            await self.aside(ranking, profiles, user_ids, self._scratch, lists)
        else:
            lists = scorer.rank(profiles, user_ids, request, candidates)
        rest = request.model_copy(update={"explain": request.explain and not by_users, "predict": False})
        pages = scorer.entries(lists, profiles, user_ids, rest, candidates)
        if request.explain and by_users:
            explained = scorer, scorer.ranker("user_knn").contributions, self._scratch
            await self.aside(explain, pages, lists, profiles, user_ids, request, *explained)
        if request.predict:
            await self.aside(scorer.rating_models.add_ratings, pages, profiles, user_ids)
        return pages

    async def _predict(
        self,
        scorer: Scorer,
        profiles: Profiles,
        user_ids: Sequence[str | None],
        wanted: Sequence[Sequence[str]],
    ) -> list[list[Prediction]]:
        if predictor_of(scorer) in _SEARCHING_PREDICTORS:
            return await self.aside(scorer.rating_models.predict_each, profiles, user_ids, wanted)
        return scorer.rating_models.predict_each(profiles, user_ids, wanted)
