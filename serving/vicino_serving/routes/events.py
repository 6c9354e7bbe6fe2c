"""Adding, reading and deleting events."""

import asyncio
import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any, NotRequired

from fastapi import Query
from typing_extensions import TypedDict

from vicino_core.events.event import DELETE, ERASE, MICROSECONDS, Event, deletion, erasure, owner_digest
from vicino_core.events.records import RECORD, plain_ratings, stored_strengths, view_records
from vicino_core.events.validation import EventInput, accept_events
from vicino_core.inputs import Id, Input
from vicino_core.redis_store.keys import FIELD_SEPARATOR
from vicino_core.redis_store.stream_entries import CatalogueUpdate
from vicino_serving.http.endpoints import ForWriters, Reply, new_router
from vicino_serving.routes.replies import WRITE_ROUTE, WriteQuery, written
from vicino_serving.state.profile_reader import REDIS_FAULTS, ROUND_TRIP_SECONDS
from vicino_serving.state.server_state import ServerState

router = new_router("Events")


class UserQuery(Input):
    """Whose events to read."""

    user_id: Id


class EraseQuery(WriteQuery):
    """Whom to erase."""

    user_id: Id


class DeleteQuery(EraseQuery):
    """Which item to take out of whose profile."""

    item_id: Id


class StoredEvent(TypedDict):
    """A current event. `timestamp` is in Unix seconds, and 0 for an undated one."""

    user_id: str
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
    server: ForWriters, query: Annotated[WriteQuery, Query()], body: EventInput | list[EventInput]
) -> Any:
    """Add one event or a list. If one is invalid, none is taken."""
    events = accept_events(body if isinstance(body, list) else [body], server.accepted_events.settings)
    return await _store(server, events, query.wait)


@router.get("/v1/events", response_model=StoredEvents)
async def list_events(server: ForWriters, query: Annotated[UserQuery, Query()]) -> Any:
    """A user's current events, one per item and type, newest first."""
    profile: Any = None
    if server.models.loaded:
        # This finds out whether the server that was checked is still the one at the address.
        await server.reader.read(None)
    if server.reader.is_up:
        with suppress(*REDIS_FAULTS):
            async with asyncio.timeout(ROUND_TRIP_SECONDS):
                profile = await server.client.hgetall(server.keys.profile(owner_digest(query.user_id)))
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
            if not math.isnan(strength):
                events[-1]["strength"] = strength
    if server.redis.is_restoring:
        return StoredEvents(
            events=events, degraded="Redis is being filled from the log, so some may be missing."
        )
    return StoredEvents(events=events)


@router.delete("/v1/events", **WRITE_ROUTE)
async def delete_events(server: ForWriters, query: Annotated[DeleteQuery, Query()]) -> Any:
    """Take an item out of a user's profile. Events dated up to now stay out, however they come again."""
    tombstone = deletion(query.user_id, query.item_id)
    # A site that closes an account may go on to delete its ratings, which must not store the id again.
    is_erased = server.models.loaded and tombstone.owner in (await server.reader.read(None))[0].erased
    if is_erased and await server.writer.has_no_events(tombstone.owner):
        return written(1, query.wait)
    return await _store(server, [tombstone], query.wait)


@router.delete("/v1/users", **WRITE_ROUTE)
async def erase_user(server: ForWriters, query: Annotated[EraseQuery, Query()]) -> Any:
    """Erase a user: at once from every answer, and from every file at the next tidy."""
    tombstone = erasure(query.user_id)
    return await _store(
        server, [tombstone], query.wait, CatalogueUpdate(erased={tombstone.owner: tombstone.arrival})
    )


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
