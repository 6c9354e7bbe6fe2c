"""Takes what was erased out of Redis's streams and append-only files."""

import math
import time
from collections.abc import Callable, Iterable
from itertools import chain
from typing import Any

import redis

from vicino_core.errors import VicinoError
from vicino_core.events.event import Event
from vicino_core.home import Home
from vicino_core.home.heartbeat import is_working
from vicino_core.redis_store.connection import each_server
from vicino_core.redis_store.keys import Keys
from vicino_core.redis_store.lua import EVEN_IF_FULL, write_even_if_full
from vicino_core.redis_store.stream_entries import FORMAT_FIELD, encode_recalls

_DRAIN_SECONDS, _REWRITE_SECONDS = 120, 3_600
_DEAD_LETTER_SECONDS = 7 * 24 * 3600
# Trimming only marks an entry as gone, until its whole block of 4 KiB is. An entry without events that is
# larger than a block ends the block before it.
_BARRIER = FORMAT_FIELD, b"[]".ljust(2**14), b"packed", b""
# Trimming would leave the bytes of a dropped letter in its block, so the others are written anew.
_KEEP_LETTERS_FROM = """
if not redis.call('XRANGE', KEYS[1], '-', '(' .. ARGV[1], 'COUNT', 1)[1] then return end
local kept = redis.call('XRANGE', KEYS[1], ARGV[1], '+')
redis.call('DEL', KEYS[1])
for _, letter in ipairs(kept) do redis.call('XADD', KEYS[1], letter[1], unpack(letter[2])) end
"""


def drain_streams(client: redis.Redis, home: Home, keys: Keys) -> None:
    """Wait until all that the streams hold now is in the profiles and the log, and nowhere else."""
    streams = [name for name in [*map(keys.events, keys.partitions), keys.exposures] if client.xlen(name)]
    if streams and not is_working(home, "worker"):
        raise VicinoError("Redis holds events that only a worker can move to the log, and none is running.")
    barriers = {stream: write_even_if_full(client, "XADD", stream, "*", *_BARRIER) for stream in streams}
    _wait(
        lambda: not any(client.xrange(stream, "-", last, count=1) for stream, last in barriers.items()),
        _DRAIN_SECONDS,
        "The worker has not emptied the streams",
    )


def recall_events(client: redis.Redis, keys: Keys, events: Iterable[Event]) -> None:
    """Take guests' deleted events out of users' profiles, which Redis cannot once it has forgotten them."""
    for partition, entry in encode_recalls(events, keys):
        write_even_if_full(client, "XADD", keys.events(partition), "*", *chain.from_iterable(entry.items()))


def drop_dead_letters(client: redis.Redis, keys: Keys, erased_at: float) -> None:
    """Remove the dead letters past their week, and those from before the newest erasure, which may name the
    user.
    """
    age = min(_DEAD_LETTER_SECONDS, time.time() - erased_at)
    # Letters are dated by Redis's clock.
    seconds, microseconds = client.time()
    first_kept = f"{math.ceil(1_000 * (seconds - age) + microseconds / 1_000)}-0"
    client.eval(EVEN_IF_FULL + _KEEP_LETTERS_FROM, 1, keys.dead_letters, first_kept)


def rewrite_append_only_files(client: redis.Redis, home: Home) -> bool:
    """Have Redis rewrite its file, which until then has every command sent.

    False if Redis does not allow it.
    """
    # A private Redis that was killed during a rewrite has left its draft.
    drafts = list(home.redis.glob("temp-*"))
    for server in each_server(client):
        try:
            if _persistence(server)["aof_enabled"]:
                _rewrite(server)
        except redis.ResponseError as error:
            if not isinstance(error, redis.exceptions.NoPermissionError) and "unknown command" not in str(
                error
            ):
                raise
            return False
    for draft in drafts:
        draft.unlink(missing_ok=True)
    return True


def _rewrite(server: redis.Redis) -> None:
    def is_idle() -> bool:
        state = _persistence(server)
        return not state["aof_rewrite_in_progress"] and not state["aof_rewrite_scheduled"]

    started_by = server.info("server")["run_id"]
    # One that began earlier may still write what has been erased since.
    _wait(is_idle, _REWRITE_SECONDS, "Redis has not ended its own rewrite")
    server.bgrewriteaof()
    _wait(is_idle, _REWRITE_SECONDS, "Redis has not rewritten its append-only file")
    if (
        _persistence(server)["aof_last_bgrewrite_status"] != "ok"
        or server.info("server")["run_id"] != started_by
    ):
        raise VicinoError("Redis failed to rewrite its append-only file.")


def _persistence(server: redis.Redis) -> Any:
    return server.info("persistence")


def _wait(is_done: Callable[[], bool], seconds: float, complaint: str) -> None:
    deadline = time.monotonic() + seconds
    while not is_done():
        if time.monotonic() > deadline:
            raise VicinoError(f"{complaint} within {seconds:,} s.")
        time.sleep(0.05)
