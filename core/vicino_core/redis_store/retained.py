"""What the streams still hold. Anything trimmed from them is in the log already."""

from collections.abc import Iterator
from typing import Any

import redis

from vicino_core.events.event import Event
from vicino_core.redis_store.cursors import START
from vicino_core.redis_store.keys import Keys
from vicino_core.redis_store.stream_entries import (
    CatalogueUpdate,
    StreamEntry,
    decode_rows,
    decode_update,
    readable,
)

# An entry holds one event or a hundred, so each read goes by the size of the one before.
_FIRST_ENTRIES, _BYTES_PER_READ = 100, 2**20


def entries_after(client: redis.Redis, stream: str, after: bytes = START) -> Iterator[list[StreamEntry]]:
    """A stream's entries in pages, up to its last one now, so that steady writes cannot keep this going."""
    newest: Any = client.xrevrange(stream, count=1)
    count = _FIRST_ENTRIES
    while newest and after != newest[0][0]:
        entries: Any = client.xrange(stream, b"(" + after, newest[0][0], count=count)
        if not entries:
            return
        yield entries
        after, count = entries[-1][0], next_page_size(entries, count)


def next_page_size(entries: list[StreamEntry], count: int) -> int:
    """How many entries make about a mebibyte, going by the `count` that were just read."""
    size = sum(len(part) for _, fields in entries[::10] for part in fields) / len(entries[::10])
    return min(16 * count, 1 + int(_BYTES_PER_READ / (size + 100)))


def retained_events(client: redis.Redis, keys: Keys) -> Iterator[list[Event]]:
    for partition in keys.partitions:
        for entries in entries_after(client, keys.events(partition)):
            yield [Event(*row) for rows in readable(entries, decode_rows) for row in rows]


def retained_updates(client: redis.Redis, keys: Keys) -> tuple[list[CatalogueUpdate], bytes]:
    """The catalogue updates in the stream, and the id after which later ones will come."""
    entries = [entry for some in entries_after(client, keys.catalogue) for entry in some]
    return readable(entries, decode_update), entries[-1][0] if entries else START
