"""Events and items as callers send them, and their checks."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from numbers import Integral, Real
from typing import Annotated, Any

import orjson
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema, field_validator

from vicino_core import limits
from vicino_core.errors import FieldError, VicinoError
from vicino_core.events import MICROSECONDS, RATING, VIEW, Event, now, stamp_arrivals
from vicino_core.settings import Settings

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# 10^11 seconds is the year 5138, and 10^11 milliseconds is 1973, so the size gives the unit away.
UNIX_TIME_UNITS = ((1e11, 1e6), (1e14, 1e3), (1e17, 1.0), (math.inf, 1e-3))


def id_text(value: Any) -> Any:
    """A whole number stands for its digits. Anything else is left for the string check."""
    if type(value) is str or isinstance(value, bool):
        return value
    if isinstance(value, Integral) or (
        isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    ):
        return str(int(value))
    return value


def _rating(value: Any) -> float | str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool) or not isinstance(value, Real):
        raise ValueError("must be a number or a label")
    return float(value)


def microseconds(value: Any) -> int | None:
    if value is None:
        return None
    try:
        if isinstance(value, str):
            value = float(value) if value.replace(".", "", 1).isdigit() else datetime.fromisoformat(value)
        if isinstance(value, datetime):
            return (value.replace(tzinfo=value.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)
        if not isinstance(value, bool):
            return round(value * next(factor for bound, factor in UNIX_TIME_UNITS if value < bound))
    except (ValueError, TypeError, OverflowError, StopIteration):
        pass
    raise ValueError("must be Unix time or ISO 8601")


Id = Annotated[
    str,
    Field(min_length=1, max_length=limits.ID_LENGTH),
    BeforeValidator(id_text),
    WithJsonSchema({"type": ["string", "integer"], "minLength": 1, "maxLength": limits.ID_LENGTH}),
]
Tag = Annotated[str, Field(min_length=1, max_length=limits.ID_LENGTH)]


class Input(BaseModel):
    # An unknown name is most often a typing mistake, which would otherwise lose data in silence.
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class HistoryEvent(Input):
    """An event whose user goes without saying."""

    item_id: Id
    rating: Annotated[float | str | None, BeforeValidator(_rating)] = Field(
        default=None, description="A number, or a label of the scale."
    )
    type: str | None = Field(
        default=None, max_length=64, description="By default `rating` with a rating, and `view` without."
    )
    timestamp: Annotated[
        int | None, BeforeValidator(microseconds), WithJsonSchema({"type": ["number", "string", "null"]})
    ] = Field(
        default=None, description="Unix time or ISO 8601 (UTC unless it says otherwise). By default, now."
    )
    user_id: Id | None = None
    session_id: Id | None = None


class EventInput(HistoryEvent):
    """One thing that a user, or a session without a user, did with an item."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"user_id": "ada", "item_id": "1", "rating": 5}]}
    )


class ItemInput(Input):
    item_id: Id
    title: str | None = Field(default=None, max_length=limits.TITLE_LENGTH)
    tags: list[Tag] | None = Field(default=None, max_length=limits.TAGS_PER_ITEM)
    available: bool | None = Field(default=None, strict=True)
    fields: dict[str, Any] | None = Field(default=None, description="Anything else, passed through.")

    @field_validator("fields")
    @classmethod
    def _check_size(cls, fields: dict[str, Any] | None) -> dict[str, Any] | None:
        level: list[Any] = [fields]
        for _ in range(limits.FIELDS_NESTING + 1):
            nested = (v.values() if isinstance(v, dict) else v for v in level if isinstance(v, dict | list))
            level = [inner for values in nested for inner in values]
        if level:
            raise ValueError(f"is nested more than {limits.FIELDS_NESTING} deep")
        if len(orjson.dumps(fields)) > limits.FIELDS_BYTES:
            raise ValueError(f"takes more than {limits.FIELDS_BYTES} bytes")
        return fields


def accept_events(inputs: Sequence[HistoryEvent], settings: Settings, field: str = "") -> list[Event]:
    """Check and stamp events at their entry. One bad event refuses them all."""
    entered, first_arrival = now(), stamp_arrivals(len(inputs))
    events = []
    for position, given in enumerate(inputs):
        try:
            events.append(_accept(given, settings, entered, first_arrival + position))
        except FieldError as error:
            place = f"{field}[{position}]." if field or len(inputs) > 1 else ""
            raise FieldError(place + error.field, error.cause) from None
    return events


def _accept(given: HistoryEvent, settings: Settings, entered: int, arrival: int) -> Event:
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
    if kind != RATING and kind not in settings.weights:
        known = ", ".join([RATING, *settings.weights])
        raise FieldError("type", f"{kind!r} is not one of {known}; the `weights` setting adds types")

    timestamp = entered if given.timestamp is None else given.timestamp
    if timestamp < 0:
        raise FieldError("timestamp", "is before 1970")
    if timestamp > entered + limits.CLOCK_LEAD_SECONDS * MICROSECONDS:
        raise FieldError("timestamp", f"is more than {limits.CLOCK_LEAD_SECONDS // 60} minutes in the future")
    return Event(
        given.user_id, given.session_id, given.item_id, kind, rating, min(timestamp, entered), arrival
    )
