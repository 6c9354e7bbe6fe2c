"""Lists of items."""

from typing import Annotated, Any, NotRequired

from fastapi import Query
from pydantic import Field
from typing_extensions import TypedDict

from vicino_core.events import owner_digest
from vicino_core.inputs import Id
from vicino_core.ranking.profile import NO_RECORDS
from vicino_core.records import view_records
from vicino_core.requests import Diversity, ListRequest, PersonalRequest, RecommendRequest
from vicino_core.results import Entry
from vicino_serving.answers import answer
from vicino_serving.live import Live
from vicino_serving.routing import ForReaders, new_router

router = new_router("Lists")


class ItemList(TypedDict):
    """Best first. `degraded` says why the answer lacks the live profile, where it does."""

    items: list[Entry]
    model: str
    degraded: NotRequired[str]


class PersonalList(ItemList):
    """In an experiment, it names the user's variant, and the id under which the log has this list."""

    experiment: NotRequired[str]
    variant: NotRequired[str]
    recommendation_id: NotRequired[str]


Track = Annotated[bool, Field(description="Count the list as shown to the user, in an experiment.")]


class UserQuery(RecommendRequest):
    user_id: Id
    track: Track = True


class PersonalBody(PersonalRequest):
    track: Track = True


class PopularQuery(ListRequest):
    diversity: Diversity = 0


class SimilarQuery(ListRequest):
    item_id: Id


@router.get("/v1/recommendations", response_model=PersonalList)
async def recommend(live: ForReaders, query: Annotated[UserQuery, Query()]) -> Any:
    """The best items for a user. One who has no events gets a non-personal list."""
    loaded, packed = await live.reader.read(owner_digest(query.user_id))
    arm = loaded.arms and packed is not None and loaded.arms.enrol(query.user_id, query)
    entries = await live.batches.recommend((arm or loaded).scorer, query.user_id, packed or (), query)
    live.monitor.count_list(entries, query.method or (arm or loaded).scorer.method)
    reply = answer("items", entries, loaded, packed)
    if arm:
        live.recorder.label(reply, arm, query.user_id, query.track)
    return reply


@router.post("/v1/recommendations", response_model=PersonalList)
async def recommend_with_history(live: ForReaders, body: PersonalBody) -> Any:
    """The same in a body, which may carry a history and candidates. Nothing is stored."""
    loaded, packed = await live.reader.read(body.user_id and owner_digest(body.user_id))
    arm = loaded.arms and packed is not None and body.user_id and loaded.arms.enrol(body.user_id, body)
    entries = (arm or loaded).scorer.recommend_for(view_records(packed or ()), body)
    live.monitor.count_list(entries, body.method or (arm or loaded).scorer.method)
    reply = answer("items", entries, loaded, packed)
    if arm and body.user_id:
        live.recorder.label(reply, arm, body.user_id, body.track)
    return reply


@router.get("/v1/similar-items", response_model=ItemList)
async def similar_items(live: ForReaders, query: Annotated[SimilarQuery, Query()]) -> Any:
    """The items most like one item."""
    loaded, packed = await live.reader.read(None)
    return answer("items", loaded.scorer.similar_items(query.item_id, query), loaded, packed)


@router.get("/v1/trending", response_model=ItemList)
async def trending(live: ForReaders, query: Annotated[ListRequest, Query()]) -> Any:
    """What the most users have liked lately."""
    await live.settle_trending()
    return await _for_nobody(live, query, "trending")


@router.get("/v1/popular", response_model=ItemList)
async def popular(live: ForReaders, query: Annotated[PopularQuery, Query()]) -> Any:
    """What the most users have ever liked, as of the last build. With `diversity`, a list for a newcomer."""
    return await _for_nobody(live, query, "popular")


@router.get("/v1/new-items", response_model=ItemList)
async def new_items(live: ForReaders, query: Annotated[ListRequest, Query()]) -> Any:
    """The items that appeared last, in events or in the catalogue."""
    await live.settle_trending()
    loaded, packed = await live.reader.read(None)
    return answer("items", loaded.scorer.new_items(query), loaded, packed)


async def _for_nobody(live: Live, query: ListRequest, method: str) -> Any:
    loaded, packed = await live.reader.read(None)
    request = RecommendRequest.model_validate({**vars(query), "method": method})
    return answer("items", loaded.scorer.recommend(NO_RECORDS, request), loaded, packed)
