"""Takes events from a Kafka topic into the streams. Offsets are committed only after Redis has them."""

import logging
import time
from typing import Any

import orjson
import redis

from vicino_core import limits
from vicino_core.errors import VicinoError
from vicino_core.events.event import Event
from vicino_core.events.validation import EventInput, accept_events
from vicino_core.home import Home
from vicino_core.inputs import checked_list
from vicino_core.redis_store.keys import Keys
from vicino_core.redis_store.stream_entries import encode_events
from vicino_core.settings import Settings
from vicino_core.settings.recipe import EVENT_SETTINGS_SECONDS, event_settings
from vicino_streaming.dead_letters import keep_dead_letter

_RECORDS_PER_POLL = 500
_POLL_SECONDS = 0.05
_FULL_BACKLOG_SECONDS = 0.5
_QUIET_SECONDS, _ASKING_SECONDS = 3.0, 3.0

logger = logging.getLogger("vicino.kafka")


class KafkaSource:
    """Reads a topic whose values are what `POST /v1/events` takes: one event or a list, as JSON."""

    def __init__(self, client: redis.Redis, home: Home, keys: Keys, settings: Settings) -> None:
        try:
            import confluent_kafka
        except ImportError:
            raise VicinoError("Reading from Kafka needs Vicino's `kafka` extra.") from None
        self._client, self._home, self._keys, self._settings = client, home, keys, settings
        self._kafka_error = confluent_kafka.KafkaException
        options = {
            "group.id": keys.prefix,
            "auto.offset.reset": "earliest",
            **settings.kafka_options,
        }
        fixed = {"bootstrap.servers": settings.kafka, "enable.auto.commit": False, "logger": logger}
        try:
            self._consumer = confluent_kafka.Consumer(options | fixed)
        except confluent_kafka.KafkaException as error:
            raise VicinoError(f"kafka_options: {error.args[0].str()}") from None
        self._consumer.subscribe([settings.kafka_topic])
        self._unstored: list[Any] = []
        # Per partition, the last record's offset and time, and the microsecond after its events.
        self._last: dict[int, tuple[int, int, int]] = {}
        self._heard_at = self._settings_read_at = time.monotonic()
        self._event_settings = event_settings(home, settings)

    def step(self) -> float:
        """Move some records, and return the seconds to wait. After a fault, the same ones are tried again."""
        client, keys = self._client, self._keys
        if not self._unstored:
            self._unstored = self._consumer.consume(_RECORDS_PER_POLL, _POLL_SECONDS)
        if not self._unstored:
            if time.monotonic() > self._heard_at + _QUIET_SECONDS:
                self._check_topic()
            return 0
        if (
            max(client.xlen(keys.events(partition)) for partition in keys.partitions)
            >= self._settings.max_backlog
        ):
            return _FULL_BACKLOG_SECONDS

        if time.monotonic() > self._settings_read_at + EVENT_SETTINGS_SECONDS:
            self._event_settings = event_settings(self._home, self._settings)
            self._settings_read_at = time.monotonic()
        records = [record for record in self._unstored if not record.error()]
        pipeline = client.pipeline(transaction=False)
        for partition, entry in encode_events(
            [e for record in records for e in self._events_of(record)], keys
        ):
            pipeline.xadd(keys.events(partition), entry)
        pipeline.execute()
        faults, self._unstored = [*filter(None, (record.error() for record in self._unstored))], []
        if records:
            self._consumer.commit(asynchronous=False)
            self._heard_at = time.monotonic()
        if faults:
            raise VicinoError(f"Kafka: {faults[0].str()}")
        return 0

    def close(self) -> None:
        """Leave the group. Otherwise its partitions would wait for this member until its session ends."""
        self._consumer.close()

    def _check_topic(self) -> None:
        """Raise if the topic cannot be read.

        A consumer that reaches no broker looks like one with nothing to read.
        """
        name = self._settings.kafka_topic
        try:
            fault = self._consumer.list_topics(name, timeout=_ASKING_SECONDS).topics[name].error
        except self._kafka_error as error:
            fault = error.args[0]
        if fault:
            raise VicinoError(f"The topic {name} at {self._settings.kafka} cannot be read: {fault.str()}")
        self._heard_at = time.monotonic()

    def _sent_at(self, record: Any, event_count: int) -> int | None:
        """When a record's first event happened: at the record's time, so a repeat cannot outlive a deletion.

        Each event takes a microsecond, so a record starts where an earlier one of its millisecond ended.
        """
        own: int = 1_000 * record.timestamp()[1]
        if own <= 0:
            return None
        offset, earlier, free = self._last.get(record.partition(), (-1, 0, 0))
        first = max(own, free) if record.offset() > offset and own >= earlier else own
        self._last[record.partition()] = record.offset(), own, first + event_count
        return first

    def _events_of(self, record: Any) -> list[Event]:
        # A record without a value tells Kafka to compact its key away, and holds no event.
        if (value := record.value()) is None:
            return []
        try:
            if len(value) > limits.BODY_BYTES:
                raise VicinoError("the record is too large")
            parsed = orjson.loads(value)
            inputs = checked_list(EventInput, parsed if isinstance(parsed, list) else [parsed])
            return accept_events(inputs, self._event_settings, sent_at=self._sent_at(record, len(inputs)))
        except ValueError as error:
            source = f"{record.topic()}[{record.partition()}]"
            keep_dead_letter(
                self._client, self._keys, source, str(record.offset()), ["cause", str(error), "value", value]
            )
            return []
