import time

import pytest

from tests.support.processes import eventually
from vicino_batch.importing import ImportOptions, import_files
from vicino_core.errors import VicinoError
from vicino_core.eventlog.log import Log
from vicino_core.home import Home
from vicino_core.redis_store.connection import each_server
from vicino_core.redis_store.fitness import check_servers
from vicino_streaming.epochs import prepare
from vicino_streaming.restore import Restorer


def ratings_of(api, user_id):
    return {
        e["item_id"]: e["rating"] for e in api.get("/v1/events", params={"user_id": user_id}).json()["events"]
    }


def profiles(client, keys):
    return {name: client.hgetall(name) for name in client.scan_iter(f"{keys.prefix}:*:profile:*")}


def test_an_empty_redis_fills_itself_again_with_nothing_deleted_back(api, built_home, client, keys):
    api.post("/v1/events?wait=true", json={"user_id": "new", "item_id": "horror-0", "rating": 5})
    api.delete(
        "/v1/events", params={"user_id": "u0", "item_id": next(iter(ratings_of(api, "u0"))), "wait": True}
    )
    api.delete("/v1/users?user_id=u1&wait=true")
    eventually(lambda: not any(client.xlen(keys.events(partition)) for partition in keys.partitions))
    before = profiles(client, keys)
    client.delete(*client.scan_iter(f"{keys.prefix}:*"))
    eventually(lambda: profiles(client, keys) == before)
    assert (len(ratings_of(api, "u0")), ratings_of(api, "u1"), ratings_of(api, "new")) == (
        11,
        {},
        {"horror-0": 5},
    )


def test_an_import_reaches_a_running_system_and_an_undo_brings_back_what_it_replaced(
    api, built_home, settings
):
    before = ratings_of(api, "u0")
    api.post("/v1/events?wait=true", json={"user_id": "u0", "item_id": "live", "rating": 3, "timestamp": 5})
    rows = [
        {"user_id": "u0", "item_id": i, "rating": 1.5, "timestamp": 1_700_000_000}
        for i in [*before, "live", "x"]
    ]
    import_files(built_home, [rows], None, ImportOptions(), settings)
    eventually(lambda: list(ratings_of(api, "u0").values()) == [1.5] * 14)
    Log(built_home).undo_import(Log(built_home).import_ids()[-1])
    eventually(lambda: ratings_of(api, "u0") == before | {"live": 3})


def test_an_undated_row_never_beats_a_live_event(api, built_home, settings):
    api.post("/v1/events?wait=true", json={"user_id": "ada", "item_id": "x", "rating": 5})
    rows = [{"user_id": "ada", "item_id": item_id, "rating": 1} for item_id in "xy"]
    import_files(built_home, [rows], None, ImportOptions(), settings)
    eventually(lambda: ratings_of(api, "ada") == {"x": 5, "y": 1})


def test_only_what_redis_lacks_is_merged(built_home, client, keys):
    prepare(client, built_home, keys)
    restorer = Restorer(client, built_home, keys)
    assert [restorer.catch_up(), restorer.catch_up(), restorer.catch_up(everything=True)] == [1440, 0, 1440]


def test_two_homes_cannot_share_keys(home, client, keys, tmp_path):
    prepare(client, home, keys)
    with pytest.raises(VicinoError, match="belong to another Vicino home"):
        prepare(client, Home.create(tmp_path / "other"), keys)


def test_a_redis_that_could_lose_events_is_refused(client):
    check_servers(client, durable=True)
    server = each_server(client)[-1]
    server.config_set("appendfsync", "everysec")
    try:
        with pytest.raises(VicinoError, match=r"`appendfsync always` \(it has everysec\)"):
            check_servers(client, durable=True)
    finally:
        server.config_set("appendfsync", "always")


def test_an_undone_import_that_is_put_back_returns_to_the_profiles(api, built_home):
    log, before = Log(built_home), ratings_of(api, "u0")
    [import_id] = log.import_ids()
    log.undo_import(import_id)
    eventually(lambda: ratings_of(api, "u0") == {})
    log.redo_import(import_id)
    eventually(lambda: ratings_of(api, "u0") == before)


def test_polling_reads_no_import_while_nothing_changes(api, monkeypatch):
    time.sleep(1)
    reads = []
    for name in ("imports", "import_files"):
        monkeypatch.setattr(Log, name, lambda *_, name=name: reads.append(name) or [])
    time.sleep(1)
    assert reads == []
