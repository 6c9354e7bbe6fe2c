"""Checks that a Redis is fit for a home, before anything is stored in it."""

import logging
from typing import Any

import redis

from vicino_core.durable import check_format
from vicino_core.errors import VicinoError
from vicino_core.home import Home
from vicino_core.settings import Settings
from vicino_core.store.connection import connect, each_server
from vicino_core.store.keys import REDIS_FORMAT, Keys

_NEEDED = {"appendonly": "yes", "appendfsync": "always", "maxmemory-policy": "noeviction"}

logger = logging.getLogger("vicino.redis")


def claim(client: redis.Redis, home: Home, keys: Keys) -> None:
    """Mark the keys as this home's, or refuse if they are another's."""
    for name, value in {"format": REDIS_FORMAT, "home": home.id, "partitions": keys.partition_count}.items():
        client.hsetnx(keys.meta, name, str(value))
    meta: Any = client.hgetall(keys.meta)
    check_format(int(meta.get(b"format", REDIS_FORMAT)), REDIS_FORMAT, "The data in Redis")
    if meta.get(b"home", home.id.encode()) != home.id.encode():
        raise foreign_keys(keys)


def check_fitness(home: Home, settings: Settings) -> None:
    with connect(home, settings, timeout=5) as client:
        check_durability(client, required=settings.durable_redis)
        claim(client, home, Keys.of(home, settings))


def foreign_keys(keys: Keys) -> VicinoError:
    return VicinoError(
        f"The Redis keys under `{keys.prefix}:` belong to another Vicino home. "
        "Give this home its own with the redis_prefix setting, or another database."
    )


def check_durability(client: redis.Redis, *, required: bool) -> None:
    """Refuse a Redis that could lose an acknowledged event, unless the user has accepted that."""
    for server in each_server(client):
        _check_server(server, required)


def _check_server(server: redis.Redis, required: bool) -> None:
    try:
        found: Any = server.config_get(*_NEEDED)
    except redis.ResponseError:
        wanted = ", ".join(f"{name} {value}" for name, value in _NEEDED.items())
        logger.warning("Redis does not show its settings. Make sure that it has: %s.", wanted)
        return
    wrong = [
        f"`{name} {value}` (it has {found.get(name)})"
        for name, value in _NEEDED.items()
        if found.get(name) != value
    ]
    if not wrong:
        return
    message = f"This Redis can lose acknowledged events. It needs {' and '.join(wrong)}."
    if required:
        raise VicinoError(f"{message} To accept the risk, set durable_redis to false.")
    logger.warning(message)
