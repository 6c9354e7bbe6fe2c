"""Marks the keys under a prefix as one home's."""

import uuid
from typing import Any

import redis

from vicino_core.errors import VicinoError
from vicino_core.home import Home
from vicino_core.redis_store.keys import Keys
from vicino_core.redis_store.lua import write_even_if_full
from vicino_core.redis_store.migrations import current_format, migrate

_FIELDS = ("home", "format", "instance")


def claim(client: redis.Redis, home: Home, keys: Keys) -> str:
    """Take the keys, in this release's format, or refuse if they are another's. Returns their `instance`."""
    found: Any = client.hmget(keys.meta, _FIELDS)
    if None in found and found[0] in (None, home.id.encode()):
        for name, value in zip(_FIELDS, (home.id, current_format(), uuid.uuid4().hex), strict=True):
            write_even_if_full(client, "HSETNX", keys.meta, name, value)
        return claim(client, home, keys)
    owner, version, instance = found
    if owner != home.id.encode():
        raise foreign_keys(keys)
    if int(version) != current_format():
        migrate(client, home, keys)
    return str(instance.decode())


def is_ours(client: redis.Redis, home: Home, keys: Keys) -> bool:
    """Whether these keys are this home's. Keys that no home has claimed yet count as ours."""
    return client.hget(keys.meta, "home") in (None, home.id.encode())


def foreign_keys(keys: Keys) -> VicinoError:
    """The error for keys that are another home's."""
    return VicinoError(
        f"The Redis keys under `{keys.prefix}:` belong to another Vicino home. "
        "Give this home its own with the redis_prefix setting, or another database."
    )
