"""Answers the requests of one Redis round trip together.

Scoring and HTTP each push the other out of the processor's caches, so both are quicker in runs.
"""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate, chain
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import orjson

from vicino_core.ranking.profile import Profiles, grouped_profiles
from vicino_core.ranking.scorer import Scorer
from vicino_core.ranking.steps import new_lists, new_scratch
from vicino_core.records import view_records
from vicino_core.requests import RecommendRequest
from vicino_core.results import Entry, Prediction

_list_options = itemgetter(*RecommendRequest.model_fields)


class _Member(NamedTuple):
    user_id: str
    packed: Sequence[bytes]
    asked: Any
    answer: asyncio.Future[Any]


# From the members' profiles, user ids and what each asked, to their answers.
_Work = Callable[[Scorer, Profiles, Sequence[str], Sequence[Any]], Awaitable[Sequence[Any]]]


class Batches:
    def __init__(self) -> None:
        self._waiting: dict[tuple[_Work, Scorer, Hashable], list[_Member]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._thread, self._scratch = ThreadPoolExecutor(1, "ranking"), new_scratch(0)

    def recommend(
        self, scorer: Scorer, user_id: str, packed: Sequence[bytes], request: RecommendRequest
    ) -> asyncio.Future[list[Entry]]:
        options = orjson.dumps(_list_options(vars(request)))
        return self._join((self._recommend, scorer, options), user_id, packed, request)

    def predict(
        self, scorer: Scorer, user_id: str, packed: Sequence[bytes], item_ids: Sequence[str]
    ) -> asyncio.Future[list[Prediction]]:
        return self._join((self._predict, scorer, None), user_id, packed, item_ids)

    def aside(self, work: Callable[..., Any], *arguments: Any) -> asyncio.Future[Any]:
        """For what compares a profile with every user, and would hold up all other requests."""
        return asyncio.get_running_loop().run_in_executor(self._thread, work, *arguments)

    def _join(
        self, batch: tuple[_Work, Scorer, Hashable], user_id: str, packed: Sequence[bytes], asked: Any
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
            indptr = np.array([0, *accumulate(map(len, packed))])
            profiles = grouped_profiles(indptr, view_records([*chain.from_iterable(packed)]))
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
        user_ids: Sequence[str],
        requests: Sequence[RecommendRequest],
    ) -> list[list[Entry]]:
        request = requests[0]
        if (request.method or scorer.method) != "user_knn":
            return scorer.pages(scorer.rank(profiles, user_ids, request), profiles, user_ids, request)
        ranking, lists = scorer.ranking(request), new_lists(len(user_ids), request.offset + request.n)
        if len(self._scratch.scores) != len(scorer.shelf):
            self._scratch = new_scratch(len(scorer.shelf))
        await self.aside(ranking, profiles, user_ids, self._scratch, lists)
        return scorer.pages(lists, profiles, user_ids, request)

    async def _predict(
        self, scorer: Scorer, profiles: Profiles, user_ids: Sequence[str], wanted: Sequence[Sequence[str]]
    ) -> list[list[Prediction]]:
        return scorer.predict_each(profiles, user_ids, wanted)
