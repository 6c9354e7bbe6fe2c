"""Predicted ratings and similar users."""

from typing import Annotated, Any, NotRequired

from fastapi import Query
from pydantic import Field
from typing_extensions import TypedDict

from vicino_core import limits
from vicino_core.events.erasures import Erasures
from vicino_core.events.event import owner_digest
from vicino_core.events.records import view_records
from vicino_core.inputs import Id, Input, OneOrMany
from vicino_engine.requests import Length
from vicino_engine.results import Prediction, SimilarUser
from vicino_serving.http.endpoints import ForProfiles, ForWriters, get_or_post, new_router
from vicino_serving.routes.replies import answer

router = new_router("Users")


class PredictionQuery(Input):
    """Whose ratings to predict, and of which items."""

    user_id: Id
    item_id: Annotated[
        list[Id], Field(min_length=1, max_length=limits.LIST_LENGTH, fail_fast=True), OneOrMany
    ]


class Predictions(TypedDict):
    """A predicted rating per item, in the order asked."""

    predictions: list[Prediction]
    model: str
    degraded: NotRequired[str]


class SimilarUsersQuery(Input):
    """Whose neighbours to list."""

    user_id: Id
    n: Length = 10


class SimilarUsers(TypedDict):
    """Users, the most similar first."""

    users: list[SimilarUser]
    model: str
    degraded: NotRequired[str]


@get_or_post(router, "/v1/predictions", Predictions)
async def predict(server: ForProfiles, query: Annotated[PredictionQuery, Query()]) -> Any:
    """The rating that a user would give to each item."""
    loaded, packed = await server.reader.read(owner_digest(query.user_id))
    predictions = await server.batches.predict(loaded.scorer, query.user_id, packed or (), query.item_id)
    return answer("predictions", predictions, loaded, packed)


@get_or_post(router, "/v1/similar-users", SimilarUsers)
async def similar_users(server: ForWriters, query: Annotated[SimilarUsersQuery, Query()]) -> Any:
    """The users most like one user. It gives out user ids, so it needs a write key."""
    loaded, packed = await server.reader.read(owner_digest(query.user_id))
    asked = view_records(packed or ()), query.user_id, query.n, Erasures(loaded.erased)
    users = await server.batches.aside(loaded.scorer.rating_models.similar_users, *asked)
    return answer("users", users, loaded, packed)
