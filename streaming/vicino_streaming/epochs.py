"""Notices that Redis has lost data or is not the one that the log came from, and starts a new epoch."""

import logging
import uuid
from itertools import islice
from typing import Any

import redis

from vicino_core.arrow_rows import rows_in, table_of
from vicino_core.eventlog.log import Log
from vicino_core.events.columns import EVENT_SCHEMA
from vicino_core.events.erasures import Erasures
from vicino_core.events.event import ERASE, Event
from vicino_core.events.records import view_records
from vicino_core.home import Home
from vicino_core.home.locks import Lock
from vicino_core.redis_store.checkpoint import Checkpoint, SyncState
from vicino_core.redis_store.claim import claim
from vicino_core.redis_store.connection import primary_of
from vicino_core.redis_store.cursors import read_cursors
from vicino_core.redis_store.keys import FIELD_SEPARATOR, Keys
from vicino_core.redis_store.lua import write_even_if_full
from vicino_streaming.profiles import ProfileWriter

logger = logging.getLogger("vicino.restore")


def prepare(client: redis.Redis, home: Home, keys: Keys) -> None:
    """Claim the keys, and start an epoch unless Redis is level with the log."""
    claim(client, home, keys)
    if not _is_level(client, home, keys):
        with Log(home).reading(), home.lock(Lock.ARCHIVE):
            if not _is_level(client, home, keys):
                _start_epoch(client, home, keys)


def _is_level(client: redis.Redis, home: Home, keys: Keys) -> bool:
    # A cluster's node may be wiped or fail over alone, and lose imports, which no stream counts.
    states = map(keys.state, keys.partitions)
    is_prepared = all(client.hget(s, "prepared") == primary_of(client, s).encode() for s in states)
    return is_prepared and Checkpoint.read(home).sync_state_of(client, keys) is SyncState.LEVEL


def _start_epoch(client: redis.Redis, home: Home, keys: Keys) -> None:
    """Give Redis the log's tombstones, and then a new epoch.

    Servers use it again once it has the checkpoint's.
    """
    log, checkpoint = Log(home), Checkpoint.read(home)
    tombstones = log.tombstones()
    erased = Erasures.of(tombstones)
    if missing := [e for e in _erasures_in_redis(client, keys) if e.arrival > erased.arrival_of(e.owner)]:
        log.append("events", table_of(missing, EVENT_SCHEMA))
        logger.info("Took %d erasures that the log lacked from Redis.", len(missing))
    ProfileWriter(client, keys).merge_events(rows_in(tombstones, Event), even_if_full=True)

    checkpoint.epoch = uuid.uuid4().hex
    checkpoint.last_erasure_arrival = max([erased.latest_arrival, *(event.arrival for event in missing)])
    checkpoint.cursors = [cursor.decode() for cursor in read_cursors(client, keys)[1]]
    checkpoint.write(home)
    for state in map(keys.state, keys.partitions):
        write_even_if_full(client, "HSET", state, "prepared", primary_of(client, state))
    write_even_if_full(client, "HSET", keys.meta, "epoch", checkpoint.epoch)


def _erasures_in_redis(client: redis.Redis, keys: Keys) -> list[Event]:
    """The erasures that the profiles hold. A log that was put back from a backup may lack them."""
    erasures = []
    for partition in keys.partitions:
        members: Any = client.sscan_iter(keys.tombstoned(partition), count=1_000)
        while owners := [member.decode() for member in islice(members, 1_000)]:
            pipeline = client.pipeline(transaction=False)
            for owner in owners:
                pipeline.hget(keys.profile(owner), ERASE + FIELD_SEPARATOR)
            for owner, packed in zip(owners, pipeline.execute(), strict=True):
                for record in view_records([packed] if packed else []):
                    times = int(record["timestamp"]), int(record["arrival"])
                    erasures.append(Event(owner, None, "", ERASE, None, *times))
    return erasures
