"""From the log to one row per user: their variant, their lists, and the items that they then acted on."""

from datetime import UTC, datetime

import duckdb
import numpy as np
import pyarrow as pa

from vicino_core.events import MICROSECONDS, RATING
from vicino_core.experiments.declaration import Experiment
from vicino_core.experiments.exposures import erasure_times, read_exposures
from vicino_core.history import erasures_in, read_retained_events
from vicino_core.home import Home
from vicino_core.log import Log, join_tables, read_file
from vicino_core.model.files import read_manifest
from vicino_core.model.model import Model
from vicino_core.model.versions import Versions
from vicino_core.records import type_code
from vicino_core.settings import Settings
from vicino_core.snapshot import Snapshot
from vicino_core.taste import Taste, strengths, taste_of

_USERS = """
    SELECT user_id, min(epoch_us(timestamp)) AS first FROM exposures WHERE experiment = $name GROUP BY user_id
"""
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
    FROM (SELECT *, epoch_us(timestamp) AS shown_at FROM exposures WHERE experiment = $name)
    JOIN users USING (user_id)
    LEFT JOIN goals USING (user_id)
    WHERE shown_at > erased_until
    GROUP BY user_id
"""


def credit_users(home: Home, settings: Settings, experiment: Experiment) -> pa.Table:
    """An item counts once per user, however many lists held it and however often the event was sent."""
    with Log(home).reading(), duckdb.connect(config={"temp_directory": ""}) as database:
        database.execute("SET enable_progress_bar = false")
        database.register("exposures", read_exposures(home, settings))
        users = database.sql(_USERS, params={"name": experiment.name}).to_arrow_table()
        start = min(users["first"].to_pylist(), default=2**52) // MICROSECONDS
        snapshot = _events_since(home, settings, datetime.fromtimestamp(start, UTC))

        erased_until = erasure_times(users["user_id"].to_pylist(), erasures_in(snapshot.tombstones))
        database.register("users", users.select(["user_id"]).append_column("erased_until", [erased_until]))
        database.register("goals", _goal_events(snapshot, experiment, _taste(home, settings)))
        window = round(experiment.window_hours * 3_600 * MICROSECONDS)
        arguments = {"name": experiment.name, "window": window, "any_item": experiment.credit == "any"}
        return database.sql(_BY_USER, params=arguments).to_arrow_table()


def _events_since(home: Home, settings: Settings, start: datetime) -> Snapshot:
    """A tombstone acts only backwards in time, so the later events alone merge as they would with all."""
    retained = read_retained_events(home, settings)
    stored = [read_file(path, "events", [("timestamp", ">=", start)]) for path in Log(home).files("events")]
    return Snapshot.of(join_tables([*stored, retained], "events"))


def _goal_events(events: Snapshot, experiment: Experiment, taste: Taste) -> pa.Table:
    records = events.records
    wanted = strengths(records, taste) > 0
    if experiment.goal:
        named = np.isin(records["type"], [*map(type_code, experiment.goal)])
        wanted = named & (wanted | (records["type"] != type_code(RATING)))
    rows = events.to_table(np.flatnonzero(wanted))
    ids = {name: rows[name].cast(pa.string()) for name in ("user_id", "item_id")}
    return pa.table(ids | {"acted_at": rows["timestamp"].cast(pa.int64()), "arrival": rows["arrival"]})


def _taste(home: Home, settings: Settings) -> Taste:
    """What counts as a liking to the live model."""
    versions = Versions(home)
    if (pointer := versions.pointer()) is None:
        return taste_of(None, settings)
    manifest = read_manifest(versions.folder(pointer.version))
    return taste_of(manifest.scale, Model(manifest, pa.nulls(0), pa.nulls(0), {}).settings(settings))
