"""Predicted ratings, and lists of users."""

import asyncio
from typing import Annotated, Any, NotRequired

import orjson
from fastapi import Query
from pydantic import Field
from starlette.responses import Response
from typing_extensions import TypedDict

from vicino_core import limits
from vicino_core.errors import FieldError
from vicino_core.events.erasures import Erasures
from vicino_core.events.event import owner_digest
from vicino_core.events.records import view_records
from vicino_core.inputs import Id, Input, OneOrMany
from vicino_engine.audience import AudienceRequest, audience_of
from vicino_engine.requests import Length, Visitor
from vicino_engine.results import Prediction, SimilarUser
from vicino_serving.http.endpoints import ForProfiles, ForWriters, get_or_post, new_router
from vicino_serving.routes.replies import answer

router = new_router("Users")


class PredictionQuery(Visitor):
    """Whose ratings to predict, and of which items."""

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
    """Users, best first."""

    users: list[SimilarUser]
    model: str
    degraded: NotRequired[str]


@get_or_post(router, "/v1/predictions", Predictions)
async def predict(server: ForProfiles, query: Annotated[PredictionQuery, Query()]) -> Any:
    """The rating that a user or a guest would give to each item."""
    if query.user_id is None and query.session_id is None:
        raise FieldError("user_id", "give a user_id or a session_id")
    visit = await server.visit(query)
    predictions = await server.batches.predict(
        visit.loaded.scorer, query.user_id, visit.packed or (), query.item_id
    )
    return answer("predictions", predictions, visit.loaded, visit.packed)


@get_or_post(router, "/v1/similar-users", SimilarUsers)
async def similar_users(server: ForWriters, query: Annotated[SimilarUsersQuery, Query()]) -> Any:
    """The users most like one user. It gives out user ids, so it needs a write key."""
    loaded, packed = await server.reader.read(owner_digest(query.user_id))
    asked = view_records(packed or ()), query.user_id, query.n, Erasures(loaded.erased), loaded.merged
    users = await server.batches.aside(loaded.scorer.rating_models.similar_users, *asked)
    return answer("users", users, loaded, packed)


@get_or_post(router, "/v1/audience", SimilarUsers)
async def audience(server: ForWriters, query: Annotated[AudienceRequest, Query()]) -> Any:
    """The users most likely to want an item, by their events as of the last build."""
    loaded, packed = await server.reader.read(None)
    find = audience_of(loaded.scorer, query, Erasures(loaded.erased), loaded.merged)

    def encode() -> bytes:
        return orjson.dumps(answer("users", find(), loaded, packed))

    return Response(
        await asyncio.to_thread(encode),
        headers={"x-content-type-options": "nosniff"},
        media_type="application/json",
    )
