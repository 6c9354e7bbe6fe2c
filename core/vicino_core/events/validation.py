"""Events and items as callers send them, and their checks."""

from collections.abc import Sequence
from numbers import Real
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field

from vicino_core import limits
from vicino_core.errors import FieldError, VicinoError
from vicino_core.events.event import (
    IMPRESSION,
    MICROSECONDS,
    PROMPT_MICROSECONDS,
    RATING,
    VIEW,
    Event,
    merger,
    now,
    stamp_arrivals,
)
from vicino_core.events.timestamps import Moment
from vicino_core.inputs import Id, Input
from vicino_core.settings import Settings


def _rating(value: Any) -> float | str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool) or not isinstance(value, Real):
        raise ValueError("must be a number or a label")
    return float(value)


class HistoryEvent(Input):
    """An event whose user goes without saying."""

    item_id: Id
    rating: Annotated[float | str | None, BeforeValidator(_rating)] = Field(
        default=None, description="A number, or a label of the scale."
    )
    type: str | None = Field(
        default=None, max_length=64, description="By default `rating` with a rating, and `view` without."
    )
    strength: float | None = Field(
        default=None,
        ge=0,
        le=1,
        description="How fully it happened, such as the share watched. It scales the weight of the type.",
    )
    timestamp: Moment = Field(
        default=None, description="Unix time or ISO 8601 (UTC unless it says otherwise). By default, now."
    )
    user_id: Id | None = None
    session_id: Id | None = None


class EventInput(HistoryEvent):
    """One thing that a user, or a guest, did with an item."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"user_id": "ada", "item_id": "1", "rating": 5}]}
    )


class MergeRequest(Input):
    """A user, or a guest, whose events are another user's from now on."""

    from_user_id: Id | None = None
    from_session_id: Id | None = None
    into_user_id: Id

    def claim(self) -> Event:
        if (self.from_user_id is None) == (self.from_session_id is None):
            raise FieldError("from_user_id", "give either a from_user_id or a from_session_id")
        if self.from_user_id == self.into_user_id:
            raise FieldError("into_user_id", "is the same user")
        return merger(self.into_user_id, self.from_user_id, self.from_session_id)


def entry_times(count: int) -> range:
    """The timestamps of so many undated events that enter together, oldest first and ending now.

    They lie a microsecond apart, since a ranker takes the events of one moment to have no order. Checking an
    event takes longer than that, so none is dated before its caller sent it.
    """
    last = now()
    return range(last - count + 1, last + 1)


def accept_events(
    inputs: Sequence[HistoryEvent], settings: Settings, field: str = "", *, sent_at: int | None = None
) -> list[Event]:
    """Check and stamp events at their entry, oldest first. One bad event refuses them all.

    `sent_at` is when a broker took them, in Unix microseconds. It stands in for now, so that events which are
    delivered again do not outlive a deletion.
    """
    moments, first_arrival = entry_times(len(inputs)), stamp_arrivals(len(inputs))
    first = moments.start if sent_at is None else min(moments.start, sent_at)
    events = []
    for position, given in enumerate(inputs):
        moment, arrival = first + position, first_arrival + position
        if sent_at is not None and _is_whole_second_near(given.timestamp, moment):
            arrival = 1_000 * moment  # against a tombstone, the arrival is this event's time
        try:
            events.append(_accept(given, settings, moments[-1], moment, arrival))
        except FieldError as error:
            place = f"{field}[{position}]." if field or len(inputs) > 1 else ""
            raise FieldError(place + error.field, error.cause) from None
    return events


def _is_whole_second_near(timestamp: int | None, moment: int) -> bool:
    if timestamp is None:
        return False
    return timestamp % MICROSECONDS == 0 and abs(moment - timestamp) < PROMPT_MICROSECONDS


def _accept(given: HistoryEvent, settings: Settings, entered: int, undated: int, arrival: int) -> Event:
    if isinstance(given, EventInput) and given.user_id is None and given.session_id is None:
        raise FieldError("user_id", "give a user_id or a session_id")

    rating = None
    if given.rating is not None:
        try:
            rating = settings.rating_value(given.rating)
        except VicinoError as error:
            raise FieldError("rating", str(error)) from None
        if not abs(rating) <= limits.RATING_MAGNITUDE:
            raise FieldError("rating", f"must be a finite number within ±{limits.RATING_MAGNITUDE:g}")

    kind = given.type.lower() if given.type is not None else VIEW if rating is None else RATING
    if kind == RATING and rating is None:
        raise FieldError("rating", "an event of type `rating` needs one")
    if kind not in settings.weights and kind not in (RATING, IMPRESSION):
        known = ", ".join(settings.event_types)
        raise FieldError("type", f"{kind!r} is not one of {known}; the `weights` setting adds types")

    timestamp = undated if given.timestamp is None else given.timestamp
    if timestamp < 0:
        raise FieldError("timestamp", "is before 1970")
    if timestamp > entered + limits.CLOCK_LEAD_SECONDS * MICROSECONDS:
        raise FieldError("timestamp", f"is more than {limits.CLOCK_LEAD_SECONDS // 60} minutes in the future")
    ids = given.user_id, given.session_id, given.item_id
    return Event(*ids, kind, rating, min(timestamp, entered), arrival, given.strength)
