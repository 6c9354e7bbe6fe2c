"""What the streams hold. An entry is one request's writes, as JSON in a field named for its format."""

import re
import struct
from base64 import b64encode
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from types import GenericAlias
from typing import Annotated, Any, NamedTuple, TypeVar, get_type_hints

import orjson
from pydantic import Field, Json, TypeAdapter

from vicino_core.catalogue.changes import ItemChange
from vicino_core.events.event import ERASE, Arrival, Event
from vicino_core.events.records import pack_record
from vicino_core.redis_store.keys import FIELD_SEPARATOR, Keys

FORMAT_FIELD = b"v1"
# How long an archived catalogue update stays in its stream. A server that is further behind reads the log.
UPDATE_KEPT_SECONDS = 600
EVENTS_PER_ENTRY = 100
# As Redis sends it: the id, and then names and values in turn.
StreamEntry = tuple[bytes, Sequence[bytes]]
T = TypeVar("T")

_USER, _SESSION, _TYPE = map(Event._fields.index, ("user_id", "session_id", "type"))
_DIGEST = re.compile("[0-9a-f]{32}")
_pack_head = struct.Struct("<32s32sH").pack
_UPDATE = TypeAdapter(tuple[list[ItemChange], dict[str, Arrival]])
_FIELDS = TypeAdapter(Json[dict[str, Any]])


def rows_reader(row_type: type) -> Callable[[bytes], list[Any]]:
    """A function that checks a JSON list of rows of a named tuple.

    Plain tuples are read much faster. The named tuple itself takes the rows of an earlier release, which lack
    the newest fields.
    """
    plain = GenericAlias(tuple, tuple(get_type_hints(row_type, include_extras=True).values()))
    either: Any = Annotated[
        GenericAlias(list, plain) | GenericAlias(list, row_type), Field(union_mode="left_to_right")
    ]
    return TypeAdapter(either).validate_json


_read_events = rows_reader(Event)


class CatalogueUpdate(NamedTuple):
    """An entry of the catalogue stream: what every server must know at once."""

    items: Sequence[ItemChange] = ()
    erased: Mapping[str, int] = {}  # the arrival of each erasure, by digest


def pack(owner: str, record: bytes, field: str) -> bytes:
    """One change to a profile, as merge.lua reads it."""
    name = field.encode()
    return _pack_head(owner.encode(), record, len(name)) + name


def pack_event(event: Event) -> bytes:
    return pack(event.owner, pack_record(event), event.type + FIELD_SEPARATOR + event.item_id)


def encode_events(events: Iterable[Event], keys: Keys) -> Iterator[tuple[int, dict[Any, Any]]]:
    """Each entry, with its partition. It has its events as JSON for the log, and packed for the script."""
    by_partition = defaultdict(list)
    for event in events:
        by_partition[keys.partition_of(event.owner)].append(event)
    for partition, own in by_partition.items():
        for first in range(0, len(own), EVENTS_PER_ENTRY):
            some = own[first : first + EVENTS_PER_ENTRY]
            rows, packed = orjson.dumps([*map(tuple, some)]), b"".join(map(pack_event, some))
            yield partition, {FORMAT_FIELD: rows, b"packed": packed}


def decode_rows(entry: StreamEntry) -> list[Any]:
    """The fields of each event, in the order of `Event`."""
    rows = _read_events(content_of(entry))
    for row in rows:
        if row[_USER] is None and row[_SESSION] is None:
            raise ValueError("an event has neither a user nor a session")
        if row[_TYPE] == ERASE and not _DIGEST.fullmatch(row[_USER] or ""):
            raise ValueError("an erasure has no digest")
    return rows


def content_of(entry: StreamEntry) -> bytes:
    return entry[1][1] if entry[1][0] == FORMAT_FIELD else b""


def encode_update(update: CatalogueUpdate) -> dict[Any, Any]:
    content = [[change[:-1] for change in update.items], update.erased]
    return {FORMAT_FIELD: orjson.dumps(content, default=lambda packed: b64encode(packed).decode())}


def decode_update(entry: StreamEntry) -> CatalogueUpdate:
    """A catalogue update.

    Each change takes its arrival from the entry's id, so all readers order them alike.
    """
    rows, erased = _UPDATE.validate_json(content_of(entry))
    milliseconds, sequence = id_parts(entry[0])
    changes = [row._replace(arrival=milliseconds * 10**6 + sequence) for row in rows]
    for change in changes:
        _FIELDS.validate_python(change.fields or "{}")
    return CatalogueUpdate(changes, erased)


def id_parts(entry_id: bytes) -> tuple[int, int]:
    milliseconds, sequence = entry_id.split(b"-")
    return int(milliseconds), int(sequence)


def readable(entries: Iterable[StreamEntry], decode: Callable[[StreamEntry], T]) -> list[T]:
    """The entries that make sense. The archiver keeps the others as dead letters."""
    contents = []
    for entry in entries:
        try:
            contents.append(decode(entry))
        except ValueError:
            continue
    return contents
