"""What the streams still hold. Anything trimmed from them is in the log already."""

from collections.abc import Iterator
from typing import Any

import redis

from vicino_core.events import Event
from vicino_core.store.entries import Entry, Notice, decode_notice, decode_rows, readable
from vicino_core.store.keys import Keys

START = b"0-0"
_ENTRIES_PER_READ = 250


def entries_after(client: redis.Redis, stream: str, after: bytes = START) -> Iterator[list[Entry]]:
    """Up to the entry that is the last one now, so that steady writes cannot keep this going."""
    newest: Any = client.xrevrange(stream, count=1)
    while newest and after != newest[0][0]:
        entries: Any = client.xrange(stream, b"(" + after, newest[0][0], count=_ENTRIES_PER_READ)
        if not entries:
            return
        yield entries
        after = entries[-1][0]


def retained_events(client: redis.Redis, keys: Keys) -> Iterator[list[Event]]:
    for partition in keys.partitions:
        for entries in entries_after(client, keys.events(partition)):
            yield [Event(*row) for rows in readable(entries, decode_rows) for row in rows]


def retained_notices(client: redis.Redis, keys: Keys) -> tuple[list[Notice], bytes]:
    """The notices, and the id after which later ones will come."""
    entries = [entry for some in entries_after(client, keys.catalogue) for entry in some]
    return readable(entries, decode_notice), entries[-1][0] if entries else START
