"""Whether a Redis server can keep Vicino's promises."""

from contextlib import suppress
from typing import Any

import redis

from vicino_core.errors import VicinoError
from vicino_core.redis_store.connection import each_server

OLDEST_VERSION = 7
_NEEDED = {"appendonly": "yes", "appendfsync": "always", "maxmemory-policy": "noeviction"}


def check_servers(client: redis.Redis, *, durable: bool) -> list[str]:
    """Refuse a Redis that is too old or, if it must be `durable`, could lose an acknowledged event.

    Returns the doubts that remain, in plain words.
    """
    doubts = []
    for server in each_server(client):
        _check_version(server)
        found = _visible_settings(server)
        wrong = [
            f"`{name} {value}` (it has {found[name]})"
            for name, value in _NEEDED.items()
            if found.get(name, value) != value
        ]
        hidden = [f"`{name} {value}`" for name, value in _NEEDED.items() if name not in found]
        if wrong:
            doubts.append(f"This Redis can lose acknowledged events. It needs {' and '.join(wrong)}.")
            if durable:
                raise VicinoError(f"{doubts[-1]} To accept the risk, set durable_redis to false.")
        elif hidden and durable:
            doubts.append(f"Redis does not show its settings. Make sure that it has {', '.join(hidden)}.")
    return list(dict.fromkeys(doubts))


def info_of(server: redis.Redis, section: str) -> dict[str, Any]:
    """A section of INFO. It is empty for a user who lacks the `@dangerous` commands."""
    with suppress(redis.ResponseError):
        found: Any = server.info(section)
        return dict(found)
    return {}


def _check_version(server: redis.Redis) -> None:
    try:
        # Every user may say HELLO. Servers before 6.2 do not know it in this form.
        reply: Any = server.execute_command("HELLO")
        version = dict(zip(reply[::2], reply[1::2], strict=True))[b"version"].decode()
    except redis.ResponseError:
        version = str(info_of(server, "server").get("redis_version", OLDEST_VERSION))
    if int(version.partition(".")[0]) < OLDEST_VERSION:
        raise VicinoError(
            f"This Redis has version {version}. Vicino needs Redis {OLDEST_VERSION}.0 or Valkey."
        )


def _visible_settings(server: redis.Redis) -> dict[str, str]:
    """The durability settings that a server shows.

    Hosted ones switch CONFIG off, but INFO has two of the three.
    """
    with suppress(redis.ResponseError):
        found: Any = server.config_get(*_NEEDED)
        return dict(found)
    shown = {
        "appendonly": {0: "no", 1: "yes"}.get(info_of(server, "persistence").get("aof_enabled", -1)),
        "maxmemory-policy": info_of(server, "memory").get("maxmemory_policy"),
    }
    return {name: value for name, value in shown.items() if value}
