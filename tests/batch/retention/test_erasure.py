import shutil
import stat
import threading
import time

import numpy as np
import pyarrow as pa
import pytest

from tests.support import data
from tests.support.processes import Up, eventually, run, run_json
from tests.support.tiers import events_of, post
from tests.support.traces import files_with
from vicino_batch import steps
from vicino_batch.engines import run_here
from vicino_batch.importing import ImportOptions, import_files
from vicino_batch.retention import log_rows as rows
from vicino_batch.tidy import tidy_home
from vicino_core.arrow_rows import table_of
from vicino_core.catalogue.items import Catalogue
from vicino_core.errors import VicinoError
from vicino_core.eventlog.log import Log
from vicino_core.eventlog.schemas import EXPOSURE_SCHEMA
from vicino_core.events.columns import EVENT_SCHEMA
from vicino_core.events.event import deletion, erasure, now
from vicino_core.events.records import pack_record, view_records
from vicino_core.events.snapshot import Snapshot
from vicino_core.home import Home
from vicino_core.models.loading import read_model
from vicino_core.models.versions import Versions
from vicino_core.redis_store.connection import connect
from vicino_core.redis_store.keys import Keys
from vicino_core.settings import Settings
from vicino_engine.scorer import Scorer
from vicino_streaming.dead_letters import keep_dead_letter

SECRET, LATE = "Zq8-secret-person", "Xw3-later-person"
CHEAP = ["--method", "item_knn", "--predictor", "baseline"]


def ratings_with_secret():
    return [row | {"user_id": SECRET} if row["user_id"] == "u7" else row for row in data.ratings()]


def erase(home, *user_ids):
    Log(home).append("events", table_of([*map(erasure, user_ids)], EVENT_SCHEMA))


def test_no_byte_of_the_home_names_an_erased_user(tmp_path):
    rows = [*ratings_with_secret(), {"user_id": SECRET, "item_id": "x", "rating": "bad", "timestamp": 1}]
    home_path, source = tmp_path / "home", data.write_csv(tmp_path / "ratings.csv", rows)
    with Up(home_path, source, "--skip-bad-rows", *CHEAP) as up:
        home, settings = Home.open(home_path), Settings(method="item_knn", predictor="baseline")
        keys, versions = Keys.of(home, settings), Versions(home)
        events = [{"user_id": name, "item_id": f"horror-{n}"} for n in range(3) for name in (SECRET, LATE)]
        up.http.post("/v1/events?wait=true", json=events)
        up.http.delete("/v1/events", params={"user_id": SECRET, "item_id": "horror-0", "wait": True})
        with connect(home, settings) as client:
            client.xadd(keys.events(0), {"junk": SECRET})
            eventually(lambda: client.xlen(keys.dead_letters))
        steps.build(home, settings)
        steps.take_snapshot(home, settings)
        held = versions.roll_back()
        table = (versions.folder(held) / "tables" / "item_knn.parquet").read_bytes()
        places = {name.split("/")[0] for name in files_with(home_path, SECRET)}
        assert places == {"builds", "log", "models", "redis"}

        up.http.delete("/v1/users", params={"user_id": SECRET})
        assert len(run_json("tidy", "--home", home_path)["versions_rewritten"]) == 2
        assert files_with(home_path, SECRET) == []
        assert (versions.live().version, versions.live().held) == (held, True)
        assert (versions.folder(held) / "tables" / "item_knn.parquet").read_bytes() == table
        assert len(up.http.get("/v1/similar-users?user_id=u3&n=5").json()["users"]) == 5

        # Erased at the last moment, and tidied with nothing running.
        up.http.delete("/v1/users", params={"user_id": LATE})
        up.kill_everything()
    assert files_with(home_path, LATE)
    run("tidy", "--home", home_path)
    assert files_with(home_path, SECRET, LATE) == []
    assert [p for p in home_path.rglob("*") if p.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO)] == []


@pytest.mark.parametrize("predictor", ["user_knn", "item_knn"])
def test_a_rewritten_version_has_the_user_arrays_of_one_built_without_the_user(home, tmp_path, predictor):
    settings = Settings(method="item_knn", predictor=predictor)
    import_files(home, [ratings_with_secret()], None, ImportOptions(), settings)
    versions, first = Versions(home), steps.build(home, settings).version
    erase(home, SECRET)
    assert tidy_home(home, settings).versions_rewritten == [first]
    assert tidy_home(home, settings).versions_rewritten == []
    second = steps.build(home, settings, gate=False).version
    rewritten, fresh = (
        Scorer(read_model(versions.folder(v)), Catalogue(), settings) for v in (first, second)
    )
    assert rewritten.model.user_ids.equals(fresh.model.user_ids)
    assert len(rewritten.model.parts["predictor"]["raters"]) == 1440 - 12
    profile = view_records([pack_record(data.event("a", f"cartoon-{n}", 5 - n % 2)) for n in range(6)])
    wanted = ["cartoon-7", "cartoon-8", "horror-0"]
    ratings = [
        [p.rating for p in scorer.rating_models.predict(profile, None, wanted)]
        for scorer in (rewritten, fresh)
    ]
    np.testing.assert_allclose(*ratings)


def test_a_user_who_has_come_back_stays_and_the_last_user_can_go(home):
    settings = Settings(method="item_knn", predictor="user_knn")
    import_files(home, [[{"user_id": SECRET, "item_id": "x", "rating": 4}]], None, ImportOptions(), settings)
    versions, first = Versions(home), steps.build(home, settings).version
    erase(home, SECRET)
    Log(home).append("events", table_of([data.event(SECRET, "y", 5, now() + 10)], EVENT_SCHEMA))
    second = steps.build(home, settings).version
    assert tidy_home(home, settings).versions_rewritten == [first]
    assert [len(read_model(versions.folder(name)).user_ids) for name in (first, second)] == [0, 1]
    assert Log(home).read("events")["item_id"].to_pylist() == ["", "y"]


def test_a_swap_that_a_crash_cut_off_is_finished(built_home, settings):
    versions = Versions(built_home)
    live = versions.folder(versions.live().version)
    shutil.move(live, live.with_name(f".next-{live.name}"))
    tidy_home(built_home, settings)
    assert read_model(live).manifest.version == live.name


def test_a_tidy_without_its_redis_does_the_rest_and_fails(built_home, settings, tmp_path):
    erase(built_home, "u119")
    with pytest.raises(VicinoError, match=r"not complete\. Redis cannot be used"):
        tidy_home(built_home, settings.model_copy(update={"redis_url": f"unix://{tmp_path}/none.sock"}))
    assert files_with(built_home.path, "u119") == []


def test_only_rejects_and_dead_letters_from_before_an_erasure_are_deleted(
    api, built_home, settings, client, keys
):
    def leave_traces(name):
        rows = [{"user_id": name, "item_id": "x", "rating": rating} for rating in ("4", "5", "bad")]
        source = data.write_csv(built_home.path.parent / "more.csv", rows)
        import_files(built_home, [source], None, ImportOptions(skip_bad_rows=True), settings)
        keep_dead_letter(client, keys, "somewhere", "0", ["value", name])

    leave_traces(SECRET)
    api.delete("/v1/users", params={"user_id": SECRET, "wait": True})
    time.sleep(0.05)
    leave_traces(LATE)
    for _ in range(2):
        tidy_home(built_home, settings)
        [rejects] = Log(built_home).imports_folder.glob("*/rejects.csv")
        assert LATE in rejects.read_text()
        assert [fields[-1] for _, fields in client.xrange(keys.dead_letters)] == [LATE.encode()]
    assert files_with(built_home.path, SECRET) == []


def test_deleting_the_events_of_an_erased_user_does_not_store_the_id_again(api, built_home, settings):
    def delete(item_id):
        assert api.delete(
            "/v1/events", params={"user_id": SECRET, "item_id": item_id, "wait": True}
        ).is_success

    post(api, SECRET, "x")
    api.delete("/v1/users", params={"user_id": SECRET})
    delete("x")
    tidy_home(built_home, settings)
    assert files_with(built_home.path, SECRET) == []
    # One who has come back can delete as before.
    api.post("/v1/events", json=[{"user_id": SECRET, "item_id": name} for name in "yz"])
    delete("y")
    assert events_of(api, SECRET) == {"z"}


def test_an_undone_import_forgets_erased_users_and_expires(home, monkeypatch):
    import_files(home, [ratings_with_secret()], None, ImportOptions(), Settings())
    log = Log(home)
    [import_id] = log.import_ids()
    log.undo_import(import_id)
    erase(home, SECRET)
    tidy_home(home, Settings())
    assert files_with(home.path, SECRET) == []
    log.redo_import(import_id)
    assert len(log.read("events")) == 1_440 - 12 + 1

    log.undo_import(import_id)
    monkeypatch.setattr("vicino_core.eventlog.log.UNDONE_DAYS", 0)
    tidy_home(home, Settings())
    assert (log.undone_ids(), log.can_redo(import_id), files_with(home.path, "u119")) == (
        [import_id],
        False,
        [],
    )


def test_a_tidy_during_a_build_in_parts_takes_no_event_from_it(home, monkeypatch):
    count, log = 2**18 + 5_000, Log(home)
    events = pa.table({"user_id": np.arange(count) // 20, "item_id": np.arange(count) % 997})
    import_files(home, [events], None, ImportOptions(), Settings())
    log.append("events", table_of([deletion("0", "0")], EVENT_SCHEMA))
    tidy = threading.Thread(target=tidy_home, args=(home, Settings()))
    is_under_way, is_planned, drop_dead_events = threading.Event(), threading.Event(), rows.drop_dead_events

    def drop_once_planned(*arguments):
        is_under_way.set()
        is_planned.wait(60)
        return drop_dead_events(*arguments)

    def engine(function, calls):
        """The tidy gets its chance to rewrite the file once the parts have been planned."""
        if not is_planned.is_set():
            is_planned.set()
            tidy.join(3)
        return run_here(function, calls)

    monkeypatch.setattr(rows, "drop_dead_events", drop_once_planned)
    tidy.start()
    assert is_under_way.wait(60)
    version = steps.take_snapshot(home, Settings(), engine=engine)
    assert len(Snapshot.load(home.builds / version / "snapshot").records) == count - 1
    tidy.join()
    assert len(log.read("events")) == count


def test_later_exposures_of_an_erased_user_stay_only_if_the_user_has_come_back(home):
    log = Log(home)
    erase(home, SECRET, LATE)
    log.append("events", table_of([data.event(LATE, "x", timestamp=now() + 10)], EVENT_SCHEMA))
    shown = [("1", "trial", "a", user_id, "model", ["x"], now() + 20, None) for user_id in (SECRET, LATE)]
    log.append("exposures", table_of(shown, EXPOSURE_SCHEMA))
    tidy_home(home, Settings())
    assert (log.read("exposures")["user_id"].to_pylist(), files_with(home.path, SECRET)) == ([LATE], [])
