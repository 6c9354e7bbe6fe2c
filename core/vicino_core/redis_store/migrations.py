"""Brings the keys that an earlier release wrote up to this release's format.

The n-th step takes them from version n to n + 1. The new version is noted only after the step, so a step
that was killed runs again, and must be safe to repeat.
"""

from collections.abc import Callable
from typing import Any

import redis

from vicino_core.home import Home
from vicino_core.home.locks import Lock
from vicino_core.home.versioned_json import check_format
from vicino_core.redis_store.cursors import START
from vicino_core.redis_store.keys import Keys
from vicino_core.redis_store.lua import write_even_if_full


def _count_waiting_updates(client: redis.Redis, keys: Keys) -> None:
    # Imported late, since it loads Arrow, which the parent process of a server does without.
    from vicino_core.redis_store.retained import entries_after

    cursor: Any = client.hget(keys.meta, "archived") or START
    waiting = sum(map(len, entries_after(client, keys.catalogue, cursor)))
    write_even_if_full(client, "HSET", keys.meta, "waiting", waiting)


def _to_format_2(client: redis.Redis, keys: Keys) -> None:
    _count_waiting_updates(client, keys)
    # Format 1 kept no repeats. Its profiles serve as they are, while the worker adds those from the log.
    write_even_if_full(client, "HSET", keys.meta, "refill", 1)


STEPS: list[Callable[[redis.Redis, Keys], None]] = [_to_format_2]


def current_format() -> int:
    return len(STEPS) + 1


def stored_format(client: redis.Redis, keys: Keys) -> int:
    """The version of the keys. Refuses that of a newer release."""
    stored: Any = client.hget(keys.meta, "format") or current_format()
    check_format(max(int(stored), current_format()), current_format(), "The data in Redis")
    return int(stored)


def migrate(client: redis.Redis, home: Home, keys: Keys) -> None:
    """Run the steps that the keys have not had yet."""
    with home.lock(Lock.MIGRATION):
        while (version := stored_format(client, keys)) < current_format():
            STEPS[version - 1](client, keys)
            write_even_if_full(client, "HSET", keys.meta, "format", version + 1)
