"""What the streams hold. An entry is one request's writes, as JSON in a field named for its format."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

import orjson
from pydantic import Field, Json, TypeAdapter

from vicino_core.catalogue import ItemChange
from vicino_core.events import ERASE, Event
from vicino_core.limits import RATING_MAGNITUDE

FORMAT_FIELD = b"v1"
# How long an archived notice stays in its stream. A server that is further behind reads the log.
NOTICE_SECONDS = 600
Entry = tuple[bytes, Mapping[bytes, bytes]]
Content = TypeVar("Content")

_Count = Annotated[int, Field(ge=0, lt=2**63)]
_Timestamp = Annotated[int, Field(ge=0, lt=2**53)]
_Rating = Annotated[float, Field(ge=-RATING_MAGNITUDE, le=RATING_MAGNITUDE)]
_Type = Annotated[str, Field(pattern=r"^(\$delete|\$erase|\w[^|]*)$")]
_EVENTS = TypeAdapter(list[tuple[str | None, str | None, str, _Type, _Rating | None, _Timestamp, _Count]])
_Action = Literal["put", "patch", "remove"]
_ItemRow = tuple[str, _Action, str | None, list[str] | None, bool | None, str | None]
_NOTICE = TypeAdapter(tuple[list[_ItemRow], dict[str, _Count]])
_FIELDS = TypeAdapter(Json[dict[str, Any]])


class Notice(NamedTuple):
    """An entry of the catalogue stream: what every server must know at once."""

    items: Sequence[ItemChange] = ()
    erased: Mapping[str, int] = {}  # the arrival of each erasure, by digest


def encode_events(events: Iterable[Event]) -> dict[Any, Any]:
    return {FORMAT_FIELD: orjson.dumps([tuple(event) for event in events])}


def decode_events(entry: Entry) -> list[Event]:
    events = list(map(Event._make, _EVENTS.validate_json(entry[1].get(FORMAT_FIELD, b""))))
    for event in events:
        if event.user_id is None and event.session_id is None:
            raise ValueError("an event has neither a user nor a session")
        if event.type == ERASE:
            int(event.owner[:8], 16)
    return events


def encode_notice(notice: Notice) -> dict[Any, Any]:
    return {FORMAT_FIELD: orjson.dumps([[change[:-1] for change in notice.items], notice.erased])}


def decode_notice(entry: Entry) -> Notice:
    """An item change takes its arrival from the entry's id, so that all readers order changes alike."""
    rows, erased = _NOTICE.validate_json(entry[1].get(FORMAT_FIELD, b""))
    milliseconds, sequence = id_parts(entry[0])
    changes = [ItemChange(*row, milliseconds * 10**6 + sequence) for row in rows]
    for change in changes:
        _FIELDS.validate_python(change.fields or "{}")
    return Notice(changes, erased)


def id_parts(entry_id: bytes) -> tuple[int, int]:
    milliseconds, sequence = entry_id.split(b"-")
    return int(milliseconds), int(sequence)


def readable(entries: Iterable[Entry], decode: Callable[[Entry], Content]) -> list[Content]:
    """The entries that make sense. The archiver keeps the others as dead letters."""
    contents = []
    for entry in entries:
        try:
            contents.append(decode(entry))
        except ValueError:
            continue
    return contents
