"""Notices that Redis has lost data."""

import uuid

import redis

from vicino_core.home import Home
from vicino_core.store.claim import claim
from vicino_core.store.connection import primary_of
from vicino_core.store.keys import Keys


def prepare(client: redis.Redis, home: Home, keys: Keys) -> None:
    """Claim the keys. A partition without its mark is new or wiped, so an epoch starts: see `Merged`."""
    claim(client, home, keys)
    for state in map(keys.state, keys.partitions):
        # A replica that has taken over may lack events that are in the log already.
        primary = primary_of(client, state)
        if client.hget(state, "prepared") != primary.encode():
            client.hdel(keys.meta, "epoch")
            client.hset(state, "prepared", primary)
    client.hsetnx(keys.meta, "epoch", uuid.uuid4().hex)
