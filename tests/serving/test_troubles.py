"""A Redis that is not what it should be, and input at the limits."""

import os

import pytest

from tests.support.data import event
from tests.support.processes import eventually
from tests.support.tiers import item_ids, running_api, running_worker
from vicino_batch import steps
from vicino_core.errors import VicinoError
from vicino_core.eventlog.log import Log
from vicino_core.events.event import deletion, owner_digest
from vicino_core.home import Home
from vicino_core.models.versions import Versions
from vicino_core.redis_store.connection import connect
from vicino_core.redis_store.stream_entries import encode_events
from vicino_core.settings import Settings
from vicino_streaming import profiles
from vicino_streaming.epochs import prepare


@pytest.fixture
def switchable(settings, tmp_path):
    """Settings whose Redis cannot be reached until the link is made."""
    link = tmp_path / "r"
    return settings.model_copy(update={"redis_url": f"unix://{link}"}), link


def test_another_homes_redis_that_comes_up_late_is_left_alone(
    built_home, settings, switchable, client, keys, tmp_path, caplog
):
    late, link = switchable
    prepare(client, Home.create(tmp_path / "other"), keys)
    ((partition, entry),) = encode_events([event("theirs", "x")], keys)
    client.xadd(keys.events(partition), entry)
    with running_worker(built_home, late), running_api(built_home, late, ready=False) as api:
        eventually(lambda: "Using Redis failed" in caplog.text)
        link.symlink_to(settings.redis_url.removeprefix("unix://"))
        eventually(lambda: "another Vicino home" in api.delete("/v1/users?user_id=theirs").text)
        eventually(lambda: "tried again: The Redis keys" in caplog.text)
        assert "degraded" in api.get("/v1/recommendations?user_id=u0").json()
    assert client.xlen(keys.events(partition)) == 1
    assert (Log(built_home).live_files("events"), client.exists(keys.profile(owner_digest("u0")))) == ([], 0)


def test_a_hidden_item_stays_hidden_through_a_model_change_without_redis(built_home, settings, switchable):
    late, link = switchable
    link.symlink_to(settings.redis_url.removeprefix("unix://"))
    first = Versions(built_home).live().version
    steps.build(built_home, settings)
    with running_api(built_home, late, ready=False) as api:
        top = item_ids(api.get("/v1/popular"))[0]
        api.delete("/v1/items", params={"item_id": top})
        assert top not in item_ids(api.get("/v1/popular"))
        link.unlink()
        Versions(built_home).roll_back()
        eventually(lambda: api.get("/v1/popular").json()["model"] == first)
        assert top not in item_ids(api.get("/v1/popular"))


def test_a_served_version_that_is_damaged_gives_way_to_another(api, built_home, settings):
    versions = Versions(built_home)
    first, second = versions.live().version, steps.build(built_home, settings).version
    eventually(lambda: api.get("/readyz").json()["model"] == second)
    os.truncate(versions.folder(second) / "users.parquet", 10)
    eventually(lambda: api.get("/readyz").json()["model"] == first)


@pytest.mark.parametrize("timestamps", [range(1, 6_001), [0] * 6_000])
def test_a_profile_past_its_length_keeps_its_newest_events_and_its_tombstones(
    client, keys, monkeypatch, timestamps
):
    monkeypatch.setattr(profiles, "PROFILE_LENGTH", 1_000)
    events = [event("bot", str(number), timestamp=time) for number, time in enumerate(timestamps)]
    profiles.ProfileWriter(client, keys).merge_events([deletion("bot", "x"), *events])
    fields = set(client.hkeys(keys.profile(owner_digest("bot"))))
    assert b"$delete|x" in fields
    assert 1_000 < len(fields) < 2_500
    assert not timestamps[0] or fields >= {f"view|{number}".encode() for number in range(5_000, 6_000)}


def test_a_search_follows_new_and_renamed_items(api):
    assert item_ids(api.get("/v1/items?q=24+WESTERN")) == ["western-24"]
    api.patch("/v1/items", json=[{"item_id": "western-24", "title": "Straße"}, {"item_id": "Strasse 2"}])
    assert item_ids(api.get("/v1/items?q=24+western")) == []
    assert item_ids(api.get("/v1/items?q=strasse")) == ["western-24", "Strasse 2"]


@pytest.mark.parametrize("password", ["hunter2/x", "hunter2#x", "hunter2?x", "[hunter2"])
@pytest.mark.parametrize("scheme", ["redis", "redis+cluster"])
def test_an_error_about_the_url_does_not_repeat_its_password(home, scheme, password):
    with pytest.raises(VicinoError, match="redis_url") as refusal:
        connect(home, Settings(redis_url=f"{scheme}://user:{password}@redis.invalid"))
    assert "hunter2" not in str(refusal.value)
