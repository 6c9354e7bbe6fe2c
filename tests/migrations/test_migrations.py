"""Homes of earlier and later releases.

format-1.tar.xz is a home that commit 57c9ada wrote, with its private Redis. It imported
`data.ratings(users=24)` and `data.films()`, with `--table-size 5`. Then ada rated cartoon-0 and cartoon-9,
cartoon-9 was deleted, u13 was erased, and horror-0 was hidden. With the worker stopped, ada rated cartoon-1
and horror-1 got a price, so that only Redis has those two. Then every process was killed.
"""

import json
import shutil
import signal
import tarfile
from itertools import count
from pathlib import Path

import pytest

import vicino
from tests.faults.crashing import start_command
from tests.support import data
from tests.support.processes import Up, eventually, run, run_json
from tests.support.tiers import events_of, item_ids, running_worker
from tests.support.traces import files_with
from vicino_core.arrow_rows import table_of
from vicino_core.errors import VicinoError
from vicino_core.eventlog.log import Log
from vicino_core.events.columns import EVENT_SCHEMA
from vicino_core.events.records import pack_record, view_records
from vicino_core.home import Home, migrations
from vicino_core.home.locks import InUse
from vicino_core.redis_store import migrations as redis_migrations
from vicino_core.redis_store.attachment import check_fitness
from vicino_core.redis_store.claim import claim
from vicino_core.redis_store.merged_imports import LIVE

EVENTS = 24 * 12 - 12 + 2


def unpacked(folder):
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder / "home"


def marker_of(home_path):
    return json.loads((home_path / "home.json").read_text())


def test_a_home_of_format_1_is_served_whole(tmp_path):
    home_path = unpacked(tmp_path)
    [version] = [path.name for path in (home_path / "models").glob("2*")]
    with Up(home_path, env={"VICINO_UPKEEP": "false"}) as up:
        eventually(lambda: events_of(up.http, "ada") == {"cartoon-0", "cartoon-1"})
        assert (events_of(up.http, "u13"), len(events_of(up.http, "u12"))) == (set(), 12)
        answer = up.http.get("/v1/recommendations?user_id=u0&n=100&exclude_seen=false")
        assert (answer.json()["model"], answer.json()["items"][0]["source"]) == (version, "auto")
        assert "horror-0" not in item_ids(answer)
        assert up.http.get("/v1/items?item_id=horror-1").json()["items"][0]["fields"] == {"price": 7}
        assert "An erasure is waiting" in run("status", "--home", home_path, check=False).stdout
        run("tidy", "--home", home_path)
        assert files_with(home_path / "log", "u13") == files_with(home_path / "models", "u13") == []
        assert run_json("build", "--home", home_path)["live"]
        eventually(lambda: up.http.get("/v1/model").json()["events"] == EVENTS)
    assert run_json("models", "--home", home_path)["models"][0]["recipe"]["table_size"] == 5
    assert marker_of(home_path).items() >= migrations.current_formats().items()


def test_the_library_opens_a_home_of_format_1_with_what_only_redis_has(tmp_path):
    recommender = vicino.Recommender.load(unpacked(tmp_path))
    listed = [found.item_id for found in recommender.recommend("ada", n=200)]
    assert {"cartoon-0", "cartoon-1", "horror-0"}.isdisjoint(listed)
    assert "cartoon-9" in listed


def test_a_backup_of_format_1_opens_without_its_redis(tmp_path):
    home_path = unpacked(tmp_path)
    for name in ("redis", "run", "builds"):
        shutil.rmtree(home_path / name)
    assert run_json("export", tmp_path / "all.csv", "--home", home_path)["events"] == EVENTS - 1


def test_a_kill_at_any_point_of_the_upgrade_does_no_harm(tmp_path):
    for dies_at in count(1):
        home_path = unpacked(tmp_path / str(dies_at))
        # Format 1 deleted an import that was undone, while a model might still name it.
        [undone] = (home_path / "log" / "imports").iterdir()
        shutil.rmtree(undone)
        process = start_command(["models", "--home", home_path], tmp_path / "output", dies_at)
        process.join(60)
        home = Home.open(home_path)
        assert [found.id for found in Log(home).undone_imports()] == [undone.name]
        assert (marker_of(home_path)["format"], (home.redis / "unarchived").exists()) == (2, True)
        if process.exitcode != -signal.SIGKILL:
            break
    assert (process.exitcode, dies_at > 5) == (0, True)


def test_an_upgrade_waits_for_the_earlier_release_to_stop(tmp_path):
    home_path = unpacked(tmp_path)
    with Home(home_path, "").lock(InUse.RUNNING, "worker", shared=True):
        assert (
            "An earlier release of Vicino is running"
            in run("models", "--home", home_path, check=False).stderr
        )
    assert marker_of(home_path)["format"] == 1


def note(home):
    with (home.path / "steps").open("a") as file:
        file.write("{log}.{models} ".format(**marker_of(home.path)))


def fail(home):
    raise KeyboardInterrupt


def test_steps_run_in_order_and_go_on_from_the_one_that_was_cut_off(home, monkeypatch):
    monkeypatch.setitem(migrations.STEPS, "log", [None, f"{__name__}:note", f"{__name__}:fail"])
    monkeypatch.setitem(migrations.STEPS, "models", [f"{__name__}:note"])
    with pytest.raises(KeyboardInterrupt):
        Home.open(home.path)
    migrations.STEPS["log"][2] = f"{__name__}:note"
    assert Home.open(home.path) == Home.open(home.path) == home
    assert (home.path / "steps").read_text() == "2.1 3.1 4.1 "


@pytest.mark.parametrize("part", migrations.STEPS)
def test_a_home_of_a_newer_release_is_refused_untouched(home, part):
    newer = marker_of(home.path) | {part: 99}
    (home.path / "home.json").write_text(json.dumps(newer))
    refused = run("up", "--home", home.path, check=False)
    assert (refused.returncode, "A newer release wrote it" in refused.stderr) == (1, True)
    assert marker_of(home.path) == newer


def test_redis_is_migrated_in_order_and_a_newer_one_is_refused(home, settings, client, keys, monkeypatch):
    client.hset(keys.meta, mapping={"format": 1, "home": home.id})
    client.xadd(keys.catalogue, {"v1": "[[], {}]"})
    with monkeypatch.context() as patched:
        seen = []
        later = [
            *redis_migrations.STEPS,
            lambda *_: seen.append(client.hmget(keys.meta, "format", "waiting")),
        ]
        patched.setattr(redis_migrations, "STEPS", later)
        claim(client, home, keys)
        claim(client, home, keys)
    assert seen == [[b"2", b"1"]]
    with pytest.raises(VicinoError, match=r"Redis has format 3.*newer release"):
        check_fitness(home, settings)


def test_profiles_of_format_1_get_their_repeats_from_the_log(home, settings, client, keys):
    views = [data.event("ada", "x", timestamp=moment) for moment in (1, 2, 3)]
    Log(home).append("events", table_of(views, EVENT_SCHEMA))
    with running_worker(home, settings):
        eventually(lambda: client.hexists(keys.merged, LIVE))
    profile = keys.profile(views[0].owner)
    client.hset(profile, "view|x", pack_record(views[-1]))
    client.hset(keys.meta, "format", 1)
    with running_worker(home, settings):
        eventually(
            lambda: client.hget(keys.meta, "format") == b"2" and not client.hexists(keys.meta, "refill")
        )
    assert view_records(client.hvals(profile))["timestamp"].tolist() == [3, 2, 1]
