"""Guests, logins, merges and impressions, as a site meets them."""

import time

import pytest

import vicino
from tests.support import data
from tests.support.processes import eventually
from tests.support.tiers import events_of, item_ids, running_api, running_worker
from tests.support.traces import files_with
from vicino_batch import steps
from vicino_batch.importing import ImportOptions, import_files
from vicino_batch.tidy import tidy_home
from vicino_core.eventlog.log import Log
from vicino_core.events.event import owner_digest

CARTOONS = ["cartoon-0", "cartoon-1", "cartoon-2"]


def send(api, items, **fields):
    response = api.post("/v1/events?wait=true", json=[{"item_id": item, **fields} for item in items])
    assert response.status_code == 200, response.text


def listed(api, route="recommendations", **params):
    return item_ids(api.get(f"/v1/{route}", params=params))


def guests_events(api, session_id):
    return {
        one["item_id"] for one in api.get("/v1/events", params={"session_id": session_id}).json()["events"]
    }


def merge(api, **body):
    return api.post("/v1/users/merge?wait=true", json=body)


def test_a_guest_is_personal_from_the_first_event_and_remembered_at_login(api, built_home):
    send(api, CARTOONS[:1], session_id="s")
    assert data.genres_of(listed(api, session_id="s", n=5)) == {"cartoon"}
    for route in ("popular", "trending", "new-items"):
        assert CARTOONS[0] in set(listed(api, route, n=100)) - set(listed(api, route, n=100, session_id="s"))
    assert (
        listed(api, user_id="ada", session_id="s")
        == listed(api, session_id="s")
        != listed(api, user_id="ada")
    )

    send(api, CARTOONS[1:2], user_id="ada", session_id="s")
    send(api, CARTOONS[2:], session_id="s")
    send(api, ["western-0"], user_id="bob", session_id="s")
    assert (events_of(api, "ada"), events_of(api, "bob")) == (set(CARTOONS), {"western-0"})
    assert guests_events(api, "s") == {CARTOONS[0], CARTOONS[2]}
    assert listed(api, user_id="bob", session_id="s") == listed(api, user_id="bob")


def test_the_library_gives_the_servers_answers(built_home, settings, monkeypatch):
    with running_worker(built_home, settings), running_api(built_home, settings) as api:
        send(api, CARTOONS, session_id="s")
        send(api, ["horror-1"], user_id="ada", session_id="s")
        send(api, ["western-1"], session_id="t")
        send(api, ["comedy-1"], user_id="old")
        assert merge(api, from_user_id="old", into_user_id="ada").status_code == 200
        send(api, listed(api, user_id="ada", method="item_knn")[:2] * 3, user_id="ada", type="impression")
        asked = [
            {"user_id": "ada"},
            {"user_id": "old"},
            {"session_id": "s"},
            {"user_id": "u1", "session_id": "t"},
        ]
        served = [listed(api, method="item_knn", **whose) for whose in asked]
    monkeypatch.setenv("VICINO_REDIS_URL", settings.redis_url)
    monkeypatch.setenv("VICINO_REDIS_PREFIX", settings.redis_prefix)
    library = vicino.Recommender.load(built_home.path)
    assert [data.ids(library.recommend(method="item_knn", **whose)) for whose in asked] == served


def test_a_merge_moves_the_past_and_the_future_and_refuses_a_contradiction(api):
    before = events_of(api, "u0") | events_of(api, "u4")
    for _ in range(2):
        assert merge(api, from_user_id="u0", into_user_id="u4").status_code == 200
    send(api, ["late"], user_id="u0")
    assert (events_of(api, "u0"), events_of(api, "u4")) == (set(), before | {"late"})
    assert listed(api, user_id="u0") == listed(api, user_id="u4")
    for route in ("similar-users?user_id=u8", "audience?item_id=western-24"):
        assert "u0" not in [one["user_id"] for one in api.get(f"/v1/{route}&n=200").json()["users"]]
    assert merge(api, from_user_id="u4", into_user_id="u0").json()["field"] == "into_user_id"
    assert merge(api, from_user_id="u0", into_user_id="u8").status_code == 409
    assert merge(api, from_user_id="u8", into_user_id="u8").status_code == 422

    send(api, ["seen"], session_id="s")
    assert merge(api, from_session_id="s", into_user_id="u0").status_code == 200
    assert "seen" in events_of(api, "u4")


def test_erasing_a_user_erases_their_guests_and_merged_selves_for_good(api, built_home, settings, tmp_path):
    rows = [
        {"user_id": user, "session_id": session, "item_id": item, "timestamp": data.START}
        for user, session, item in [
            ("", "secret-s", "a"),
            ("secret-old", "secret-s", "b"),
            ("", "other", "c"),
        ]
    ]
    import_files(built_home, [data.write_csv(tmp_path / "visits.csv", rows)], None, ImportOptions(), settings)
    assert merge(api, from_user_id="secret-old", into_user_id="secret-new").status_code == 200
    eventually(lambda: events_of(api, "secret-new") == {"a", "b"})
    steps.build(built_home, settings)

    assert api.delete("/v1/users?user_id=secret-new&wait=true").status_code == 200
    assert guests_events(api, "secret-s") == events_of(api, "secret-old") == set()
    tidy_home(built_home, settings)
    assert files_with(built_home.path, "secret-") == []
    assert steps.build(built_home, settings).live

    rows[2]["item_id"] = "d"
    import_files(
        built_home, [data.write_csv(tmp_path / "again.csv", rows[::2])], None, ImportOptions(), settings
    )
    eventually(lambda: guests_events(api, "other") == {"c", "d"})
    send(api, ["e"], session_id="secret-s")
    assert (guests_events(api, "secret-s"), events_of(api, "secret-old")) == ({"e"}, set())


@pytest.mark.parametrize("has_expired", [False, True])
def test_erasing_a_guest_takes_its_events_back_from_the_user(
    api, built_home, settings, client, keys, has_expired
):
    send(api, CARTOONS, session_id="s")
    send(api, ["horror-1"], user_id="ada", session_id="s")
    if has_expired:
        client.delete(*(name(owner_digest(None, "s")) for name in (keys.profile, keys.links)))
    assert api.delete("/v1/users?session_id=s&wait=true").status_code == 200
    if has_expired:
        tidy_home(built_home, settings)
    assert (guests_events(api, "s"), events_of(api, "ada")) == (set(), {"horror-1"})


def test_the_gate_takes_no_login_or_guests_deletion_for_a_loss(api, built_home, settings):
    for session in "st":
        send(api, CARTOONS, session_id=session)
    send(api, ["horror-1"], user_id="bob", session_id="t")
    assert steps.build(built_home, settings).live
    send(api, ["horror-1"], user_id="ada", session_id="s")
    api.delete("/v1/events", params={"user_id": "ada", "item_id": "horror-1"})
    api.delete("/v1/events", params={"user_id": "ada", "item_id": CARTOONS[0]})
    api.delete("/v1/events", params={"session_id": "t", "item_id": CARTOONS[1], "wait": True})
    assert merge(api, from_user_id="u0", into_user_id="u1").status_code == 200
    tidy_home(built_home, settings)
    assert steps.build(built_home, settings).live
    eventually(lambda: api.get("/v1/model").json()["users"] == 121)
    assert api.get("/v1/model").json()["events"] >= 119 * 12 + 5


def test_an_undone_import_gives_the_guest_back(api, built_home, settings, tmp_path):
    send(api, CARTOONS, session_id="s")
    rows = [{"user_id": "ada", "session_id": "s", "item_id": "x", "timestamp": int(time.time()) - 5}]
    import_files(built_home, [data.write_csv(tmp_path / "login.csv", rows)], None, ImportOptions(), settings)
    eventually(lambda: events_of(api, "ada") == {*CARTOONS, "x"})
    Log(built_home).undo_import(Log(built_home).import_ids()[-1])
    eventually(lambda: events_of(api, "ada") == set())
    assert guests_events(api, "s") == set(CARTOONS)


def test_impressions_lower_an_item_and_are_nothing_else(api, built_home, settings):
    plain, events, trending = listed(api, user_id="u1", n=20), events_of(api, "u1"), listed(api, "trending")
    before = api.get("/v1/model").json()
    for _ in range(3):
        send(api, [plain[0], "never-seen"], user_id="u1", type="impression")
    assert listed(api, user_id="u1", n=20) == [*plain[1:6], plain[0], *plain[6:]]
    assert (events_of(api, "u1"), listed(api, "trending")) == (events, trending)
    assert (
        "shown 3 times" in api.get("/v1/why", params={"user_id": "u1", "item_id": plain[0]}).json()["detail"]
    )
    steps.build(built_home, settings)
    eventually(lambda: api.get("/v1/model").json()["version"] != before["version"])
    assert [api.get("/v1/model").json()[name] for name in ("events", "items")] == [
        before["events"],
        before["items"],
    ]
