"""What `vicino status` names."""

import os
import shutil
import time

from tests.support import data
from tests.support.processes import eventually, free_port
from tests.support.tiers import events_of, post, running_api, running_worker
from vicino_batch import steps
from vicino_batch.importing import ImportOptions, import_files
from vicino_batch.tidy import tidy_home
from vicino_core.eventlog.log import Log
from vicino_core.home import Home
from vicino_core.home.heartbeat import HUNG_SECONDS, Heartbeat
from vicino_core.settings.experiment import Experiment
from vicino_ops.health import check_health, upkeep_checks


def said(home, settings, kind="problems"):
    return " ".join(getattr(check_health(home, settings), kind))


def test_a_process_that_lives_but_does_not_beat_is_named(built_home, settings):
    with Heartbeat(built_home, "worker") as heartbeat:
        assert check_health(built_home, settings).worker_up
        [path] = built_home.run.glob("*.heartbeat")
        os.utime(path, (time.time() - HUNG_SECONDS - 1,) * 2)
        assert f"The worker hangs: process {os.getpid()}" in said(built_home, settings)
        assert not check_health(built_home, settings).worker_up
        heartbeat.beat()
        assert "hangs" not in said(built_home, settings)
    assert "No worker is running" in said(built_home, settings)


def test_a_kafka_that_cannot_be_reached_is_named(built_home, settings):
    nowhere = settings.model_copy(update={"kafka": f"127.0.0.1:{free_port()}"})
    with running_worker(built_home, nowhere):
        eventually(lambda: "Reading from Kafka fails" in said(built_home, settings), pause=0.5)


def test_a_paused_experiment_is_named(built_home, settings):
    variants = [{"name": "a"}, {"name": "b", "method": "ridge"}]
    testing = settings.model_copy(update={"experiment": Experiment(name="trial", variants=variants)})
    with running_worker(built_home, testing), running_api(built_home, testing):
        assert said(built_home, settings) == ""
        steps.build(built_home, settings.model_copy(update={"method": "item_knn"}), gate=False)
        eventually(lambda: "The experiment trial is paused" in said(built_home, settings))


def test_a_stale_model_and_a_waiting_erasure_are_named_where_nothing_sees_to_them(
    home, settings, monkeypatch
):
    steps.build(home, settings)
    with running_worker(home, settings), running_api(home, settings) as api:
        assert said(home, settings) == ""
        api.post("/v1/events", json=data.ratings())
        api.delete("/v1/users?user_id=u1")
        eventually(lambda: "An erasure is waiting" in said(home, settings))
        assert "The model is stale" in said(home, settings)
        with Heartbeat(home, "scheduler"):
            assert (said(home, settings), "erasure" in said(home, settings, "notes")) == ("", True)

        # As cron would.
        steps.build(home, settings)
        tidy_home(home, settings)
        assert (said(home, settings), said(home, settings, "notes")) == ("", "")
        api.delete("/v1/users?user_id=u2")
        eventually(lambda: "erasure" in said(home, settings, "notes"))
        assert (said(home, settings), "stale" in said(home, settings, "notes")) == ("", True)
        monkeypatch.setattr(upkeep_checks, "_OVERDUE_SECONDS", -3_600)
        assert ("a day overdue" in said(home, settings), "erasure" in said(home, settings)) == (True, True)


def test_a_missing_import_is_named_and_stays_in_the_profiles(api, built_home, settings, tmp_path):
    log = Log(built_home)
    [import_id] = log.import_ids()
    shutil.move(log.imports_folder, tmp_path / "elsewhere")
    assert f"The import {import_id} is missing" in said(built_home, settings)
    import_files(built_home, [[{"user_id": "ada", "item_id": "x"}]], None, ImportOptions(), settings)
    eventually(lambda: events_of(api, "ada"))
    post(api, "u0", "x")
    assert len(events_of(api, "u0")) == 13


def test_the_settings_file_is_closed_to_other_users(home):
    path = home.path / "vicino.toml"
    path.write_text('write_keys = ["secret"]')
    path.chmod(0o644)
    Home.open(home.path)
    assert path.stat().st_mode & 0o777 == 0o600


def test_strays_and_their_import_are_named(built_home, settings):
    import_files(
        built_home, [[{"user_id": "ada", "item_id": "x", "rating": 5_400}]], None, ImportOptions(), settings
    )
    assert steps.build(built_home, settings).live
    assert "1 rating of 5400" in said(built_home, settings, "notes")
    assert Log(built_home).import_ids()[-1] in said(built_home, settings, "notes")
