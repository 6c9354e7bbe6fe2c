"""Rules, placements, pages and the catalogue's pages over HTTP."""

import json
from collections import Counter

import pytest

from tests.support import data
from tests.support.processes import eventually
from tests.support.tiers import item_ids, running_api, running_worker
from vicino_core.eventlog.log import Log
from vicino_core.redis_store.connection import PinnedConnection

CHEAP = {"name": "cheap", "where": "price < 10", "max_per": {"tags": 2}, "pin": {"western-3": 1}, "n": 6}


@pytest.fixture
def films_file(tmp_path):
    films = [
        film | {"price": n % 25, "published_at": f"2020-01-{1 + n % 25:02}"}
        for n, film in enumerate(data.films())
    ]
    return data.write_csv(tmp_path / "films.csv", films)


def put(api, placement):
    response = api.put("/v1/placements", json=placement)
    assert response.status_code == 202, response.text


def test_a_url_takes_every_rule_that_a_body_does(api):
    rules = {
        "where": "price < 20",
        "boost": [{"where": 'tags has "western"', "by": 9}],
        "promote": [{"where": "price == 19", "share": 0.2}],
        "pin": {"horror-5": 2},
        "max_per": {"tags": 4},
        "exclude_seen": ["purchase"],
    }
    in_url = (
        rules
        | {name: json.dumps(rules[name]) for name in ("boost", "promote", "pin")}
        | {"max_per": "tags=4"}
    )
    for route in ("recommendations", "trending", "popular", "new-items", "similar-items"):
        whose = {"user_id": "u1"} | ({"item_id": "comedy-1"} if route == "similar-items" else {})
        got = api.get(f"/v1/{route}", params=in_url | whose).json()
        assert got == api.post(f"/v1/{route}", json=rules | whose).json()
        assert [entry.get("rule") for entry in got["items"][1:3]] == ["pin", "promote"]
        assert max(Counter(entry["item_id"][:5] for entry in got["items"]).values()) <= 4
    refusal = api.get("/v1/popular", params={"where": "price < 5 and prize > 1"})
    assert (refusal.status_code, refusal.json()["error"]) == (
        422,
        "where: no item has `prize`, at position 15",
    )


def test_a_placement_is_live_in_every_process_at_once_and_kept_in_the_log(
    api, built_home, settings, client, keys
):
    stated = item_ids(
        api.post(
            "/v1/recommendations", json={"user_id": "u1"} | {k: v for k, v in CHEAP.items() if k != "name"}
        )
    )
    with running_api(built_home, settings) as other:
        put(api, CHEAP | {"n": 2})
        put(api, CHEAP)
        put(api, {"name": "gone"})
        api.delete("/v1/placements?name=gone")
        assert item_ids(other.get("/v1/recommendations?user_id=u1&placement=cheap")) == stated
        assert other.get("/v1/popular?placement=gone").status_code == 422
    eventually(lambda: len(Log(built_home).read("placements")) == 4)
    client.xtrim(keys.catalogue, 0)
    with running_api(built_home, settings) as later:
        assert later.get("/v1/placements").json() == {"placements": [CHEAP]}
        assert len(item_ids(later.get("/v1/trending?placement=cheap"))) == 6
        assert (
            'vicino_recommendations_total{fallback="false",placement="cheap",source="trending"} 1'
            in later.get("/metrics").text
        )


def test_a_placement_that_could_not_be_served_is_refused_and_one_whose_field_has_gone_serves(api):
    for fields, field in [
        ({"boost": {"where": "prize > 1", "by": 2}}, "boost[0].where"),
        ({"max_per": {"colour": 1}}, "max_per"),
        ({"exclude_seen": "bought"}, "exclude_seen"),
        ({"offset": 10}, "body"),
        ({"user_id": "u1"}, "user_id"),
        ({"pin": {"a": 1, "b": 1}}, "pin"),
        (
            {"experiment": {"name": "e", "variants": [{"name": "a"}, {"name": "b", "where": "prize > 1"}]}},
            "where",
        ),
    ]:
        response = api.put("/v1/placements", json={"name": "p", **fields})
        assert (response.status_code, response.json()["field"]) == (422, field)
    api.patch("/v1/items", json={"item_id": "horror-20", "fields": {"campaign": "spring"}})
    put(api, {"name": "p", "boost": {"where": 'campaign == "spring"', "by": 1_000}})
    assert item_ids(api.get("/v1/popular?placement=p"))[0] == "horror-20"
    api.patch("/v1/items", json={"item_id": "horror-20", "fields": {"campaign": None}})
    assert item_ids(api.get("/v1/popular?placement=p")) == item_ids(api.get("/v1/popular"))


def test_each_placement_runs_its_own_experiment(built_home, settings):
    def trial(name, **changes):
        return {"name": name, "variants": [{"name": "as-is"}, {"name": "new", **changes}]}

    with running_worker(built_home, settings), running_api(built_home, settings) as api:
        put(api, {"name": "home", "where": "price < 20", "experiment": trial("cheaper", where="price < 3")})
        put(api, {"name": "product", "experiment": trial("shorter", n=2)})
        clash = api.put("/v1/placements", json={"name": "basket", "experiment": trial("shorter", n=3)})
        assert (clash.status_code, clash.json()["field"]) == (422, "experiment")
        pairs = Counter()
        for user in (f"u{n}" for n in range(40)):
            home = api.get(f"/v1/recommendations?placement=home&user_id={user}&where=price>0").json()
            row = {"list": "similar-items", "item_id": "horror-1", "placement": "product"}
            [product] = api.post("/v1/pages", json={"user_id": user, "rows": [row]}).json()["rows"]
            assert (max(one["fields"]["price"] for one in home["items"]) < 3) == (home["variant"] == "new")
            assert (len(product["items"]) == 2) == (product["variant"] == "new")
            pairs[home["variant"], product["variant"]] += 1
        assert len(pairs) == 4
        for outside in ("user_id=u1&n=5", "session_id=s"):
            assert "variant" not in api.get(f"/v1/popular?placement=product&{outside}").json()
        assert (
            "recommendation_id" not in api.get("/v1/popular?placement=product&user_id=u1&track=false").json()
        )

        eventually(lambda: len(Log(built_home).read("exposures")) == 80)
        shown = Log(built_home).read("exposures").to_pylist()
        assert {(row["experiment"], row["placement"]) for row in shown} == {
            ("cheaper", "home"),
            ("shorter", "product"),
        }
        results = {one["name"]: one for one in api.get("/v1/experiments").json()["experiments"]}
        assert (results["cheaper"]["placements"], results["cheaper"]["declared"]) == (["home"], True)
        assert sum(variant["users"] for variant in results["shorter"]["variants"]) == 40
        changed = api.put("/v1/placements", json={"name": "product", "experiment": trial("shorter", n=3)})
        assert "Give it a new name" in changed.json()["error"]


def test_a_page_reads_its_profiles_in_one_round_trip(api, monkeypatch):
    api.post("/v1/events?wait=true", json={"session_id": "s", "item_id": "cartoon-0"})
    put(api, {"name": "home", "where": "price < 20", "n": 4})
    trips, round_trip = [], PinnedConnection.round_trip

    def counting(connection, commands):
        trips.extend([commands] if commands[0][0] == "HVALS" else [])
        return round_trip(connection, commands)

    monkeypatch.setattr(PinnedConnection, "round_trip", counting)
    rows = api.post("/v1/pages", json={"user_id": "u0", "session_id": "s", "placement": "home"}).json()[
        "rows"
    ]
    assert len(trips) == 1
    shown = [entry for row in rows for entry in row["items"]]
    assert len({entry["item_id"] for entry in shown}) == len(shown) >= 24
    assert max(entry["fields"]["price"] for entry in shown) < 20
    assert {"For you", "Because you viewed Cartoon 0", "Trending now", "New"} < {row["title"] for row in rows}


def test_the_catalogue_is_paged_by_id_with_hidden_items(api):
    api.put("/v1/items", json=[{"item_id": "a", "blocked": True}, {"item_id": "z", "available": False}])
    api.delete("/v1/items?item_id=horror-0")
    first = api.get("/v1/items?n=60").json()
    everything = [one["item_id"] for one in first["items"]]
    assert item_ids(api.get("/v1/items?n=60&offset=60")) == item_ids(
        api.get(f"/v1/items?n=60&after={everything[-1]}")
    )
    everything += item_ids(api.get("/v1/items?n=60&offset=60"))
    assert everything == sorted({"a", "z", *(film["item_id"] for film in data.films())} - {"horror-0"})
    assert (first["total"], first["items"][0]["blocked"]) == (101, True)
    assert first["items"][1]["published_at"] == "2020-01-01T00:00:00Z"
    assert item_ids(api.get("/v1/items?blocked=true")) + item_ids(api.get("/v1/items?available=false")) == [
        "a",
        "z",
    ]
    assert item_ids(api.get("/v1/items?where=price==24&n=2")) == ["cartoon-24", "comedy-24"]
    assert item_ids(api.get("/v1/items?q=western&where=price==24")) == ["western-24"]
