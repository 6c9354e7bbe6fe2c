"""Adding, reading and deleting events."""

import asyncio
import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any, NotRequired

from fastapi import Query
from typing_extensions import TypedDict

from vicino_core.events import DELETE, ERASE, MICROSECONDS, Event, deletion, erasure, owner_digest
from vicino_core.inputs import EventInput, Id, Input, accept_events
from vicino_core.records import plain_ratings, view_records
from vicino_core.store.entries import Notice
from vicino_core.store.keys import FIELD_SEPARATOR
from vicino_serving.answers import WRITE_ROUTE, WriteQuery, written
from vicino_serving.live import Live
from vicino_serving.reader import REDIS_FAULTS, ROUND_TRIP_SECONDS
from vicino_serving.routing import ForWriters, Reply, new_router

router = new_router("Events")


class UserQuery(Input):
    user_id: Id


class EraseQuery(WriteQuery):
    user_id: Id


class DeleteQuery(EraseQuery):
    item_id: Id


class StoredEvent(TypedDict):
    """`timestamp` is in Unix seconds, and 0 for an undated event."""

    user_id: str
    item_id: str
    type: str
    rating: float | None
    timestamp: float


class StoredEvents(TypedDict):
    """`degraded` says why the list is not the whole history, where it is not."""

    events: list[StoredEvent]
    degraded: NotRequired[str]


@router.post("/v1/events", **WRITE_ROUTE)
async def add_events(
    live: ForWriters, query: Annotated[WriteQuery, Query()], body: EventInput | list[EventInput]
) -> Any:
    """Add one event or a list. If one is invalid, none is taken."""
    events = accept_events(body if isinstance(body, list) else [body], live.event_settings)
    return await _store(live, events, query.wait)


@router.get("/v1/events", response_model=StoredEvents)
async def list_events(live: ForWriters, query: Annotated[UserQuery, Query()]) -> Any:
    """A user's current events, one per item and type, newest first."""
    profile: Any = None
    if live.loaded:
        # This finds out whether the server that was checked is still the one at the address.
        await live.reader.read(None)
    if live.reader.is_up:
        with suppress(*REDIS_FAULTS):
            async with asyncio.timeout(ROUND_TRIP_SECONDS):
                profile = await live.client.hgetall(live.keys.profile(owner_digest(query.user_id)))
    if profile is None:
        return StoredEvents(events=[], degraded="Redis is unavailable, so the user's events cannot be read.")
    records = view_records(list(profile.values()))
    columns = (
        records["timestamp"].tolist(),
        records["arrival"].tolist(),
        plain_ratings(records["rating"]).tolist(),
    )
    events = []
    for timestamp, _, rating, field in sorted(zip(*columns, profile, strict=True), reverse=True):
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
    if live.is_restoring:
        return StoredEvents(
            events=events, degraded="Redis is being filled from the log, so some may be missing."
        )
    return StoredEvents(events=events)


@router.delete("/v1/events", **WRITE_ROUTE)
async def delete_events(live: ForWriters, query: Annotated[DeleteQuery, Query()]) -> Any:
    """Take an item out of a user's profile. Events dated up to now stay out, however they come again."""
    tombstone = deletion(query.user_id, query.item_id)
    # A site that closes an account may go on to delete its ratings, which must not store the id again.
    is_erased = live.loaded and tombstone.owner in (await live.reader.read(None))[0].erased
    if is_erased and await live.writer.has_no_events(tombstone.owner):
        return written(1, query.wait)
    return await _store(live, [tombstone], query.wait)


@router.delete("/v1/users", **WRITE_ROUTE)
async def erase_user(live: ForWriters, query: Annotated[EraseQuery, Query()]) -> Any:
    """Erase a user: at once from every answer, and from every file at the next tidy."""
    tombstone = erasure(query.user_id)
    return await _store(live, [tombstone], query.wait, Notice(erased={tombstone.owner: tombstone.arrival}))


async def _store(live: Live, events: Sequence[Event], wait: bool, notice: Notice | None = None) -> Reply:
    receipt = await live.writer.add_events(events)
    if notice:
        await live.writer.add_notice(notice)
    applied = wait and await live.writer.wait_until_applied(receipt)
    live.applied_writes += applied
    return written(len(events), applied)
