"""Several workers, and a primary that dies under load."""

import itertools
import threading

import pytest

from tests.support.processes import eventually
from tests.support.redis_servers import RedisServers
from tests.support.tiers import running_api, running_worker
from vicino_core.errors import VicinoError
from vicino_core.eventlog.log import Log
from vicino_core.redis_store.urls import several_servers

USERS = [f"writer {number}" for number in range(20)]


def stored(api):
    replies = [api.get("/v1/events", params={"user_id": user}).json() for user in USERS]
    return {event["item_id"] for reply in replies for event in reply.get("events", [])}


@pytest.mark.parametrize("kind", ["cluster", "sentinel"])
def test_a_failover_under_load_recovers(built_home, settings, kind):
    acknowledged, read_statuses, stop = [], set(), threading.Event()

    def load():
        for number in itertools.takewhile(lambda _: not stop.is_set(), range(100_000)):
            event = {"user_id": USERS[number % len(USERS)], "item_id": str(number)}
            if api.post("/v1/events", json=event).status_code == 202:
                acknowledged.append(event["item_id"])
            read_statuses.add(api.get("/v1/recommendations?user_id=u0").status_code)

    def archived():
        return set(Log(built_home).read("events")["item_id"].to_pylist())

    with RedisServers() as servers:
        url = servers.cluster_url(replicas=1) if kind == "cluster" else servers.sentinel_url()
        shared = settings.model_copy(update={"redis_url": url})
        with running_worker(built_home, shared), running_api(built_home, shared) as api:
            writer = threading.Thread(target=load)
            writer.start()
            try:
                eventually(lambda: len(acknowledged) > 100 and acknowledged[100] in archived())
                safe = set(acknowledged) & archived()
                servers.servers[0].process.kill()
                servers.servers[0].process.wait()
                killed_at = len(acknowledged) + 1
                eventually(lambda: len(acknowledged) > killed_at + 100, 60)
                late = [{"user_id": user, "item_id": f"late {user}"} for user in USERS]
                eventually(lambda: api.post("/v1/events?wait=true", json=late).status_code == 200, 60)
            finally:
                stop.set()
                writer.join()
            # Only what the primary took just before it died, and had not passed on, may be lost.
            kept = safe | set(acknowledged[killed_at:])
            eventually(lambda: stored(api) >= kept and archived() >= kept, 60)
            eventually(
                lambda: api.get("/v1/recommendations?user_id=u0").json()["items"][0]["source"] == "auto"
            )
    assert read_statuses == {200}


def test_workers_share_the_partitions_and_one_may_go(built_home, settings):
    events = [{"user_id": USERS[number % len(USERS)], "item_id": str(number)} for number in range(6_000)]
    with running_worker(built_home, settings), running_api(built_home, settings) as api:
        with running_worker(built_home, settings):
            assert api.post("/v1/events", json=events[:3_000]).status_code == 202
        assert api.post("/v1/events?wait=true", json=events[3_000:]).status_code == 200
        assert len(stored(api)) == 6_000
    assert len(Log(built_home).read("events")) == 1_440 + 6_000


@pytest.mark.parametrize("url", ["http://:{}@a", "redis+sentinel://:{}@a", "redis+cluster://:{}@a:port"])
def test_a_bad_url_is_refused_without_its_password(url):
    with pytest.raises(VicinoError, match="redis_url") as refusal:
        several_servers(url.format("secret"))
    assert "secret" not in str(refusal.value)
