"""Adding, reading and deleting events, and erasing and merging their owners."""

import asyncio
import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any, NotRequired

from fastapi import Query
from typing_extensions import TypedDict

from vicino_core.errors import FieldError
from vicino_core.events.event import (
    DELETE,
    ERASE,
    IMPRESSION,
    MICROSECONDS,
    Event,
    deletion,
    erasure,
    owner_digest,
)
from vicino_core.events.records import RECORD, plain_ratings, stored_strengths, view_records
from vicino_core.events.validation import EventInput, MergeRequest, accept_events
from vicino_core.inputs import Id, Input
from vicino_core.redis_store.keys import FIELD_SEPARATOR
from vicino_core.redis_store.stream_entries import CatalogueUpdate
from vicino_serving.errors import HttpError
from vicino_serving.http.endpoints import ForOwners, ForWriters, Reply, new_router
from vicino_serving.routes.replies import WRITE_ROUTE, WriteQuery, written
from vicino_serving.state.profile_reader import REDIS_FAULTS, ROUND_TRIP_SECONDS
from vicino_serving.state.server_state import ServerState
from vicino_serving.state.stream_writer import UNAVAILABLE

router = new_router("Events")

_CATCH_UP_SECONDS = 1.0


class OwnerQuery(Input):
    """A user, or a guest."""

    user_id: Id | None = None
    session_id: Id | None = None

    @property
    def owner(self) -> str:
        if (self.user_id is None) == (self.session_id is None):
            raise FieldError("user_id", "give either a user_id or a session_id")
        return owner_digest(self.user_id, self.session_id)


class EraseQuery(OwnerQuery, WriteQuery):
    """Whom to erase."""


class DeleteQuery(EraseQuery):
    """Which item to take out of whose profile."""

    item_id: Id


class StoredEvent(TypedDict):
    """A current event. `timestamp` is in Unix seconds, and 0 for an undated one."""

    user_id: str | None
    session_id: NotRequired[str]
    item_id: str
    type: str
    rating: float | None
    strength: NotRequired[float]
    timestamp: float


class StoredEvents(TypedDict):
    """A user's events. `degraded` says why they are not the whole history, where they are not."""

    events: list[StoredEvent]
    degraded: NotRequired[str]


@router.post("/v1/events", **WRITE_ROUTE)
async def add_events(
    server: ForOwners, query: Annotated[WriteQuery, Query()], body: EventInput | list[EventInput]
) -> Any:
    """Add one event or a list. If one is invalid, none is taken."""
    events = accept_events(body if isinstance(body, list) else [body], server.accepted_events.settings)
    server.reader.has_impressions |= any(event.type == IMPRESSION for event in events)
    return await _store(server, events, query.wait)


@router.get("/v1/events", response_model=StoredEvents)
async def list_events(server: ForWriters, query: Annotated[OwnerQuery, Query()]) -> Any:
    """A user's or a guest's current events, one per item and type, newest first. A merged user has none."""
    owner = query.owner
    profile: Any = None
    if server.models.loaded:
        # This finds out whether the server that was checked is still the one at the address.
        await server.reader.read(None)
    if server.reader.is_up:
        with suppress(*REDIS_FAULTS):
            async with asyncio.timeout(ROUND_TRIP_SECONDS):
                profile = await server.client.hgetall(server.keys.profile(owner))
            if query.user_id is not None and len(await server.reader.chain_of(owner)) > 1:
                profile = {}
    if profile is None:
        return StoredEvents(events=[], degraded="Redis is unavailable, so the user's events cannot be read.")
    records = view_records([value[: RECORD.itemsize] for value in profile.values()])
    columns = (
        records["timestamp"].tolist(),
        records["arrival"].tolist(),
        plain_ratings(records["rating"]).tolist(),
        stored_strengths(records).tolist(),
    )
    events = []
    for timestamp, _, rating, strength, field in sorted(zip(*columns, profile, strict=True), reverse=True):
        kind, _, item_id = field.decode().partition(FIELD_SEPARATOR)
        if kind not in (DELETE, ERASE):
            events.append(
                StoredEvent(
                    user_id=query.user_id,
                    item_id=item_id,
                    type=kind,
                    rating=None if math.isnan(rating) else rating,
                    timestamp=timestamp / MICROSECONDS
                    if timestamp % MICROSECONDS
                    else timestamp // MICROSECONDS,
                )
            )
            if query.session_id is not None:
                events[-1]["session_id"] = query.session_id
            if not math.isnan(strength):
                events[-1]["strength"] = strength
    if server.redis.is_restoring:
        return StoredEvents(
            events=events, degraded="Redis is being filled from the log, so some may be missing."
        )
    return StoredEvents(events=events)


@router.delete("/v1/events", **WRITE_ROUTE)
async def delete_events(server: ForWriters, query: Annotated[DeleteQuery, Query()]) -> Any:
    """Take an item out of a profile. Events dated up to now stay out, however they come again."""
    owner, tombstone = query.owner, deletion(query.user_id, query.item_id, query.session_id)
    # A site that closes an account may go on to delete its ratings, which must not store the id again.
    is_erased = server.models.loaded and owner in (await server.reader.read(None))[0].erased
    if is_erased and await server.writer.has_no_events(owner):
        return written(1, query.wait)
    return await _store(server, [tombstone], query.wait)


@router.delete("/v1/users", **WRITE_ROUTE)
async def erase_user(server: ForWriters, query: Annotated[EraseQuery, Query()]) -> Any:
    """Erase a user or a guest: at once from every answer, and from every file at the next tidy.

    The guests who logged in as a user, and the users who were merged into one, are erased with them.
    """
    owner, tombstone = query.owner, erasure(query.user_id, query.session_id)
    return await _store(server, [tombstone], query.wait, CatalogueUpdate(erased={owner: tombstone.arrival}))


@router.post("/v1/users/merge", **WRITE_ROUTE)
async def merge_users(server: ForWriters, query: Annotated[WriteQuery, Query()], body: MergeRequest) -> Any:
    """Give all of a user's or a guest's events, past and to come, to another user."""
    claim = body.claim()
    # While the worker is away, the first to arrive of two merges that contradict each other wins.
    await server.writer.catch_up(server.keys.partitions, _CATCH_UP_SECONDS)
    try:
        own, other = await server.reader.chain_of(claim.child), await server.reader.chain_of(claim.owner)
    except REDIS_FAULTS:
        raise HttpError(503, UNAVAILABLE) from None
    if own[-1] == other[-1]:
        if len(own) > 1:
            # It may be a retry of one whose second write was lost.
            if update := _merged(claim):
                await server.writer.add_catalogue_update(update)
            return written(1, query.wait)
        raise HttpError(409, "has been merged into the other one already", "into_user_id")
    if len(own) > 1:
        raise HttpError(
            409, "belongs to another user already", "from_session_id" if claim.session_id else "from_user_id"
        )
    return await _store(server, [claim], query.wait, _merged(claim))


def _merged(claim: Event) -> CatalogueUpdate | None:
    return None if claim.session_id else CatalogueUpdate(merged=[claim.child])


async def _store(
    server: ServerState, events: Sequence[Event], wait: bool, update: CatalogueUpdate | None = None
) -> Reply:
    receipt = await server.writer.add_events(events)
    if update:
        await server.writer.add_catalogue_update(update)
    applied = wait and await server.writer.wait_until_applied(receipt)
    if applied:
        server.trending.note_applied_write()
    return written(len(events), applied)
