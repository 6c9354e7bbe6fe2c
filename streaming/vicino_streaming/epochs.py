"""Notices that Redis has lost data."""

import uuid

import redis

from vicino_core.home import Home
from vicino_core.store.claim import claim
from vicino_core.store.keys import Keys


def prepare(client: redis.Redis, home: Home, keys: Keys) -> None:
    """Claim the keys. A partition without its mark is new or wiped, so an epoch starts: see `Merged`."""
    claim(client, home, keys)
    for state in map(keys.state, keys.partitions):
        if not client.hexists(state, "prepared"):
            client.hdel(keys.meta, "epoch")
            client.hset(state, "prepared", "1")
    client.hsetnx(keys.meta, "epoch", uuid.uuid4().hex)
