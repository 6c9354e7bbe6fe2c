"""Redis follows a source that takes rows back."""

import time
import uuid

import pytest
from hypothesis import HealthCheck, given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from tests.streaming.test_logins import arrivals, in_redis
from tests.support import data
from vicino_batch import steps
from vicino_batch.importing import Feed, ImportOptions, import_files
from vicino_batch.tidy import tidy_home
from vicino_core.arrow_rows import table_of
from vicino_core.eventlog.log import UNDONE_DAYS, Log
from vicino_core.eventlog.parquet import row_count
from vicino_core.events.columns import EVENT_SCHEMA
from vicino_core.events.event import MICROSECONDS, merger
from vicino_core.events.snapshot import Snapshot
from vicino_core.home import Home
from vicino_core.redis_store.keys import Keys
from vicino_core.settings import Settings
from vicino_engine.memory_profiles import MemoryProfiles
from vicino_streaming.epochs import prepare
from vicino_streaming.restore import Restorer

HOUR_AGO = int(time.time()) - 3_600
ROWS = st.tuples(
    st.sampled_from(
        [("ann", None), ("bob", None), ("cy", None), ("ann", "s"), (None, "s"), ("bob", "t"), (None, "t")]
    ),
    st.sampled_from("xy"),
    st.sampled_from([None, 1, 5]),
    st.integers(0, 3),
)


def sync(home, rows, **feed):
    return import_files(home, [rows], None, ImportOptions(), Settings(), feed=Feed("shop", True, **feed))


def as_rows(drawn):
    names = "user_id", "session_id", "item_id", "rating", "timestamp"
    return [dict(zip(names, (*ids, *what, HOUR_AGO + second), strict=True)) for ids, *what, second in drawn]


@hypothesis_settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(pool=st.lists(ROWS, min_size=1, max_size=14, unique=True), data_=st.data())
def test_redis_and_the_log_have_the_last_night_and_the_live_events(tmp_path, client, pool, data_):
    home, keys = Home.create(tmp_path / uuid.uuid4().hex), Keys(uuid.uuid4().hex, 2)
    live = [data.event("ann", "x", timestamp=HOUR_AGO * MICROSECONDS), data.event(None, "y", session_id="t")]
    Log(home).append(
        "events", table_of(live + [merger("bob", "cy")] * data_.draw(st.booleans()), EVENT_SCHEMA)
    )
    prepare(client, home, keys)
    restorer = Restorer(client, home, keys)
    for _ in range(3):
        rows = as_rows(data_.draw(st.lists(st.sampled_from(pool), min_size=1, unique=True)))
        sync(home, rows, allow_shrink=True)
        if data_.draw(st.booleans()):
            restorer.catch_up()
    restorer.catch_up()

    events = Log(home).read("events")
    assert len(events.filter(events["type"].cast("string").to_numpy() != "$merge")) == len(rows) + len(live)
    memory = MemoryProfiles(Snapshot.of(events))
    for user in "ann", "bob":
        assert in_redis(client, keys, user) == arrivals(memory.profile(user))


def test_an_older_repeat_comes_back_when_newer_ones_go(home, client, keys):
    rows = [{"user_id": "ann", "item_id": "x", "timestamp": HOUR_AGO + second} for second in range(12)]
    prepare(client, home, keys)
    for some in rows, rows[:9]:
        sync(home, some)
        Restorer(client, home, keys).catch_up()
    first = Log(home).imports()[0].first_arrival
    assert in_redis(client, keys, "ann") == list(range(first + 1, first + 9))


def test_a_login_goes_with_the_row_that_made_it(home, client, keys):
    guest, login, other = as_rows(
        [((None, "s"), "x", None, 0), (("ann", "s"), "y", None, 1), (("bob", None), "y", None, 2)]
    )
    prepare(client, home, keys)
    for rows, count in (
        ([guest, login, other], 2),
        ([guest, other], 0),
        ([guest, guest | {"item_id": "z"}, other], 0),
    ):
        sync(home, rows)
        Restorer(client, home, keys).catch_up()
        assert len(in_redis(client, keys, "ann")) == count


@pytest.mark.parametrize("memory_gb", [None, 0.001])
def test_a_build_takes_withdrawn_rows_for_no_loss_and_a_tidy_removes_them_later(
    home, client, keys, monkeypatch, memory_gb
):
    settings, rows, log = Settings(method="item_knn", memory_gb=memory_gb), data.ratings(), Log(home)
    sync(home, rows)
    prepare(client, home, keys)
    Restorer(client, home, keys).catch_up()
    assert steps.build(home, settings).live
    sync(home, [row for row in rows if row["user_id"] != "u0"])
    assert steps.build(home, settings).live
    assert tidy_home(home, settings).rows_removed == 0

    monkeypatch.setattr("vicino_batch.retention.log_rows.UNDONE_DAYS", -UNDONE_DAYS)
    assert tidy_home(home, settings).rows_removed == 12
    assert (sum(map(row_count, log.files("events"))), log.files("withdrawals")) == (len(rows) - 12, [])
    assert steps.build(home, settings).live
    # This Redis has been away all the while.
    assert in_redis(client, keys, "u0")
    Restorer(client, home, keys).catch_up()
    assert (in_redis(client, keys, "u0"), len(in_redis(client, keys, "u1"))) == ([], 12)
