"""A change to the catalogue: as a caller sends it, and as it is stored."""

from contextlib import suppress
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
import orjson
from pydantic import AfterValidator, Base64Bytes, Field, field_validator

from vicino_core import limits
from vicino_core.arrow_rows import schema_of
from vicino_core.events.timestamps import CalendarMoment
from vicino_core.inputs import Id, Input, Tag

VECTOR_TYPE = np.dtype("<f4")
Coordinate = Annotated[float, Field(ge=-limits.RATING_MAGNITUDE, le=limits.RATING_MAGNITUDE)]


def _check_vector(packed: bytes) -> bytes:
    if not np.isfinite(np.frombuffer(packed, VECTOR_TYPE)).all():
        raise ValueError("a vector holds a value that is no finite number")
    return packed


# In a stream entry's JSON it is Base64.
PackedVector = Annotated[Base64Bytes, AfterValidator(_check_vector)]


class ItemInput(Input):
    """An item, or some of its values, as a caller sends it."""

    item_id: Id
    title: str | None = Field(default=None, max_length=limits.TITLE_LENGTH)
    tags: list[Tag] | None = Field(default=None, max_length=limits.TAGS_PER_ITEM)
    description: str | None = Field(
        default=None, max_length=limits.DESCRIPTION_LENGTH, description="Text or HTML, read like the title."
    )
    vector: list[Coordinate] | None = Field(
        default=None,
        max_length=limits.VECTOR_LENGTH,
        fail_fast=True,
        description="Your own embedding. Vectors of one length are compared by their cosine.",
    )
    available: bool | None = Field(default=None, strict=True)
    blocked: bool | None = Field(
        default=None, strict=True, description="Never list it. It stays as it is until it is given again."
    )
    published_at: CalendarMoment = Field(
        default=None,
        description="Unix time or ISO 8601. It gives the item's age, and its place in new items.",
    )
    fields: dict[str, Any] | None = Field(default=None, description="Anything else, passed through.")

    @field_validator("fields")
    @classmethod
    def _check_size(cls, fields: dict[str, Any] | None) -> dict[str, Any] | None:
        size = None
        with suppress(orjson.JSONEncodeError):
            size = len(orjson.dumps(fields))
        # First, since walking a huge value would hold up every other request.
        if size and size > limits.FIELDS_BYTES:
            raise ValueError(f"takes more than {limits.FIELDS_BYTES} bytes")
        level: list[Any] = [fields]
        for _ in range(limits.FIELDS_NESTING + 1):
            nested = (v.values() if isinstance(v, dict) else v for v in level if isinstance(v, dict | list))
            level = [inner for values in nested for inner in values]
        if level:
            raise ValueError(f"is nested more than {limits.FIELDS_NESTING} deep")
        if size is None:
            raise ValueError("holds a value that is not JSON")
        return fields


Action = Literal["put", "patch", "remove", "enter", "update", "drop"]
PUT: Action = "put"
PATCH: Action = "patch"
REMOVE: Action = "remove"
# A feed's changes. None brings back a removed item, and in an update an empty value stands for none.
ENTER: Action = "enter"  # a patch that ends a drop
UPDATE: Action = "update"  # a patch that leaves the item's age alone
DROP: Action = "drop"


class ItemChange(NamedTuple):
    """A change as it is stored. The log's columns and the checks of stream entries come from these fields.

    A new one goes before `arrival`, with the default None, which in a patch leaves a value as it is.
    """

    item_id: str
    action: Action
    title: str | None = None
    tags: list[str] | None = None
    available: bool | None = None
    fields: str | None = None  # a JSON object
    description: str | None = None
    vector: PackedVector | None = None  # as VECTOR_TYPE, which loads far faster than a list of numbers
    published_at: int | None = None  # Unix microseconds
    blocked: bool | None = None  # None leaves it as it is, whatever the action
    arrival: int = 0  # last, since a stream entry leaves it out

    @classmethod
    def of(cls, given: ItemInput, action: Action, arrival: int = 0) -> Self:
        fields = None if given.fields is None else orjson.dumps(given.fields).decode()
        vector = None if given.vector is None else np.array(given.vector, VECTOR_TYPE).tobytes()
        values: dict[str, Any] = vars(given) | {"fields": fields, "vector": vector}
        return cls(action=action, arrival=arrival, **values)


ITEM_SCHEMA = schema_of(ItemChange)
