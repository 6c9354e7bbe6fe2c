import time

import pytest

from tests.support.tiers import item_ids, running_api
from vicino_core import limits
from vicino_serving.state import stream_writer as writer

GOOD = {"user_id": "ada", "item_id": "x", "rating": 4}


def events_of(api, user_id):
    return api.get("/v1/events", params={"user_id": user_id}).json()["events"]


def test_an_event_is_stored_with_its_defaults(api):
    response = api.post(
        "/v1/events?wait=true", json=[{"user_id": 7, "item_id": "007"}, {**GOOD, "user_id": "7"}]
    )
    assert (response.status_code, response.json()) == (200, {"accepted": 2, "applied": True})
    rating, view = events_of(api, "7")
    assert (view["item_id"], view["type"], view["rating"]) == ("007", "view", None)
    assert (rating["type"], rating["rating"]) == ("rating", 4)
    assert view["timestamp"] == pytest.approx(time.time(), abs=30)
    assert events_of(api, "007") == []
    assert api.post("/v1/events", json=GOOD).status_code == 202


@pytest.mark.parametrize("user_id", ["a/b?c=d&e#f", " ", "ü{x}|\n\x00", "+%20", "=1+1"])
def test_any_string_is_an_id(api, user_id):
    api.post("/v1/events?wait=true", json={"user_id": user_id, "item_id": user_id, "rating": 0.1})
    assert [(e["item_id"], e["rating"]) for e in events_of(api, user_id)] == [(user_id, 0.1)]


def test_times_may_be_unix_in_any_unit_or_iso(api):
    spellings = [1383000000, 1383000000000, 1383000000 * 10**6, "1383000000", "2013-10-28T23:40:00+01:00"]
    events = [{**GOOD, "item_id": number, "timestamp": when} for number, when in enumerate(spellings)]
    api.post("/v1/events?wait=true", json=events)
    assert [e["timestamp"] for e in events_of(api, "ada")] == [1383000000] * 5


def test_a_small_lead_is_clamped_so_that_a_deletion_covers_it(api):
    api.post("/v1/events?wait=true", json={**GOOD, "timestamp": time.time() + 200})
    assert events_of(api, "ada")[0]["timestamp"] <= time.time()
    api.delete("/v1/events?user_id=ada&item_id=x&wait=true")
    assert events_of(api, "ada") == []


@pytest.mark.parametrize("order", [1, -1])
def test_the_later_rating_wins_in_either_order(api, order):
    for rating, timestamp in [(2, 100), (5, 200)][::order]:
        api.post("/v1/events?wait=true", json={**GOOD, "rating": rating, "timestamp": timestamp})
    assert [e["rating"] for e in events_of(api, "ada")] == [5]


def test_a_repeated_event_is_stored_once_and_trends_once(api):
    like = {"user_id": "u1", "item_id": "fresh", "type": "like"}
    api.put("/v1/items", json={"item_id": "fresh", "title": "Fresh"})
    for _ in range(2):
        api.post("/v1/events?wait=true", json=[like, like, {**like, "type": "view"}])
    assert sorted(e["type"] for e in events_of(api, "u1") if e["item_id"] == "fresh") == ["like", "view"]
    trending = {entry["item_id"]: entry["score"] for entry in api.get("/v1/trending?n=200").json()["items"]}
    assert trending["fresh"] == pytest.approx(1, abs=0.01)
    assert item_ids(api.get("/v1/trending?n=1")) != ["fresh"]


def test_a_deleted_event_stays_deleted_but_a_new_one_counts(api):
    old = {**GOOD, "timestamp": 100}
    api.post("/v1/events?wait=true", json=old)
    api.delete("/v1/events?user_id=ada&item_id=x&wait=true")
    api.post("/v1/events?wait=true", json=old)
    assert events_of(api, "ada") == []
    assert "x" not in item_ids(api.get("/v1/trending?n=200"))
    api.post("/v1/events?wait=true", json=GOOD)
    assert len(events_of(api, "ada")) == 1


def test_an_erased_user_is_gone_from_every_answer(api):
    def neighbours():
        return [user["user_id"] for user in api.get("/v1/similar-users?user_id=u0&n=3").json()["users"]]

    nearest, *others = neighbours()
    api.delete("/v1/users", params={"user_id": nearest, "wait": True})
    assert events_of(api, nearest) == []
    assert (neighbours()[:2], len(neighbours())) == (others, 3)


def test_invalid_events_name_their_field_and_store_nothing(api):
    cases = [
        ({**GOOD, "timestamp": "2099-01-01"}, "timestamp"),
        ({**GOOD, "timestamp": "yesterday"}, "timestamp"),
        ({**GOOD, "timestamp": -5}, "timestamp"),
        ({**GOOD, "rating": "nan"}, "rating"),
        ({**GOOD, "rating": True}, "rating"),
        ({**GOOD, "rating": 1e300}, "rating"),
        ({**GOOD, "rating": None, "type": "rating"}, "rating"),
        ({**GOOD, "type": "$erase"}, "type"),
        ({**GOOD, "ratng": 5}, "ratng"),
        ({**GOOD, "item_id": ""}, "item_id"),
        ({**GOOD, "item_id": 1.5}, "item_id"),
        ({**GOOD, "user_id": "x" * (limits.ID_LENGTH + 1)}, "user_id"),
        ({"item_id": "x"}, "user_id"),
        ({"user_id": "ada"}, "item_id"),
    ]
    for bad, field in cases:
        for body, named in ((bad, field), ([GOOD, bad], f"[1].{field}")):
            response = api.post("/v1/events?wait=true", json=body)
            assert (response.status_code, response.json()["field"]) == (422, named)
    assert events_of(api, "ada") == []


def test_a_body_that_is_no_events_is_refused(api):
    too_many = b"[" + b"{}," * limits.WRITES_PER_REQUEST + b"{}]"
    for content in (b"", b"{", b"5", b"\xff", b"[" * 100_000, too_many):
        response = api.post("/v1/events", content=content)
        assert (response.status_code, response.json()["field"]) == (422, "body")
    assert api.post("/v1/events", content=b" " * (limits.BODY_BYTES + 1)).status_code == 413


def test_a_rating_outside_a_declared_scale_is_refused(built_home, settings):
    labelled = settings.model_copy(update={"scale": ("bad", "fine", "good")})
    with running_api(built_home, labelled, ready=False) as api:
        statuses = [
            api.post("/v1/events", json={**GOOD, "rating": r}).status_code for r in ("Good", 4, "great")
        ]
    assert statuses == [202, 422, 422]


def test_without_a_worker_a_wait_ends_in_202_and_a_full_backlog_in_503(
    built_home, settings, client, keys, monkeypatch
):
    monkeypatch.setattr(writer, "WAIT_SECONDS", 0.05)
    with running_api(built_home, settings.model_copy(update={"max_backlog": 2}), ready=False) as api:
        responses = [api.post("/v1/events?wait=true", json=GOOD) for _ in range(3)]
    assert [response.status_code for response in responses] == [202, 202, 503]
    assert responses[2].headers["retry-after"] == "1"
    assert sum(client.xlen(keys.events(partition)) for partition in keys.partitions) == 2
