"""`vicino up` looks after itself."""

import json
import os
import sys
import time
from contextlib import closing

import pytest

from tests.support import data
from tests.support.processes import Up, eventually, run_json
from tests.support.tiers import item_ids
from tests.support.traces import files_with
from vicino.supervisor import scheduler, watchdog
from vicino.supervisor.children import Child, Supervisor
from vicino.supervisor.growth import Growth
from vicino.supervisor.scheduler import Scheduler
from vicino_core.arrow_rows import table_of
from vicino_core.eventlog.log import Log
from vicino_core.events.columns import EVENT_SCHEMA
from vicino_core.home import Home
from vicino_core.home.heartbeat import processes
from vicino_core.home.last_tidy import note_tidy
from vicino_core.models.loading import read_manifest
from vicino_core.models.versions import Versions


def live_manifest(home_path):
    versions = Versions(Home.open(home_path))
    return read_manifest(versions.folder(versions.live().version))


def test_an_empty_home_fed_over_http_learns_and_catches_up_after_a_stop(tmp_path):
    home_path, rows = tmp_path / "home", data.ratings(users=600)
    with Up(home_path) as up:
        assert up.http.get("/v1/model").json()["events"] == 0
        assert up.http.post("/v1/events", json=rows).status_code == 202
        job = eventually(lambda: up.child("build"), 60)
        eventually(lambda: job.nice() > os.nice(0))
        eventually(lambda: up.http.get("/v1/model").json()["events"] == len(rows), 240)
        assert "ndcg" in live_manifest(home_path).notes["auto"]
        assert data.genres_of(item_ids(up.http.get("/v1/recommendations?user_id=u0&n=5"))) == {"horror"}
        up.http.delete("/v1/users?user_id=u599&wait=true")
        assert run_json("status", "--home", home_path)["problems"] == []

    # It was made two days ago, and has been down since.
    marker = json.loads((home_path / "home.json").read_text())
    (home_path / "home.json").write_text(json.dumps(marker | {"created_at": time.time() - 2 * 86_400}))
    assert files_with(home_path, "u599")
    with Up(home_path, "--schedule", "* * * * * */5") as up:
        eventually(lambda: up.http.get("/v1/model").json()["events"] == len(rows) - 12, 240)
        assert files_with(home_path, "u599") == []


@pytest.fixture
def in_charge(built_home, settings):
    with closing(Scheduler(Supervisor(), built_home, settings)) as made:
        made.take_charge()
        yield made


def test_jobs_fall_due_by_the_clock_and_by_what_the_home_has_on_record(in_charge, built_home, monkeypatch):
    def due_at(moment):
        monkeypatch.setattr(scheduler.time, "time", lambda: moment)
        return in_charge.due_job()

    built_at = scheduler.time_of(Versions(built_home).live().version)
    next_hour, next_day = (built_at // size * size + size for size in (3_600, 86_400))
    note_tidy(built_home, built_at)
    assert [due_at(next_hour - 0.001), due_at(next_day + 1)] == [None, "tidy"]
    note_tidy(built_home, next_day + 1)
    assert [due_at(next_hour + 1), due_at(next_day + 2)] == ["build", "build"]


def test_a_young_log_builds_early_once_it_has_doubled(built_home):
    growth, log = Growth(built_home), Log(built_home)

    def looks_after_adding(count):
        log.append("events", table_of([data.event("ada", "x")] * count, EVENT_SCHEMA))
        return [growth.has_doubled(), growth.has_doubled()]

    assert looks_after_adding(1_439) == [False, False]
    assert looks_after_adding(1) == [False, True]
    growth.note_build()
    assert looks_after_adding(1) == [False, False]


def test_a_failed_job_is_named_and_not_tried_again_at_once(built_home, settings):
    (built_home.path / "vicino.toml").write_text("no_such_setting = 1")
    always = settings.model_copy(update={"schedule": "* * * * * *"})
    with closing(Supervisor()) as supervisor, closing(Scheduler(supervisor, built_home, always)) as made:
        made.take_charge()
        [problem] = eventually(lambda: made.take_turn() or processes(built_home, "scheduler")[0].problems)
        assert ("failed" in problem, made.due_job()) == (True, None)


def test_a_hung_child_is_replaced(home, monkeypatch):
    monkeypatch.setattr(watchdog, "SILENT_SECONDS", 0.5)
    hanging = (
        "import sys, time; from vicino_core import home; from vicino_core.home import heartbeat;"
        "beat = heartbeat.Heartbeat(home.Home.open(sys.argv[1]), 'worker').__enter__(); time.sleep(60)"
    )
    pids, deadline = set(), time.monotonic() + 60

    def has_seen_two():
        pids.update(process.pid for process in processes(home, "worker"))
        return len(pids) == 2 or time.monotonic() > deadline

    with closing(Supervisor()) as supervisor:
        supervisor.start(Child("The worker", [sys.executable, "-c", hanging, home.path]))
        supervisor.every(0.1, watchdog.Watchdog(supervisor, home).check)
        supervisor.wait_until(has_seen_two, patient=True)
    assert len(pids) == 2
