"""The health of Redis and its streams."""

import time
from collections.abc import Mapping
from typing import Any

import redis

from vicino_core.eventlog.log import Log
from vicino_core.home import Home
from vicino_core.redis_store.checkpoint import Checkpoint, SyncState
from vicino_core.redis_store.claim import foreign_keys, is_ours
from vicino_core.redis_store.connection import each_server
from vicino_core.redis_store.cursors import START
from vicino_core.redis_store.fitness import check_servers, info_of
from vicino_core.redis_store.keys import Keys
from vicino_core.redis_store.merged_imports import MergedImports
from vicino_core.redis_store.stream_entries import id_parts
from vicino_core.settings import Settings
from vicino_ops.health.facts import Health, duration

_LONGEST_LAG_SECONDS = 30.0
_DEAD_LETTER_NEWS_SECONDS = 24 * 3600


def check_redis(health: Health, client: redis.Redis, home: Home, settings: Settings) -> None:
    """Add Redis's figures and problems to `health`."""
    keys = Keys.of(home, settings)
    if not is_ours(client, home, keys):
        raise foreign_keys(keys)
    health.redis_up = True
    _check_streams(health, client, keys, settings.max_backlog)

    merged = MergedImports.of(client.hget(keys.meta, "epoch"), client.hgetall(keys.merged))
    is_behind = Checkpoint.read(home).sync_state_of(client, keys) is SyncState.BEHIND
    health.profiles_complete = not is_behind and merged.is_level_with(Log(home))
    if is_behind:
        health.problems.append("Redis is behind the log, so lists are not personal until a worker mends it.")
    elif not health.profiles_complete:
        health.problems.append(
            "Redis does not have all the profiles yet. The worker merges them from the log."
        )

    if servers := [memory for server in each_server(client) if (memory := info_of(server, "memory"))]:
        health.redis_memory_bytes = sum(memory["used_memory"] for memory in servers)
    if any(0 < 0.9 * memory.get("maxmemory", 0) < memory["used_memory"] for memory in servers):
        health.problems.append("Redis is close to its maxmemory, at which writes answer 503.")
    health.notes += check_servers(client, durable=settings.durable_redis)


def _check_streams(health: Health, client: redis.Redis, keys: Keys, max_backlog: int) -> None:
    streams = {keys.events(partition): keys.state(partition) for partition in keys.partitions}
    lengths: Any = [client.xlen(stream) for stream in streams]
    waiting_updates: Any = client.hget(keys.meta, "waiting") or 0
    health.backlog_entries = sum(lengths)
    if max(*lengths, int(waiting_updates)) >= max_backlog:
        health.problems.append("The backlog is full, so writes answer 503 until the worker catches up.")

    # Redis dates events and dead letters by its own clock. The API dates catalogue changes.
    seconds, microseconds = client.time()
    now = seconds + microseconds / 1e6
    health.nearline_lag_seconds = _lag(client, streams, "applied", now)
    health.archive_lag_seconds = max(
        _lag(client, streams, "archived", now),
        _lag(client, {keys.catalogue: keys.meta}, "archived", time.time()),
    )
    for lag, place in (health.nearline_lag_seconds, "profiles"), (health.archive_lag_seconds, "log"):
        if lag > _LONGEST_LAG_SECONDS:
            health.problems.append(f"Writes have waited {duration(lag)} to reach the {place}.")

    letters: Any = client.xlen(keys.dead_letters)
    newest: Any = client.xrevrange(keys.dead_letters, count=1)
    health.dead_letters = letters
    if newest:
        is_news = _age(newest[0][0], now) < _DEAD_LETTER_NEWS_SECONDS
        (health.problems if is_news else health.notes).append(
            f"Unreadable stream entries are kept as dead letters in {keys.dead_letters}: {letters:,}."
        )


def _lag(client: redis.Redis, states: Mapping[str, str], cursor_name: str, now: float) -> float:
    """The age of the oldest entry past the cursor. It is 0 only if there is none."""
    ages = [0.0]
    for stream, state in states.items():
        cursor: Any = client.hget(state, cursor_name) or START
        waiting: Any = client.xrange(stream, b"(" + cursor, count=1)
        ages += [max(_age(entry[0], now), 0.001) for entry in waiting]
    return max(ages)


def _age(entry_id: bytes, now: float) -> float:
    return now - id_parts(entry_id)[0] / 1_000
