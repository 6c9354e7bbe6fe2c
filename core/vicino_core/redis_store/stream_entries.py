"""What the streams hold. An entry is one request's writes, as JSON in a field named for its format."""

import re
import struct
from base64 import b64encode
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from operator import attrgetter
from types import GenericAlias
from typing import Annotated, Any, NamedTuple, get_type_hints

import orjson
from pydantic import Field, Json, TypeAdapter

from vicino_core.catalogue.changes import ItemChange
from vicino_core.catalogue.placements import PlacementChange
from vicino_core.events.event import ERASE, MERGE, Arrival, Event, claim_of
from vicino_core.events.records import pack_record
from vicino_core.redis_store.keys import FIELD_SEPARATOR, Keys

FORMAT_FIELD = b"v1"
# How long an archived catalogue update stays in its stream. A server that is further behind reads the log.
UPDATE_KEPT_SECONDS = 600
EVENTS_PER_ENTRY = 100
# As Redis sends it: the id, and then names and values in turn.
StreamEntry = tuple[bytes, Sequence[bytes]]

_USER, _SESSION, _ITEM, _TYPE = map(Event._fields.index, ("user_id", "session_id", "item_id", "type"))
_arrival, _time = attrgetter("arrival"), attrgetter("timestamp", "arrival")
_DIGEST = re.compile("[0-9a-f]{32}")
_pack_head = struct.Struct("<32s32sH").pack
# Starts the field of a change to a guest, whose keys expire.
GUEST_MARK = "~"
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
    erased: Mapping[str, Arrival] = {}  # the arrival of each erasure, by digest
    placements: Sequence[PlacementChange] = ()
    merged: Sequence[str] = ()  # the digests of users who were merged into others


_UPDATE = TypeAdapter(CatalogueUpdate)


def pack(owner: str, record: bytes, field: str) -> bytes:
    """One change to a profile, as merge.lua reads it."""
    name = field.encode()
    return _pack_head(owner.encode(), record, len(name)) + name


def pack_event(event: Event) -> bytes:
    if event.type == MERGE:
        return pack_claim(event, "$link")
    mark = GUEST_MARK if event.user_id is None else ""
    return pack(event.owner, pack_record(event), mark + event.type + FIELD_SEPARATOR + event.item_id)


def pack_claim(claim: Event, action: str) -> bytes:
    """A claim, as a change to its child."""
    mark = "" if claim.session_id is None else GUEST_MARK
    return pack(claim.child, pack_record(claim), mark + action + FIELD_SEPARATOR + claim.owner)


def pack_recall(event: Event) -> bytes:
    """The change that takes this very event out of its owner's profile."""
    return pack_event(event._replace(type=f"$recall{FIELD_SEPARATOR}{event.type}"))


def changes_of(events: Iterable[Event]) -> Iterator[tuple[bytes, Event | None]]:
    """Each event packed, with its row for the log. The claims that they make follow, and need no row."""
    logins: dict[tuple[str, str], list[Event]] = defaultdict(list)
    for event in events:
        yield pack_event(event), event
        if event.user_id is not None and event.session_id is not None and event.type != MERGE:
            logins[event.user_id, event.session_id].append(event)
    for ids, own in logins.items():
        claims = [claim_of(*ids, event.timestamp, event.arrival) for event in own]
        for claim in dict.fromkeys([min(claims, key=_arrival), max(claims, key=_time)]):
            yield pack_event(claim), None


def encode_events(events: Iterable[Event], keys: Keys) -> Iterator[tuple[int, dict[Any, Any]]]:
    """Each entry, with its partition. It has its events as JSON for the log, and packed for the script."""
    return _entries(changes_of(events), keys)


def encode_recalls(events: Iterable[Event], keys: Keys) -> Iterator[tuple[int, dict[Any, Any]]]:
    """Entries that take these very events out of their users' profiles."""
    return _entries(((pack_recall(event), None) for event in events), keys)


def partition_of(packed: bytes, keys: Keys) -> int:
    return keys.partition_of(packed[:8].decode())


def _entries(
    changes: Iterable[tuple[bytes, Event | None]], keys: Keys
) -> Iterator[tuple[int, dict[Any, Any]]]:
    by_partition = defaultdict(list)
    for change in changes:
        by_partition[partition_of(change[0], keys)].append(change)
    for partition, own in by_partition.items():
        for first in range(0, len(own), EVENTS_PER_ENTRY):
            packed, rows = zip(*own[first : first + EVENTS_PER_ENTRY], strict=True)
            content = orjson.dumps([*map(tuple, filter(None, rows))])
            yield partition, {FORMAT_FIELD: content, b"packed": b"".join(packed)}


def decode_rows(entry: StreamEntry) -> list[Any]:
    """The fields of each event, in the order of `Event`."""
    rows = _read_events(content_of(entry))
    for row in rows:
        if row[_USER] is None and row[_SESSION] is None:
            raise ValueError("an event has neither a user nor a session")
        if row[_TYPE] == ERASE and not _DIGEST.fullmatch(row[_USER] or ""):
            raise ValueError("an erasure has no digest")
        if row[_TYPE] == MERGE and not (row[_USER] and (row[_SESSION] or _DIGEST.fullmatch(row[_ITEM]))):
            raise ValueError("a merge lacks one of its owners")
    return rows


def content_of(entry: StreamEntry) -> bytes:
    return entry[1][1] if entry[1][0] == FORMAT_FIELD else b""


def encode_update(update: CatalogueUpdate) -> dict[Any, Any]:
    items, placements = ([change[:-1] for change in own] for own in (update.items, update.placements))
    content = [items, update.erased, placements, update.merged]
    return {FORMAT_FIELD: orjson.dumps(content, default=lambda packed: b64encode(packed).decode())}


def decode_update(entry: StreamEntry) -> CatalogueUpdate:
    """A catalogue update.

    Each change takes its arrival from the entry's id, so all readers order them alike.
    """
    update = _UPDATE.validate_json(content_of(entry))
    milliseconds, sequence = id_parts(entry[0])
    arrival = milliseconds * 10**6 + sequence
    for content in (*(row.fields for row in update.items), *(row.content for row in update.placements)):
        _FIELDS.validate_python(content or "{}")
    return update._replace(
        items=[row._replace(arrival=arrival) for row in update.items],
        placements=[row._replace(arrival=arrival) for row in update.placements],
    )


def id_parts(entry_id: bytes) -> tuple[int, int]:
    milliseconds, sequence = entry_id.split(b"-")
    return int(milliseconds), int(sequence)


def readable[T](entries: Iterable[StreamEntry], decode: Callable[[StreamEntry], T]) -> list[T]:
    """The entries that make sense. The archiver keeps the others as dead letters."""
    contents = []
    for entry in entries:
        try:
            contents.append(decode(entry))
        except ValueError:
            continue
    return contents
