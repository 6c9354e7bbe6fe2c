"""links.lua against its twin in the core, and both against a plain reference."""

import time
import uuid

import numpy as np
import pytest
from hypothesis import HealthCheck, given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from tests.streaming.test_profiles import recent_in_redis, through_the_stream
from tests.support.data import event
from tests.support.logins import USERS, held_after, is_clear_cut, login_histories
from tests.support.processes import eventually
from vicino_batch.tidy import tidy_home
from vicino_core.arrow_rows import table_of
from vicino_core.eventlog.log import Log
from vicino_core.events.columns import EVENT_SCHEMA
from vicino_core.events.event import DELETE, ERASE, IMPRESSION, erasure, merger, now, owner_digest
from vicino_core.events.records import is_evidence, view_records
from vicino_core.events.snapshot import Snapshot
from vicino_core.home import Home
from vicino_core.limits import IMPRESSIONS_KEPT
from vicino_core.redis_store.keys import Keys
from vicino_core.redis_store.stream_entries import encode_events
from vicino_core.settings import Settings
from vicino_engine.memory_profiles import MemoryProfiles, memory_for
from vicino_streaming.epochs import prepare
from vicino_streaming.profiles import ProfileWriter
from vicino_streaming.restore import Restorer

with_fixtures = hypothesis_settings(
    suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=200
)


def arrivals(records):
    return sorted(records["arrival"][is_evidence(records)].tolist())


def in_redis(client, keys, user=None, session=None):
    return arrivals(view_records(client.hvals(keys.profile(owner_digest(user, session)))))


def memory_after(events):
    return MemoryProfiles(Snapshot.of(table_of(events, EVENT_SCHEMA)))


@with_fixtures
@given(events=login_histories().filter(is_clear_cut), data=st.data())
def test_redis_and_the_core_link_alike_in_any_order(home, settings, client, events, data):
    keys, copies = (
        Keys(uuid.uuid4().hex, 3),
        data.draw(st.lists(st.sampled_from(events), max_size=3) if events else st.just([])),
    )
    shuffled, memory = data.draw(st.permutations(events + copies)), memory_after(events)
    for first in range(0, len(shuffled), step := data.draw(st.sampled_from([1, 4, 30]))):
        through_the_stream(client, keys, shuffled[first : first + step])
    for user in held_after(events):
        assert (
            in_redis(client, keys, user)
            == arrivals(memory.profile(user))
            == arrivals(memory_after(shuffled).profile(user))
        )
    assert recent_in_redis(home, settings, keys).records.tobytes() == memory.recent().records.tobytes()
    assert not any(client.xlen(keys.outbox(partition)) for partition in keys.partitions)


@with_fixtures
@given(events=login_histories())
def test_in_the_order_that_things_happened_redis_follows_the_reference(client, events):
    keys = Keys(uuid.uuid4().hex, 3)
    for one in events:
        ProfileWriter(client, keys).merge_events([one])
    for user, expected in held_after(events).items():
        assert in_redis(client, keys, user) == expected


@with_fixtures
@given(events=login_histories(), cut=st.integers(0, 18))
def test_the_core_follows_the_reference_whole_in_part_and_as_events_come(events, cut):
    whole, table = memory_after(events), table_of(events, EVENT_SCHEMA)
    for user, expected in held_after(events).items():
        assert arrivals(whole.profile(user)) == arrivals(memory_for(table, [user]).profile(user)) == expected
    if all(one.type not in (DELETE, ERASE) for one in events[cut:]) and all(
        one.type != IMPRESSION for one in events[:cut]
    ):
        growing = memory_after(events[:cut])
        growing.recent()
        growing.observe(events[cut:])
        assert [arrivals(growing.profile(user)) for user in USERS] == [
            arrivals(whole.profile(u)) for u in USERS
        ]
        assert growing.recent().records.tobytes() == whole.recent().records.tobytes()


@hypothesis_settings(with_fixtures, max_examples=40)
@given(events=login_histories())
def test_a_restore_and_a_tidy_keep_every_link(tmp_path, settings, client, events):
    home, expected = Home.create(tmp_path / uuid.uuid4().hex), memory_after(events)
    for half in events[::2], events[1::2]:
        Log(home).append("events", table_of(half, EVENT_SCHEMA))
    for _ in range(2):
        prepare(client, home, keys := Keys(uuid.uuid4().hex, 3))
        Restorer(client, home, keys).catch_up()
        for user in held_after(events):
            assert in_redis(client, keys, user) == arrivals(expected.profile(user))
        tidy_home(home, Settings())


def test_an_outbox_entry_that_is_delivered_again_brings_nothing_back(client, keys):
    writer, guest = ProfileWriter(client, keys), owner_digest(None, "s")
    source, target = keys.partition_of(guest), keys.partition_of(owner_digest("ada"))
    for partition, entry in encode_events([event(None, "x", session_id="s"), merger("ada", None, "s")], keys):
        client.xadd(keys.events(partition), entry)
    # A worker that dies before it has delivered.
    writer._script(source, ("stream", 10, 10), True)
    [(entry_id, (_, _, _, packed))] = client.xrange(keys.outbox(source))
    assert client.hget(keys.state(source), "unsettled") == b"0-0"
    through_the_stream(client, keys, [])
    assert len(in_redis(client, keys, "ada")) == 1
    assert client.hget(keys.state(source), "unsettled") is None

    writer.merge_events([erasure(None, "s")])
    writer._script(target, ("forwarded", packed, source, entry_id), True)
    assert in_redis(client, keys, "ada") == []


def test_a_ring_of_merges_ends_and_loses_nothing(client, keys):
    events = [event("a", "x"), event("b", "y"), merger("b", "a"), merger("a", "b")]
    through_the_stream(client, keys, events)
    assert in_redis(client, keys, "b") == arrivals(memory_after(events).profile("b")) != []


def test_an_expired_guest_costs_redis_nothing(client):
    keys, moment = Keys(uuid.uuid4().hex, 2, guest_seconds=1), now()
    events = [event(None, "x", timestamp=moment, session_id=name) for name in ("s", "t")]
    events += [
        events[0]._replace(item_id="y", type=DELETE),
        event("ada", "y", timestamp=moment, session_id="t"),
    ]
    ProfileWriter(client, keys).merge_events(events)
    assert len(in_redis(client, keys, session="s")) == 1

    def per_owner():
        return {key.split(b":")[2] for key in client.scan_iter(f"{keys.prefix}:*:*:*", count=10_000)}

    eventually(lambda: not client.exists(keys.profile(owner_digest(None, "t"))))
    assert not any(
        client.exists(name(owner_digest(None, s))) for name in (keys.profile, keys.links) for s in "st"
    )
    assert not any(client.exists(keys.tombstoned(partition)) for partition in keys.partitions)
    assert per_owner() == {b"profile", b"children"}
    assert 0 < client.ttl(keys.profile(owner_digest("ada")).replace("profile", "children")) <= 86_402
    assert len(in_redis(client, keys, "ada")) == 2


def test_a_restore_gives_a_user_the_events_of_a_guest_that_has_expired(home, client, keys):
    old = [
        event(None, "x", session_id="s"),
        event("ada", "y", session_id="s"),
        event(None, "z", session_id="t"),
    ]
    Log(home).append(
        "events", table_of([one._replace(arrival=10**18 + n) for n, one in enumerate(old)], EVENT_SCHEMA)
    )
    prepare(client, home, keys)
    Restorer(client, home, keys).catch_up()
    assert len(in_redis(client, keys, "ada")) == 2
    assert {key.split(b":")[2] for key in client.scan_iter(f"{keys.prefix}:*:*:*", count=10_000)} == {
        b"profile"
    }


@pytest.mark.parametrize("step", [1, 7, 2_000])
def test_the_newest_impressions_are_kept_apart_whatever_their_order(client, keys, step):
    start, owner = now() - 10**7, owner_digest("ada")
    shown = [
        event("ada", str(n % 40), timestamp=start + n, kind=IMPRESSION) for n in range(IMPRESSIONS_KEPT + 50)
    ]
    sent = [shown[n] for n in np.random.default_rng(0).permutation([*range(len(shown)), *range(500, 550)])]
    for first in range(0, len(sent), step):
        ProfileWriter(client, keys).merge_events(sent[first : first + step])
    stored = view_records([client.get(keys.shown(owner))])
    assert stored["timestamp"].tolist() == [one.timestamp for one in shown[:49:-1]]
    assert client.expiretime(keys.shown(owner)) == pytest.approx(time.time() + 7 * 86_400, abs=60)
    assert not client.exists(keys.profile(owner), keys.recent(keys.partition_of(owner)))
    ProfileWriter(client, keys).merge_events([erasure("ada"), shown[-1]])
    assert not client.exists(keys.shown(owner))
