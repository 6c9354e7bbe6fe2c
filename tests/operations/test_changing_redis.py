"""A home whose Redis is forgotten, swapped, away, or behind."""

import pytest

import vicino
from tests.support.failover import OneAddress, OneServer
from tests.support.processes import Up, eventually, free_port, run, run_json
from tests.support.tiers import events_of, post, running_api, running_worker, users_in_log
from tests.support.traces import files_with
from vicino_batch import steps
from vicino_batch.tidy import tidy_home
from vicino_batch.user_files.exporting import export_events
from vicino_core.errors import VicinoError
from vicino_core.eventlog.log import Log
from vicino_core.home.locks import Lock
from vicino_core.redis_store.attachment import check_fitness
from vicino_core.redis_store.keys import Keys
from vicino_core.redis_store.link import address_of
from vicino_core.settings import Settings
from vicino_ops.health import check_health


def test_a_forgotten_url_is_refused_and_a_forgotten_prefix_is_remembered(built_home, settings):
    check_fitness(built_home, settings)
    for command in (["up", "--port", free_port()], ["worker"], ["tidy"], ["status"]):
        done = run(*command, "--home", built_home.path, check=False)
        assert (done.returncode, "redis_url is not set" in done.stdout + done.stderr) == (1, True)
    assert Keys.of(built_home, Settings(redis_url=settings.redis_url)).prefix == settings.redis_prefix


@pytest.mark.parametrize(
    ("url", "address"),
    [
        ("redis://me:hunter2@host:1/2", "redis://host:1/2"),
        ("unix:///a/b?password=hunter2&db=3", "unix:///a/b?db=3"),
        ("rediss+sentinel://:hun@ter2@a,b/main?sentinel_password=hunter2", "rediss+sentinel://a,b/main"),
    ],
)
def test_the_home_remembers_no_password(url, address):
    assert address_of(Settings(redis_url=url)) == address


def test_a_redis_that_the_home_comes_back_to_is_not_read_until_it_is_level(built_home, settings, on_server):
    with running_worker(built_home, settings), running_api(built_home, settings) as api:
        assert len(events_of(api, "u1")) == 12
        with pytest.raises(VicinoError, match="stop all of its processes first"):
            check_fitness(built_home, on_server)
    with running_worker(built_home, on_server), running_api(built_home, on_server) as api:
        api.delete("/v1/users?user_id=u1&wait=true")
        post(api, "ada", "x")
    with running_api(built_home, settings, ready=False) as api:
        for _ in range(3):
            assert api.get("/v1/events?user_id=u1").json()["events"] == []
            assert "degraded" in api.get("/v1/recommendations?user_id=u1").json()
            assert "Redis is behind the log" in " ".join(check_health(built_home, settings).problems)
        assert api.get("/readyz").status_code == 503
        with running_worker(built_home, settings):
            eventually(lambda: events_of(api, "u1") or events_of(api, "ada") == {"x"})
            assert events_of(api, "u1") == set()


def test_a_failover_behind_one_address_is_noticed_and_mended(built_home, settings):
    with OneAddress() as servers:
        shared = settings.model_copy(update={"redis_url": servers.url})
        with running_worker(built_home, shared), running_api(built_home, shared) as api:
            post(api, "ada", "deleted")
            eventually(lambda: "ada" in users_in_log(built_home))
            servers.let_the_replica_fall_behind()
            api.delete("/v1/events?user_id=ada&item_id=deleted&wait=true")
            post(api, "ada", "archived")
            eventually(lambda: "archived" in Log(built_home).read("events")["item_id"].to_pylist())
            # While no worker may mend it, the deleted event must not show either.
            with built_home.lock(Lock.ARCHIVE):
                servers.lose_the_primary()
                assert all("deleted" not in events_of(api, "ada") for _ in range(50))
            eventually(lambda: events_of(api, "ada") == {"archived"})

            servers.switch_over()
            event = {"user_id": "ada", "item_id": "later"}
            eventually(lambda: api.post("/v1/events?wait=true", json=event).status_code == 200)
            eventually(lambda: events_of(api, "ada") == {"archived", "later"})
            eventually(lambda: check_health(built_home, shared).problems == [])


def test_a_restart_of_redis_restores_nothing(built_home, on_server, server):
    keys = Keys.of(built_home, on_server)
    with running_worker(built_home, on_server), running_api(built_home, on_server) as api:
        post(api, "ada", "x")
        epoch = server.client.hget(keys.meta, "epoch")
        server.kill()
        server.start()
        eventually(lambda: api.post("/v1/events?wait=true", json={"user_id": 1, "item_id": 1}).is_success)
        eventually(lambda: "1" in users_in_log(built_home))
        assert server.client.hget(keys.meta, "epoch") == epoch


def test_nothing_reads_a_log_that_may_lack_acknowledged_writes(built_home, on_server, server, tmp_path):
    with running_api(built_home, on_server, ready=False) as api:
        assert api.delete("/v1/users?user_id=u1").status_code == 202
    server.kill()
    with OneServer() as other:
        for wrong in (on_server, Settings(), on_server.model_copy(update={"redis_url": other.url})):
            with pytest.raises(VicinoError, match="may hold events and deletions that the log lacks"):
                export_events(built_home, wrong, tmp_path / "all.csv")
    with pytest.raises(VicinoError, match="that the log lacks"):
        steps.build(built_home, on_server)
    with pytest.raises(VicinoError, match="that the log lacks"):
        vicino.Recommender.load(built_home.path)
    with pytest.raises(VicinoError, match="not complete"):
        tidy_home(built_home, on_server)

    # After a clean stop the log is known to be complete.
    server.start()
    with running_worker(built_home, on_server):
        pass
    server.kill()
    assert export_events(built_home, on_server, tmp_path / "all.csv") == 1_440 - 12
    assert steps.build(built_home, Settings()).live


def test_a_crashed_private_redis_gives_up_its_last_writes(tmp_path, ratings_file, server):
    home_path = tmp_path / "home"

    def crash_after(user_id, *files):
        with Up(home_path, *files) as up:
            up.child("worker").suspend()
            assert up.http.post("/v1/events", json={"user_id": user_id, "item_id": "x"}).status_code == 202
            up.kill_everything()

    crash_after("ada", ratings_file)
    assert run_json("export", tmp_path / "all.csv", "--home", home_path)["events"] == 1_441
    crash_after("bob")
    with Up(home_path, env={"VICINO_REDIS_URL": server.url}) as up:
        assert events_of(up.http, "ada") == events_of(up.http, "bob") == {"x"}
    assert files_with(home_path / "redis", "bob") == []
