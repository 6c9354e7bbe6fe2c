"""The consumer groups, and reading as one of them."""

import uuid
from typing import Any

import redis

from vicino_core.home import Home
from vicino_core.store.claim import claim
from vicino_core.store.entries import Entry
from vicino_core.store.keys import ARCHIVER_GROUP, WORKER_GROUP, Keys

# All processes read under one consumer name. Applying or archiving an entry twice does no harm, so
# whoever is alive simply rereads what is pending, and nothing has to be claimed from the dead.
_CONSUMER = "any"
PENDING, NEW = "0", ">"


def groups_by_stream(keys: Keys) -> dict[str, tuple[str, ...]]:
    events: dict[str, tuple[str, ...]] = {
        keys.events(p): (WORKER_GROUP, ARCHIVER_GROUP) for p in keys.partitions
    }
    return events | {keys.catalogue: (ARCHIVER_GROUP,)}


def prepare(client: redis.Redis, home: Home, keys: Keys) -> None:
    """Make what is missing. A missing group means that data may be missing too, so a new epoch starts."""
    claim(client, home, keys)
    for stream, groups in groups_by_stream(keys).items():
        found: Any = client.xinfo_groups(stream) if client.exists(stream) else []
        for group in set(groups) - {info["name"].decode() for info in found}:
            client.hdel(keys.meta, "epoch")
            try:
                client.xgroup_create(stream, group, id="0", mkstream=True)
            except redis.ResponseError as error:
                if "BUSYGROUP" not in str(error):
                    raise
    client.hsetnx(keys.meta, "epoch", uuid.uuid4().hex)


def read_group(
    client: redis.Redis, stream: str, group: str, which: str, count: int, block_ms: int | None = None
) -> list[Entry]:
    reply: Any = client.xreadgroup(group, _CONSUMER, {stream: which}, count=count, block=block_ms)
    return reply[0][1] if reply else []
