"""Lists of items."""

from typing import Annotated, Any, NotRequired

from fastapi import Query
from pydantic import Field
from typing_extensions import TypedDict

from vicino_core.errors import FieldError
from vicino_core.events.records import view_records
from vicino_core.inputs import Input
from vicino_engine.requests import (
    ListRequest,
    NewItemsRequest,
    PersonalRequest,
    PopularRequest,
    RecommendRequest,
    SimilarToRequest,
    TrendingRequest,
    Visitor,
)
from vicino_engine.results import Entry
from vicino_engine.scorer import Scorer
from vicino_engine.why import Why, WhyRequest, why
from vicino_serving.http.access import Access, require
from vicino_serving.http.endpoints import ForProfiles, ForReaders, Granted, get_or_post, new_router
from vicino_serving.routes.replies import answer, framed
from vicino_serving.state.batches import predictor_of
from vicino_serving.state.server_state import ServerState

router = new_router("Lists")


class InExperiment(TypedDict):
    """In an experiment, a list names its variant, and the id under which the log has the list."""

    experiment: NotRequired[str]
    variant: NotRequired[str]
    recommendation_id: NotRequired[str]


class ItemList(InExperiment):
    """Items, best first. `degraded` says why the answer lacks the live profile, where it does."""

    items: list[Entry]
    model: str
    degraded: NotRequired[str]


class WhyAnswer(Why):
    """An item's place in a list and what put it there, or the reason why it is absent."""

    model: str
    degraded: NotRequired[str]


class Tracked(Input):
    """What every list takes over HTTP."""

    track: bool = Field(default=True, description="Count the list as shown to the user, in an experiment.")


class UserQuery(Tracked, RecommendRequest, Visitor):
    """A list for a stored user or guest."""


class PersonalBody(Tracked, PersonalRequest):
    """The same in a body, which may carry a history and candidates, and needs no user. Nothing is stored."""


class SimilarQuery(Tracked, SimilarToRequest):
    """A list of the items most like some others."""


class TrendingQuery(Tracked, TrendingRequest):
    """A list of the items most liked lately."""


class PopularQuery(Tracked, PopularRequest):
    """A list of the most liked items."""


class NewItemsQuery(Tracked, NewItemsRequest):
    """A list of the newest items."""


@get_or_post(router, "/v1/recommendations", ItemList, body=PersonalBody, post_name="recommend_with_history")
async def recommend(server: ForProfiles, query: Annotated[UserQuery, Query()], granted: Granted) -> Any:
    """The best items for a user or a guest. One who has no events gets a non-personal list."""
    if query.user_id is None and query.session_id is None and type(query) is UserQuery:
        raise FieldError("user_id", "give a user_id or a session_id")
    return await _answer_list(server, query, granted)


@get_or_post(router, "/v1/similar-items", ItemList)
async def similar_items(server: ForReaders, query: Annotated[SimilarQuery, Query()]) -> Any:
    """The items most like one item, or like several, such as a basket."""
    return await _answer_list(server, query)


@get_or_post(router, "/v1/trending", ItemList)
async def trending(server: ForReaders, query: Annotated[TrendingQuery, Query()]) -> Any:
    """What the most users have liked lately."""
    await server.trending.settle()
    return await _answer_list(server, query)


@get_or_post(router, "/v1/popular", ItemList)
async def popular(server: ForReaders, query: Annotated[PopularQuery, Query()]) -> Any:
    """What the most users have ever liked, as of the last build. With `diversity`, a list for a newcomer."""
    return await _answer_list(server, query)


@get_or_post(router, "/v1/new-items", ItemList)
async def new_items(server: ForReaders, query: Annotated[NewItemsQuery, Query()]) -> Any:
    """The newest items: by `published_at`, or by when they appeared in events or in the catalogue."""
    await server.trending.settle()
    return await _answer_list(server, query)


@get_or_post(router, "/v1/why", WhyAnswer)
async def explain_item(server: ForReaders, query: Annotated[WhyRequest, Query()], granted: Granted) -> Any:
    """Why an item has its place in any list, or why it has none. It records no exposure."""
    visit = await server.visit(query)
    request, arm = await server.listing.place(visit, query.of_the_list())
    check_neighbours(visit.loaded.scorer, request, granted)
    scorer = (arm or server.listing.enrol(visit, request) or visit.loaded).scorer
    found = why(scorer, *scorer.resolve(view_records(visit.packed or ()), request), query.item_id)
    return framed(dict(found), visit.loaded, visit.packed)


async def _answer_list(server: ServerState, query: Any, granted: Access = Access.READ) -> Any:
    listing, visit = server.listing, await server.visit(query)
    request, arm = await listing.place(visit, query)
    check_neighbours(visit.loaded.scorer, request, granted)
    arm = arm or listing.enrol(visit, request)
    entries = await listing.rank(visit, request, arm)
    reply = answer("items", entries, visit.loaded, visit.packed)
    if arm:
        reply["model"] = arm.scorer.version
        listing.label(reply, entries, visit, arm, request.placement, query.track)
    return reply


def check_neighbours(scorer: Scorer, request: ListRequest, granted: Access) -> None:
    """An answer that is made of the nearest users' profiles needs a key: a few known items single one out."""
    if granted < Access.PROFILE and isinstance(request, RecommendRequest):
        by_predictor = request.predict and predictor_of(scorer) == "user_knn"
        if by_predictor or scorer.source_of(request) == "user_knn":
            require(granted, Access.PROFILE, "user_knn")
