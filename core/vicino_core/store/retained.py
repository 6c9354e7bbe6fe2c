"""What the streams still hold. Anything trimmed from them is in the log already."""

from collections.abc import Iterator
from typing import Any

import redis

from vicino_core.events import Event
from vicino_core.store.entries import Entry, Notice, decode_events, decode_notice, readable
from vicino_core.store.keys import Keys

START = b"0-0"


def retained_entries(client: redis.Redis, stream: str) -> Iterator[list[Entry]]:
    """Up to the entry that is the last one now, so that steady writes cannot keep this going."""
    newest: Any = client.xrevrange(stream, count=1)
    after = START
    while newest:
        entries: Any = client.xrange(stream, b"(" + after, newest[0][0], count=1_000)
        if not entries:
            return
        yield entries
        after = entries[-1][0]


def retained_events(client: redis.Redis, keys: Keys) -> Iterator[list[Event]]:
    for partition in keys.partitions:
        for entries in retained_entries(client, keys.events(partition)):
            yield [event for events in readable(entries, decode_events) for event in events]


def retained_notices(client: redis.Redis, keys: Keys) -> tuple[list[Notice], bytes]:
    """The notices, and the id after which later ones will come."""
    entries = [entry for some in retained_entries(client, keys.catalogue) for entry in some]
    return readable(entries, decode_notice), entries[-1][0] if entries else START
