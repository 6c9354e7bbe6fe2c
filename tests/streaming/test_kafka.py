"""Against librdkafka's own mock brokers, which speak the real protocol."""

import json
import os
import subprocess
import time
from contextlib import contextmanager

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition

from tests.support.processes import VICINO, eventually
from tests.support.tiers import events_of, running_api, running_worker
from vicino_batch import steps
from vicino_core.arrow_rows import rows_in
from vicino_core.eventlog.log import Log
from vicino_core.events.event import Event, owner_digest
from vicino_core.settings import Settings
from vicino_core.settings.recipe import EVENT_SETTINGS_SECONDS

TOPIC, USERS = "vicino-events", 50


@pytest.fixture
def producer():
    return Producer({"test.mock.num.brokers": 1, "log_level": 0})


def brokers_of(producer):
    (broker,) = producer.list_topics(timeout=10).brokers.values()
    return f"{broker.host}:{broker.port}"


def send(producer, numbers):
    for number in numbers:
        producer.produce(TOPIC, json.dumps({"user_id": number % USERS, "item_id": number}), key=str(number))
    assert producer.flush(30) == 0


def committed(producer, group):
    partitions = [
        TopicPartition(TOPIC, number) for number in producer.list_topics(TOPIC).topics[TOPIC].partitions
    ]
    observer = Consumer({"bootstrap.servers": brokers_of(producer), "group.id": group})
    try:
        return sum(max(partition.offset, 0) for partition in observer.committed(partitions, timeout=10))
    finally:
        observer.close()


def in_profiles(client, keys):
    return sum(client.hlen(keys.profile(owner_digest(str(user)))) for user in range(USERS))


@contextmanager
def worker(home, settings, producer):
    """It ends by `kill -9`."""
    variables = {
        "VICINO_REDIS_URL": settings.redis_url,
        "VICINO_REDIS_PREFIX": settings.redis_prefix,
        "VICINO_MAX_BACKLOG": str(settings.max_backlog),
        "VICINO_KAFKA_OPTIONS": "session.timeout.ms=3000,heartbeat.interval.ms=300",
    }
    command = [*VICINO, "worker", "--home", home.path, "--kafka", brokers_of(producer)]
    with subprocess.Popen(command, env=os.environ | variables) as process:
        try:
            yield
        finally:
            process.kill()


def test_a_worker_crash_loses_nothing_and_bad_records_become_dead_letters(
    home, settings, client, keys, producer
):
    send(producer, range(20_000))
    # With so small a backlog the worker takes its time, and is killed in the middle of the topic.
    with worker(home, settings.model_copy(update={"max_backlog": 5}), producer):
        eventually(lambda: in_profiles(client, keys) > 1_000, 60)
    assert 0 < committed(producer, settings.redis_prefix) < 20_000

    for bad in (b"not json", b'{"user_id": "a"}', None):
        producer.produce(TOPIC, bad)
    send(producer, range(20_000, 21_000))
    with worker(home, settings, producer):
        eventually(lambda: in_profiles(client, keys) == 21_000, 60)
        eventually(lambda: len(set(Log(home).read("events")["item_id"].to_pylist())) == 21_000)
        eventually(lambda: committed(producer, settings.redis_prefix) == 21_003)
    letters = b" ".join(b" ".join(fields) for _, fields in client.xrange(keys.dead_letters))
    assert (client.xlen(keys.dead_letters), b"item_id: Field required" in letters) == (2, True)


def test_a_worker_that_stops_leaves_its_group(home, settings, client, keys, producer, monkeypatch):
    """Or the next one would get no record until the session of this one has timed out."""
    closed = []

    class Watched(Consumer):
        def close(self):
            super().close()
            closed.append(self)

    monkeypatch.setattr("confluent_kafka.Consumer", Watched)
    send(producer, range(100))
    with running_worker(home, settings.model_copy(update={"kafka": brokers_of(producer)})):
        eventually(lambda: in_profiles(client, keys) == 100, 60)
    assert len(closed) == 1


def test_the_events_of_records_in_one_millisecond_keep_their_order(home, settings, client, keys, producer):
    for item_ids in "abc", "d", "ef":
        value = json.dumps([{"user_id": "0", "item_id": item_id} for item_id in item_ids])
        producer.produce(TOPIC, value, key="0", timestamp=10**12)
    assert producer.flush(30) == 0
    with worker(home, settings, producer):
        eventually(lambda: len(Log(home).read("events")) == 6, 60)
    events = sorted(rows_in(Log(home).read("events"), Event), key=lambda event: event.item_id)
    assert [event.timestamp - 10**15 for event in events] == [0, 1, 2, 3, 4, 5]


def test_kafka_and_http_take_the_labels_and_types_that_the_home_keeps(built_home, settings, producer):
    shared = settings.model_copy(update={"kafka": brokers_of(producer)})
    producer.produce(TOPIC, json.dumps({"user_id": "first", "item_id": "x"}))
    with running_worker(built_home, shared), running_api(built_home, shared) as api:
        eventually(lambda: events_of(api, "first"), 60)
        recipe = {"scale": ("bad", "poor", "fine", "good", "great"), "weights": {"hide": -1}}
        steps.build(built_home, Settings(**settings.given() | recipe))
        events = [{"item_id": "x", "rating": "great"}, {"item_id": "y", "type": "hide"}]
        eventually(lambda: api.post("/v1/events", json=[e | {"user_id": "a"} for e in events]).is_success)
        time.sleep(EVENT_SETTINGS_SECONDS)
        producer.produce(TOPIC, json.dumps([event | {"user_id": "b"} for event in events]))
        eventually(lambda: events_of(api, "a") == events_of(api, "b") == {"x", "y"})
