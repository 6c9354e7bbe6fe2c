import threading

import pytest

from tests.support import data
from tests.support.processes import eventually
from tests.support.tiers import item_ids, running_api
from vicino_batch import steps
from vicino_core.models.versions import Versions

LISTS = [
    "recommendations?user_id=u0&",
    "similar-items?item_id=horror-3&",
    "trending?",
    "popular?",
    "new-items?",
]


def test_a_new_users_next_answer_is_personal(api):
    before = api.get("/v1/recommendations?user_id=ada").json()["items"]
    assert [entry["source"] for entry in before] == ["trending"] * 10
    rated = ["western-0", "western-1", "western-2"]
    api.post(
        "/v1/events?wait=true", json=[{"user_id": "ada", "item_id": name, "rating": 5} for name in rated]
    )
    after = api.get("/v1/recommendations?user_id=ada")
    assert data.genres_of(item_ids(after)) == {"western"}
    assert not set(item_ids(after)) & set(rated)
    first = after.json()["items"][0]
    assert (first["source"], first["title"]) == ("auto", first["item_id"].replace("-", " ").title())


def test_a_history_counts_for_its_request_only(api):
    history = ["cartoon-0", {"item_id": "cartoon-1", "rating": 5}, "never heard of"]
    asked = api.post("/v1/recommendations", json={"user_id": "ada", "history": history, "n": 5})
    assert data.genres_of(item_ids(asked)) == {"cartoon"}
    assert api.get("/v1/events?user_id=ada").json() == {"events": []}


def test_candidates_alone_are_ranked(api):
    body = {
        "user_id": "u0",
        "candidates": ["unknown", "comedy-24", "horror-24", "horror-24"],
        "exclude_seen": False,
    }
    assert item_ids(api.post("/v1/recommendations", json=body)) == ["horror-24", "comedy-24", "unknown"]


@pytest.mark.parametrize("route", LISTS)
def test_every_list_pages_and_filters_and_stays_full(api, route):
    def ask(query):
        return item_ids(api.get(f"/v1/{route}{query}"))

    whole = ask("n=20")
    assert len(set(whole)) == 20
    assert ask("offset=10") == ask("&".join(f"exclude={name}" for name in whole[:10])) == whole[10:]
    assert (data.genres_of(ask("tag=CARTOON")), len(ask("tag=cartoon"))) == ({"cartoon"}, 10)
    assert data.genres_of(ask("not_tag=horror&not_tag=comedy&n=40")) == {"western", "cartoon"}
    assert ask("tag=horror&tag=comedy") == []
    scores = [entry["score"] for entry in api.get(f"/v1/{route}n=1000").json()["items"]]
    assert scores == sorted(scores, reverse=True)


@pytest.mark.parametrize("route", LISTS)
def test_a_hidden_or_removed_item_leaves_every_server_at_once(api, built_home, settings, route):
    with running_api(built_home, settings) as other:
        before = item_ids(other.get(f"/v1/{route}n=12"))
        api.patch("/v1/items", json={"item_id": before[0], "available": False})
        api.delete("/v1/items", params={"item_id": before[1]})
        assert item_ids(other.get(f"/v1/{route}")) == before[2:]
        api.patch("/v1/items", json={"item_id": before[0], "available": True})
        assert item_ids(other.get(f"/v1/{route}n=1")) == before[:1]


def test_a_new_item_leads_the_new_items(api):
    api.put("/v1/items", json={"item_id": "premiere", "tags": ["horror"]})
    first = api.get("/v1/new-items").json()["items"][0]
    assert (first["item_id"], first["source"]) == ("premiere", "new")


def test_popular_with_diversity_shows_a_newcomer_every_genre(api):
    assert data.genres_of(item_ids(api.get("/v1/popular?diversity=1&n=4"))) == set(data.GENRES)


def test_a_bad_parameter_is_named(api):
    cases = {
        "recommendations": "user_id",
        "recommendations?user_id=a&user_id=b": "user_id",
        "recommendations?user_id=a&n=0": "n",
        "recommendations?user_id=a&n=1001": "n",
        "recommendations?user_id=a&method=magic": "method",
        "recommendations?user_id=%ff": "query",
        "popular?limit=3": "limit",
        "predictions?user_id=a": "item_id",
    }
    for route, field in cases.items():
        response = api.get(f"/v1/{route}")
        assert (response.status_code, response.json()["field"]) == (422, field)
    assert (api.put("/v1/popular").status_code, api.get("/v1/nothing").status_code) == (405, 404)


def test_a_method_that_the_model_lacks_is_named(built_home, settings):
    steps.build(built_home, settings.model_copy(update={"method": "item_knn"}), gate=False)
    with running_api(built_home, settings, ready=False) as api:
        response = api.get("/v1/recommendations?user_id=a&method=walk")
    assert (response.status_code, response.json()["field"]) == (422, "method")


def test_the_model_changes_without_dropping_a_request(api, built_home, settings):
    answers, stop = [], threading.Event()

    def keep_asking():
        while not stop.is_set():
            answers.append(api.get("/v1/recommendations?user_id=u0"))

    first, asker = Versions(built_home).live().version, threading.Thread(target=keep_asking)
    asker.start()
    try:
        second = steps.build(built_home, settings).version
        eventually(lambda: answers[-1].json()["model"] == second)
        Versions(built_home).roll_back()
        eventually(lambda: answers[-1].json()["model"] == first)
    finally:
        stop.set()
        asker.join()
    assert {len(item_ids(answer)) for answer in answers} == {10}


def test_a_damaged_version_leaves_the_old_one_serving(api, built_home, settings, caplog):
    versions = Versions(built_home)
    first, second = versions.live().version, steps.build(built_home, settings).version
    eventually(lambda: api.get("/readyz").json()["model"] == second)
    versions.roll_back()
    eventually(lambda: api.get("/readyz").json()["model"] == first)
    (versions.folder(second) / "arrays" / "items.keys.npy").write_bytes(b"damaged")
    versions.roll_back(second)
    eventually(lambda: "is damaged" in caplog.text)
    assert api.get("/v1/popular").json()["model"] == first
    with running_api(built_home, settings) as restarted:
        assert restarted.get("/v1/popular").json()["model"] == first


def test_without_redis_lists_are_not_personal_and_say_so(built_home, settings, tmp_path):
    unreachable = settings.model_copy(update={"redis_url": f"unix://{tmp_path}/none.sock"})
    with running_api(built_home, unreachable, ready=False) as api:
        answer = api.get("/v1/recommendations?user_id=u0").json()
        assert [entry["source"] for entry in answer["items"]] == ["popular"] * 10
        assert "Redis is unavailable" in answer["degraded"]
        assert api.post("/v1/events", json={"user_id": "a", "item_id": "x"}).status_code == 503


def test_without_a_model_it_is_alive_but_not_ready(home, settings):
    with running_api(home, settings, ready=False) as api:
        statuses = [api.get(route).status_code for route in ("/healthz", "/readyz", "/v1/popular")]
    assert statuses == [200, 503, 503]


def test_openapi_has_every_parameter(api):
    paths = api.get("/openapi.json").json()["paths"]
    names = {parameter["name"] for parameter in paths["/v1/recommendations"]["get"]["parameters"]}
    assert names >= {
        "user_id",
        "n",
        "offset",
        "exclude",
        "tag",
        "not_tag",
        "method",
        "exclude_seen",
        "predict",
    }
    assert set(paths["/v1/events"]["post"]["responses"]) >= {"200", "202", "422", "503"}
    assert api.get("/docs").status_code == 200


def test_repeats_and_strengths_reach_the_next_list(api):
    bought = [("horror-5", day) for day in range(12)] + [("horror-6", 12)]
    events = [
        {"user_id": "ada", "item_id": item_id, "type": "purchase", "timestamp": data.START + 86_400 * day}
        for item_id, day in bought
    ]
    api.post(
        "/v1/events?wait=true", json=[*events, {"user_id": "ada", "item_id": "comedy-0", "strength": 0.25}]
    )
    assert item_ids(api.get("/v1/recommendations?user_id=ada&only_seen=purchase")) == ["horror-5", "horror-6"]
    assert len(item_ids(api.get("/v1/recommendations?user_id=ada&only_seen=true"))) == 3
    assert len(item_ids(api.get("/v1/recommendations?user_id=ada&only_seen=view&only_seen=purchase"))) == 3
    assert api.get("/v1/recommendations?user_id=ada&only_seen=bought").status_code == 422
    stored = api.get("/v1/events?user_id=ada").json()["events"]
    assert [event.get("strength") for event in stored] == [0.25, None, None]


def test_similar_items_of_a_basket_and_lists_from_a_picked_tag(api):
    basket = api.get("/v1/similar-items?item_id=horror-0&item_id=western-0&by=audience")
    assert data.genres_of(item_ids(basket)) == {"horror", "western"}
    picked = api.post("/v1/recommendations", json={"history": [{"tag": "Cartoon"}]})
    assert data.genres_of(item_ids(picked)) == {"cartoon"}
