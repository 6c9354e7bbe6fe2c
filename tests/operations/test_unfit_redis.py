"""A Redis that is full, old, or sparing with its rights."""

import re
import sys
from pathlib import Path

import pytest

from tests.support.failover import OneServer
from tests.support.manual import ROOT
from tests.support.processes import eventually
from tests.support.programs import program
from tests.support.tiers import events_of, item_ids, post, running_api, running_worker, users_in_log
from vicino.supervisor.redis_server import find_server
from vicino_batch.tidy import tidy_home
from vicino_core.errors import VicinoError
from vicino_core.redis_store.attachment import check_fitness
from vicino_core.redis_store.keys import Keys
from vicino_ops.health import check_health


def test_at_maxmemory_all_starts_serves_reads_and_drains(built_home, on_server, server):
    keys = Keys.of(built_home, on_server)
    with running_api(built_home, on_server, ready=False) as api:
        with running_worker(built_home, on_server):
            eventually(lambda: api.get("/readyz").status_code == 200)
        api.post("/v1/events", json=[{"user_id": f"new {n}", "item_id": "x"} for n in range(500)])
        api.delete("/v1/users?user_id=u1")
        server.client.xadd(keys.events(0), {"junk": "1"})
    server.client.config_set("maxmemory", 1)

    with running_worker(built_home, on_server), running_api(built_home, on_server) as api:
        eventually(lambda: not any(server.client.xlen(keys.events(p)) for p in keys.partitions))
        assert (len(users_in_log(built_home)), events_of(api, "new 7")) == (120 + 500 + 1, {"x"})
        assert "auto" in {one["source"] for one in api.get("/v1/recommendations?user_id=u0").json()["items"]}
        for refused in (
            api.post("/v1/events", json={"user_id": 1, "item_id": 1}),
            api.put("/v1/items", json=[]),
        ):
            assert (refused.status_code, "maxmemory" in refused.text) == (503, True)
        assert "maxmemory" in " ".join(check_health(built_home, on_server).problems)
        assert tidy_home(built_home, on_server).rows_removed == 12
        server.client.config_set("maxmemory", 0)
        post(api, "ada", "x")


def test_an_old_redis_is_refused_by_its_version_and_passed_over_on_path(home, settings, monkeypatch):
    old = program("redis-server")
    with OneServer(old, appendonly="no") as server, pytest.raises(VicinoError, match=r"version 6\.2\.6"):
        check_fitness(home, settings.model_copy(update={"redis_url": server.url, "durable_redis": False}))
    monkeypatch.setenv("PATH", f"{Path(old).parent}:{Path(sys.executable).parent}")
    assert Path(find_server()).name == "valkey-server"


def test_a_redis_that_hides_config_is_judged_by_info(home, on_server, server):
    server.client.config_set("appendonly", "no")
    server.client.execute_command("ACL", "SETUSER", "default", "-config")
    with pytest.raises(VicinoError, match=r"`appendonly yes` \(it has no\)"):
        check_fitness(home, on_server)


def test_a_user_with_the_manuals_least_rights_can_do_everything(built_home, on_server, server):
    [rule] = re.findall(r"^ACL SETUSER .*", (ROOT / "docs/streams.md").read_text(), re.MULTILINE)
    server.client.execute_command(*rule.split())
    url = server.url.replace("//", "//vicino:PASSWORD@")
    limited = on_server.model_copy(update={"redis_url": url, "redis_prefix": "vicino"})
    with running_worker(built_home, limited), running_api(built_home, limited) as api:
        post(api, "ada", "horror-0")
        api.delete("/v1/items?item_id=horror-1")
        api.delete("/v1/users?user_id=u1&wait=true")
        assert "horror-1" not in item_ids(api.get("/v1/recommendations?user_id=ada"))
        assert "refuses BGREWRITEAOF" in tidy_home(built_home, limited).sentence()
        health = check_health(built_home, limited)
        assert (health.problems, health.redis_up, health.redis_memory_bytes) == ([], True, None)
        assert "does not show its settings" in " ".join(health.notes)
