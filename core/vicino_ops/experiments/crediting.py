"""From the log to one row per user: their variant, their lists, and the items that they then acted on."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import SpooledTemporaryFile

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import dataset

from vicino_core.eventlog.log import Log
from vicino_core.eventlog.parquet import read_batches, row_groups_of
from vicino_core.eventlog.schemas import EXPOSURE_SCHEMA
from vicino_core.eventlog.withdrawals import standing_batches
from vicino_core.events.columns import EVENT_SCHEMA
from vicino_core.events.erasures import Erasures
from vicino_core.events.event import ERASE, MICROSECONDS, RATING
from vicino_core.events.records import type_code
from vicino_core.events.snapshot import Snapshot
from vicino_core.home import Home
from vicino_core.models.loading import read_manifest
from vicino_core.models.model import Model
from vicino_core.models.versions import Versions
from vicino_core.redis_store.acknowledged import read_retained_events
from vicino_core.redis_store.exposures import read_exposures
from vicino_core.settings import Settings
from vicino_core.settings.experiment import Experiment
from vicino_engine.event_weights import EventWeights, event_weights_of, strengths
from vicino_ops.experiments.grouping import GROUP_BYTES, UserGroups

_ROWS_PER_READ = 2**14
# Many callers date events in whole seconds, so the order within the list's own second goes by arrival.
_BY_USER = """
    SELECT
        arg_min(variant, shown_at) AS variant,
        count(DISTINCT recommendation_id) AS lists,
        count(DISTINCT goals.item_id) FILTER (
            acted_at BETWEEN shown_at - shown_at % 1000000 AND shown_at + $window
            AND arrival // 1000 >= shown_at
            AND ($any_item OR list_contains(item_ids, goals.item_id))
        ) AS items,
        min(shown_at) AS first,
        max(shown_at) AS last
    FROM (SELECT *, epoch_us(timestamp) AS shown_at FROM exposures)
    JOIN users USING (user_id)
    LEFT JOIN goals USING (user_id)
    WHERE shown_at > erased_until
    GROUP BY user_id
"""


def credit_users(home: Home, settings: Settings, experiment: Experiment) -> pa.Table:
    """A row per user of an experiment: their variant, their lists, and how many items they then acted on.

    An item counts once per user, however many lists held it and however often the event was sent.
    """
    # The file has no name, so that not even a kill leaves user ids behind in it.
    with SpooledTemporaryFile(GROUP_BYTES, dir=str(home.path)) as file:
        groups, reading = UserGroups(file), _Reading(home, settings, experiment.name)
        with Log(home).reading():
            groups.add("exposures", EXPOSURE_SCHEMA, reading.exposures())
            groups.add("events", EVENT_SCHEMA, reading.events())
        erasures, event_weights = pa.concat_tables(reading.erasures), _event_weights(home, settings)
        erased = Erasures.of(erasures)
        window = round(experiment.window_hours * 3_600 * MICROSECONDS)
        arguments = {"window": window, "any_item": experiment.credit == "any"}
        credited = []
        with duckdb.connect(config={"temp_directory": "", "threads": 1}) as database:
            database.execute("SET enable_progress_bar = false")
            for group in groups:
                user_ids = pc.unique(group["exposures"]["user_id"])
                erased_until = erased.covered_until(user_ids.to_pylist())
                events = Snapshot.of(pa.concat_tables([group["events"], erasures]))
                database.register("exposures", group["exposures"])
                database.register("users", pa.table({"user_id": user_ids, "erased_until": erased_until}))
                database.register("goals", _goal_events(events, experiment, event_weights))
                credited.append(database.sql(_BY_USER, params=arguments).to_arrow_table())
        return pa.concat_tables(credited)


class _Reading:
    """One pass over an experiment's exposures, and then over the users' events since the first of them."""

    def __init__(self, home: Home, settings: Settings, name: str) -> None:
        self._home, self._settings, self._name = home, settings, name
        self._start: int | None = None  # in Unix microseconds
        # An erasure has a digest in place of the user's id, so it cannot be grouped by that.
        self.erasures = [EVENT_SCHEMA.empty_table()]

    def exposures(self) -> Iterator[pa.Table]:
        # Arrow's scanner reads far ahead of a slow consumer, so the files are read one batch at a time.
        for source in read_exposures(self._home, self._settings).get_fragments():
            is_file = isinstance(source, dataset.FileFragment)
            for rows in read_batches(Path(source.path), _ROWS_PER_READ) if is_file else [source.to_table()]:
                if len(own := rows.filter(pc.equal(rows["experiment"], self._name))):
                    first = pc.min(own["timestamp"]).value // MICROSECONDS * MICROSECONDS
                    self._start = first if self._start is None else min(first, self._start)
                    yield own

    def events(self) -> Iterator[pa.Table]:
        """The users' events since the first exposure.

        A tombstone acts only backwards, so these merge alone.
        """
        if self._start is None:
            return
        yield self._wanted(read_retained_events(self._home, self._settings))
        for path in Log(self._home).files("events"):
            if row_groups := _row_groups_since(path, self._start):
                yield from map(self._wanted, standing_batches(path, _ROWS_PER_READ, row_groups))

    def _wanted(self, events: pa.Table) -> pa.Table:
        events = events.cast(EVENT_SCHEMA)
        is_recent = pc.greater_equal(events["timestamp"].cast(pa.int64()), self._start)
        events = events.filter(pc.and_(is_recent, events["user_id"].is_valid()))
        is_erasure = pc.equal(events["type"], ERASE)
        if pc.any(is_erasure).as_py():
            self.erasures.append(events.filter(is_erasure))
        return events.filter(pc.invert(is_erasure))


def _row_groups_since(path: Path, start: int) -> list[int]:
    column = EVENT_SCHEMA.get_field_index("timestamp")
    times = (group.column(column).statistics for group in row_groups_of(path))
    return [n for n, time in enumerate(times) if not (time and time.has_min_max) or time.max_raw >= start]


def _goal_events(events: Snapshot, experiment: Experiment, event_weights: EventWeights) -> pa.Table:
    records = events.records
    wanted = strengths(records, event_weights) > 0
    if experiment.goal:
        named = np.isin(records["type"], [*map(type_code, experiment.goal)])
        wanted = named & (wanted | (records["type"] != type_code(RATING)))
    rows = events.to_table(np.flatnonzero(wanted))
    ids = {name: rows[name].cast(pa.string()) for name in ("user_id", "item_id")}
    return pa.table(ids | {"acted_at": rows["timestamp"].cast(pa.int64()), "arrival": rows["arrival"]})


def _event_weights(home: Home, settings: Settings) -> EventWeights:
    """What counts as a liking to the live model."""
    versions = Versions(home)
    if (pointer := versions.pointer()) is None:
        return event_weights_of(None, settings)
    manifest = read_manifest(versions.folder(pointer.version))
    return event_weights_of(manifest.scale, Model(manifest, pa.nulls(0), pa.nulls(0), {}).settings(settings))
