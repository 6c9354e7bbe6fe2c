"""merge.lua against its twin in the core."""

import asyncio
import uuid
from itertools import permutations

import numpy as np
import pytest
from hypothesis import HealthCheck, given
from hypothesis import settings as hypothesis_settings

from tests.support.data import event
from tests.support.histories import SECOND, USERS, histories
from vicino_core.arrow_rows import table_of
from vicino_core.events.columns import EVENT_SCHEMA
from vicino_core.events.event import DELETE, ERASE, Event, owner_digest
from vicino_core.events.records import view_records
from vicino_core.events.snapshot import Snapshot
from vicino_core.limits import RECENT_EVENTS, RECENT_EVENTS_PER_OWNER
from vicino_core.redis_store.connection import connect_async
from vicino_core.redis_store.keys import Keys
from vicino_core.redis_store.recent_window import read_recent
from vicino_core.redis_store.stream_entries import encode_events
from vicino_engine.memory_profiles import MemoryProfiles
from vicino_streaming.applier import Applier
from vicino_streaming.profiles import ProfileWriter


def through_the_stream(client, keys, events):
    for partition, entry in encode_events(events, keys):
        client.xadd(keys.events(partition), entry)
    for partition in keys.partitions:
        applier = Applier(client, keys, partition)
        while applier.step(block_ms=None):
            pass


def from_the_log(client, keys, events):
    writer, tombstones = ProfileWriter(client, keys), [e for e in events if e.type in (DELETE, ERASE)]
    writer.merge_table(table_of([e for e in events if e.type not in (DELETE, ERASE)], EVENT_SCHEMA))
    writer.merge_events(tombstones)


def recent_in_redis(home, settings, keys):
    async def read():
        async with connect_async(home, settings) as client:
            return await read_recent(client, keys)

    return asyncio.run(read())


def assert_same_window(found, expected):
    assert found.records.tobytes() == expected.records.tobytes()
    assert found.profile_lengths.tolist() == expected.profile_lengths.tolist()
    pairs = set(zip(found.owners.tolist(), expected.owners.tolist(), strict=True))
    assert len(pairs) == len(set(found.owners)) == len(set(expected.owners))
    for position in range(min(len(found.records), 30)):
        assert found.item_id_at(position) == expected.item_id_at(position)


@pytest.mark.parametrize("send", [through_the_stream, from_the_log])
@hypothesis_settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(events=histories())
def test_redis_and_the_core_merge_alike(home, settings, client, send, events):
    keys = Keys(uuid.uuid4().hex, 2)
    send(client, keys, events)
    memory = MemoryProfiles(Snapshot.of(table_of(events, EVENT_SCHEMA)))
    for user in USERS:
        stored = np.sort(view_records(client.hvals(keys.profile(owner_digest(user)))), order="arrival")
        assert stored.tobytes() == np.sort(memory.profile(user), order="arrival").tobytes()
    assert_same_window(recent_in_redis(home, settings, keys), memory.recent())


def test_a_rating_given_again_in_the_second_of_its_deletion_stands_in_any_order(client):
    def rated(rating, timestamp, delay):
        return Event("ada", None, "x", "rating", rating, timestamp, 1_000 * (SECOND + delay))

    again = rated(5.0, SECOND, 700)
    deletion = rated(None, SECOND + 500, 500)._replace(type=DELETE)
    for events in permutations([rated(1.0, SECOND + 200, 200), deletion, again, rated(1.0, SECOND, 10**8)]):
        keys = Keys(uuid.uuid4().hex, 1)
        ProfileWriter(client, keys).merge_events(events)
        stored = view_records(client.hvals(keys.profile(again.owner)))
        assert sorted(stored["arrival"].tolist()) == [deletion.arrival, again.arrival]


def test_importing_what_once_came_live_takes_no_more_room(client, keys):
    live = Event("ada", None, "x", "view", None, 10**15, 10**18 + 10**8)
    writer = ProfileWriter(client, keys)
    writer.merge_events([live])
    before = set(client.keys(keys.prefix + "*"))
    writer.merge_events([live._replace(arrival=live.arrival + 10**12)])
    assert set(client.keys(keys.prefix + "*")) == before


def test_the_window_holds_the_newest_events_however_they_fall_among_partitions(home, settings, client, keys):
    random = np.random.default_rng(0)
    crowd = [user for user in range(2_000) if keys.partition_of(owner_digest(str(user))) == 0]
    users = np.where(
        random.random(45_000) < 0.6, random.choice(crowd, 45_000), random.integers(500, size=45_000)
    )
    events = [event(str(user), str(n), timestamp=int(random.integers(50))) for n, user in enumerate(users)]
    from_the_log(client, keys, events)
    expected = MemoryProfiles(Snapshot.of(table_of(events, EVENT_SCHEMA))).recent()
    assert_same_window(recent_in_redis(home, settings, keys), expected)
    assert max(client.zcard(keys.recent(partition)) for partition in keys.partitions) == RECENT_EVENTS


def test_a_crawler_pushes_only_its_share_out_of_the_window(home, settings, client):
    keys = Keys(uuid.uuid4().hex, 1)
    others = [event(str(n % 300), str(n), timestamp=1 + n) for n in range(3_000)]
    crawled = [event("crawler", str(n), timestamp=10_000 + n) for n in range(40_000)]
    ProfileWriter(client, keys).merge_events(others + crawled)
    found = recent_in_redis(home, settings, keys)
    assert len(found.records) == len(others) + RECENT_EVENTS_PER_OWNER
    assert_same_window(found, MemoryProfiles(Snapshot.of(table_of(others + crawled, EVENT_SCHEMA))).recent())


def test_retracting_the_newest_of_some_repeats_makes_the_one_before_current(home, settings, client, keys):
    first, second = (event("ada", "x", timestamp=moment) for moment in (1, 2))
    writer = ProfileWriter(client, keys)
    writer.merge_events([first, second])
    writer.retract([first.owner], second.arrival, second.arrival)
    assert view_records(client.hvals(keys.profile(first.owner)))["timestamp"].tolist() == [1]
    assert recent_in_redis(home, settings, keys).records["timestamp"].tolist() == [1]
