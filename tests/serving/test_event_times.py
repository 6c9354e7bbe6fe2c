"""What the time of an event means over HTTP."""

import time

import pytest

from tests.support import data
from vicino_batch.importing import ImportOptions, import_files
from vicino_core.events.snapshot import Snapshot
from vicino_core.redis_store.acknowledged import read_events

RATING = {"user_id": "ada", "item_id": "horror-0"}
REMOVALS = ["/v1/events?user_id=ada&item_id=horror-0&wait=true", "/v1/users?user_id=ada&wait=true"]


def stored(api):
    return [(e["rating"], e["timestamp"]) for e in api.get("/v1/events?user_id=ada").json()["events"]]


def fresh_second():
    """Wait for a second to begin, so that a few requests fit into it."""
    time.sleep(1.01 - time.time() % 1)
    return int(time.time())


@pytest.mark.parametrize("removal", REMOVALS)
def test_a_rating_in_the_second_of_a_removal_counts_if_it_came_after_it(api, removal):
    second = fresh_second()
    api.post("/v1/events", json={**RATING, "rating": 1, "timestamp": second})
    api.delete(removal)
    assert stored(api) == []
    api.post("/v1/events?wait=true", json={**RATING, "rating": 5, "timestamp": second})
    assert stored(api) == [(5, second)]


def test_a_deleted_event_does_not_return_by_an_import_in_the_same_second(api, built_home, settings, tmp_path):
    event = {**RATING, "rating": 1, "timestamp": fresh_second()}
    api.post("/v1/events", json=event)
    api.delete(REMOVALS[0])
    import_files(
        built_home, [data.write_csv(tmp_path / "again.csv", [event])], None, ImportOptions(), settings
    )
    assert "ada" not in Snapshot.of(read_events(built_home, settings)).user_ids.to_pylist()


def test_one_post_counts_oldest_first_and_a_compact_date_is_a_date(api):
    names = ["horror-0", "western-0", "comedy-0"]
    for user_id, own in ("bob", names), ("cy", names[::-1]):
        api.post("/v1/events?wait=true", json=[{"user_id": user_id, "item_id": name} for name in own])
        times = [e["timestamp"] for e in api.get(f"/v1/events?user_id={user_id}").json()["events"]]
        assert times[0] > times[1] > times[2]
    api.post("/v1/events?wait=true", json={**RATING, "rating": 4, "timestamp": "20240104"})
    assert stored(api) == [(4, 1_704_326_400)]
