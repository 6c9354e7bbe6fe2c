"""The stream of catalogue changes, when it is busy or the clocks differ."""

import time

from tests.support import data
from tests.support.processes import eventually
from tests.support.tiers import events_of, running_api, running_worker
from vicino_batch.importing import ImportOptions, import_files
from vicino_core.catalogue.changes import PATCH, ItemChange
from vicino_core.events import event as events
from vicino_core.redis_store.acknowledged import read_catalogue_state
from vicino_core.redis_store.connection import PinnedConnection
from vicino_core.redis_store.stream_entries import CatalogueUpdate, encode_update
from vicino_ops.health import check_health


def set_price(api, price):
    return api.patch("/v1/items", json={"item_id": "horror-0", "fields": {"price": price}})


def price_in(api):
    return api.get("/v1/items?item_id=horror-0").json()["items"][0]["fields"].get("price")


def test_only_changes_that_wait_for_the_log_fill_the_backlog(built_home, settings, client, keys):
    small = settings.model_copy(update={"max_backlog": 5})
    with running_api(built_home, small, ready=False) as api:
        assert [set_price(api, price).status_code for price in range(6)] == [202] * 5 + [503]
        assert "The backlog is full" in " ".join(check_health(built_home, small).problems)
        assert api.delete("/v1/users?user_id=u1").status_code == 202
        with running_worker(built_home, small):
            for _ in range(2):
                eventually(lambda: client.hget(keys.meta, "waiting") == b"0")
                assert [set_price(api, price).status_code for price in range(5)] == [202] * 5
            assert (client.xlen(keys.catalogue), events_of(api, "u1")) == (16, set())


def test_a_change_wins_over_the_import_before_it_whatever_the_clocks(api, built_home, settings, monkeypatch):
    # To the importer it is a minute later than to Redis and the API.
    monkeypatch.setattr(events, "_next_arrival", time.time_ns() + 60 * 10**9)
    import_files(built_home, [], [film | {"price": 1} for film in data.films()], ImportOptions(), settings)
    assert set_price(api, 2).status_code == 202
    eventually(lambda: api.get("/v1/items?item_id=horror-1").json()["items"][0]["fields"] == {"price": 1})
    assert price_in(api) == 2
    assert read_catalogue_state(built_home, settings).catalogue.get("horror-0").field_values() == {"price": 2}


def test_a_server_far_behind_catches_up_in_short_reads(api, client, keys, monkeypatch):
    sizes, round_trip = [], PinnedConnection.round_trip

    async def measured(self, commands):
        replies = await round_trip(self, commands)
        sizes.append(sum(len(fields[1]) for _, fields in replies[-1]))
        return replies

    monkeypatch.setattr(PinnedConnection, "round_trip", measured)
    pipeline = client.pipeline()
    for price in range(2_000):
        change = ItemChange("horror-0", PATCH, "x" * 2_000, fields=f'{{"price": {price}}}')
        pipeline.xadd(keys.catalogue, encode_update(CatalogueUpdate([change])))
    pipeline.execute()
    eventually(lambda: price_in(api) == 1_999)
    assert sum(sizes) > 3 * 2**20
    assert max(sizes) < 1.1 * 2**20
