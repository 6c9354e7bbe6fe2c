from tests.support import data
from tests.support.processes import eventually
from tests.support.tiers import item_ids, running_api
from vicino_batch.importing import ImportOptions, import_files
from vicino_core.eventlog.log import Log

ITEM = {"item_id": "new", "title": "Brand New", "tags": ["Rare"], "available": True, "fields": {"price": 9.5}}


def test_an_item_is_put_patched_found_and_listed(api):
    assert api.put("/v1/items?wait=true", json=ITEM).status_code == 200
    assert api.patch("/v1/items", json=[{"item_id": "new", "fields": {"size": "L"}}]).status_code == 202
    expected = {**ITEM, "fields": {"price": 9.5, "size": "L"}}
    assert api.get("/v1/items?item_id=new&item_id=unknown").json() == {"items": [expected]}
    assert item_ids(api.get("/v1/items?q=NEW+bran")) == ["new"]
    (entry,) = api.get("/v1/popular?tag=rare").json()["items"]
    assert (entry["source"], entry["title"], entry["fields"]) == (
        "catalogue",
        "Brand New",
        expected["fields"],
    )
    api.delete("/v1/items?item_id=new")
    assert item_ids(api.get("/v1/items?item_id=new")) == item_ids(api.get("/v1/items?q=brand")) == []


def test_catalogue_changes_outlive_redis(api, built_home, settings):
    api.put("/v1/items", json=ITEM)
    api.delete("/v1/items?item_id=horror-0")
    eventually(lambda: len(Log(built_home).read("items")) == 102)
    with running_api(built_home, settings.model_copy(update={"redis_prefix": "empty"}), ready=False) as other:
        assert item_ids(other.get("/v1/items?item_id=new&item_id=horror-0")) == ["new"]


def test_an_imported_catalogue_reaches_a_running_server_and_unhides_nothing(api, built_home, settings):
    api.patch("/v1/items", json={"item_id": "horror-0", "available": False})
    import_files(built_home, [], [{"item_id": "horror-0", "title": "Renamed"}], ImportOptions(), settings)
    eventually(lambda: api.get("/v1/items?item_id=horror-0").json()["items"][0]["title"] == "Renamed")
    assert "horror-0" not in item_ids(api.get("/v1/popular?n=100"))


def test_invalid_items_are_refused(api):
    deep = {}
    for _ in range(30):
        deep = {"a": deep}
    cases = [
        ({**ITEM, "fields": deep}, "fields"),
        ({**ITEM, "fields": {"a": "x" * 70_000}}, "fields"),
        ({**ITEM, "available": "no"}, "available"),
        ([ITEM, ITEM], "item_id"),
    ]
    for body, field in cases:
        response = api.put("/v1/items", json=body)
        assert (response.status_code, response.json()["field"]) == (422, field)
    assert item_ids(api.get("/v1/items?item_id=new")) == []


def test_a_large_catalogue_weighs_new_titles_in_the_background(built_home, settings, monkeypatch):
    monkeypatch.setattr("vicino_serving.state.loaded_model._ITEMS_WEIGHED_AT_ONCE", 10)
    with running_api(built_home, settings, ready=False) as api:
        eventually(lambda: api.put("/v1/items", json={"item_id": "sequel", "tags": ["western"]}).is_success)
        assert item_ids(api.get("/v1/popular?tag=western&offset=25")) == ["sequel"]
        eventually(lambda: api.get("/v1/similar-items?item_id=sequel").json()["items"][0]["source"] == "tags")
        assert data.genres_of(item_ids(api.get("/v1/similar-items?item_id=sequel"))) == {"western"}


def test_a_new_item_with_a_vector_has_neighbours_at_once(api, built_home):
    vectors = data.clustered_vectors(clusters=4, size=5)
    api.put("/v1/items", json=[{"item_id": name, "vector": vector} for name, vector in vectors.items()])
    assert data.genres_of(item_ids(api.get("/v1/similar-items?item_id=2-0&n=4"))) == {"2"}
    api.patch("/v1/items", json={"item_id": "2-0", "vector": vectors["1-0"]})
    assert item_ids(api.get("/v1/similar-items?item_id=2-0&n=1&by=content")) == ["1-0"]

    stated = {"item_id": "short", "description": "Of another model", "vector": [0.1, -2.0]}
    api.put("/v1/items", json=stated)
    assert api.get("/v1/items?item_id=short").json()["items"][0].items() >= stated.items()
    assert api.get("/v1/similar-items?item_id=short").json()["items"][0]["source"] == "popular"
    eventually(lambda: "Of another model" in Log(built_home).read("items")["description"].to_pylist())
    api.patch("/v1/items", json={"item_id": "short", "description": "", "vector": []})
    assert not api.get("/v1/items?item_id=short").json()["items"][0].keys() & {"description", "vector"}
