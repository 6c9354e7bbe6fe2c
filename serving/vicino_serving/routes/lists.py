"""Lists of items."""

from typing import Annotated, Any, NotRequired

from fastapi import Query
from pydantic import Field
from typing_extensions import TypedDict

from vicino_core.events.event import owner_digest
from vicino_core.inputs import Id
from vicino_engine.preferences import NO_RECORDS
from vicino_engine.requests import Diversity, ListRequest, PersonalRequest, RecommendRequest, SimilarToRequest
from vicino_engine.results import Entry
from vicino_engine.scorer import Scorer
from vicino_serving.http.access import Access, require
from vicino_serving.http.endpoints import ForProfiles, ForReaders, Granted, get_or_post, new_router
from vicino_serving.routes.replies import answer
from vicino_serving.state.batches import predictor_of
from vicino_serving.state.server_state import ServerState
from vicino_serving.state.variants import Participant

router = new_router("Lists")


class ItemList(TypedDict):
    """Items, best first. `degraded` says why the answer lacks the live profile, where it does."""

    items: list[Entry]
    model: str
    degraded: NotRequired[str]


class PersonalList(ItemList):
    """A user's list. In an experiment it names the variant, and the id under which the log has the list."""

    experiment: NotRequired[str]
    variant: NotRequired[str]
    recommendation_id: NotRequired[str]


Track = Annotated[bool, Field(description="Count the list as shown to the user, in an experiment.")]


class UserQuery(RecommendRequest):
    """A list for a stored user."""

    user_id: Id
    track: Track = True


class PersonalBody(PersonalRequest):
    """The same in a body, which may carry a history and candidates, and needs no user. Nothing is stored."""

    track: Track = True


class PopularQuery(ListRequest):
    """A list of the most liked items."""

    diversity: Diversity = 0


@get_or_post(
    router, "/v1/recommendations", PersonalList, body=PersonalBody, post_name="recommend_with_history"
)
async def recommend(server: ForProfiles, query: Annotated[UserQuery, Query()], granted: Granted) -> Any:
    """The best items for a user. One who has no events gets a non-personal list."""
    owner = query.user_id and owner_digest(query.user_id)
    loaded, packed = await server.reader.read(owner)
    if granted < Access.PROFILE and _shows_neighbours(loaded.scorer, query):
        require(granted, Access.PROFILE, "user_knn")
    arm = None
    # An exposure would put an erased user's id back on disk.
    if loaded.arms and owner and packed is not None and not loaded.erased.covers_profile(owner, packed):
        arm, erased_at = loaded.arms.enrol(query.user_id, query), loaded.erased.arrival_of(owner)
    scorer = (arm or loaded).scorer
    if type(query) is PersonalBody and (query.history or query.candidates is not None):
        entries = await server.batches.recommend_for(scorer, packed or (), query)
    else:
        entries = await server.batches.recommend(scorer, query.user_id, packed or (), query)
    server.metrics.count_list(entries, query.method or scorer.method)
    reply = answer("items", entries, loaded, packed)
    if arm:
        server.recorder.label(reply, arm, Participant(query.user_id, owner, erased_at), query.track)
    return reply


def _shows_neighbours(scorer: Scorer, request: RecommendRequest) -> bool:
    """Whether the answer is made of the nearest users' profiles. A few known items single one out."""
    return (request.method or scorer.method) == "user_knn" or (
        request.predict and predictor_of(scorer) == "user_knn"
    )


@get_or_post(router, "/v1/similar-items", ItemList)
async def similar_items(server: ForReaders, query: Annotated[SimilarToRequest, Query()]) -> Any:
    """The items most like one item, or like several, such as a basket."""
    loaded, packed = await server.reader.read(None)
    return answer("items", loaded.scorer.similar_items(query), loaded, packed)


@get_or_post(router, "/v1/trending", ItemList)
async def trending(server: ForReaders, query: Annotated[ListRequest, Query()]) -> Any:
    """What the most users have liked lately."""
    await server.trending.settle()
    return await _for_nobody(server, query, "trending")


@get_or_post(router, "/v1/popular", ItemList)
async def popular(server: ForReaders, query: Annotated[PopularQuery, Query()]) -> Any:
    """What the most users have ever liked, as of the last build. With `diversity`, a list for a newcomer."""
    return await _for_nobody(server, query, "popular")


@get_or_post(router, "/v1/new-items", ItemList)
async def new_items(server: ForReaders, query: Annotated[ListRequest, Query()]) -> Any:
    """The items that appeared last, in events or in the catalogue."""
    await server.trending.settle()
    loaded, packed = await server.reader.read(None)
    return answer("items", loaded.scorer.new_items(query), loaded, packed)


async def _for_nobody(server: ServerState, query: ListRequest, method: str) -> Any:
    loaded, packed = await server.reader.read(None)
    request = RecommendRequest.model_validate({**vars(query), "method": method})
    return answer("items", loaded.scorer.recommend(NO_RECORDS, request), loaded, packed)
