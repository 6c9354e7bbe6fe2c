import pytest

from tests.support.tiers import running_api
from vicino_batch import steps
from vicino_core.errors import VicinoError
from vicino_core.settings import Settings
from vicino_serving.http.access import check_exposure

EVENT = {"user_id": "ada", "item_id": "x"}


def test_without_keys_other_hosts_and_origins_are_refused(api):
    def status(**headers):
        return api.post("/v1/events", json=EVENT, headers=headers).status_code

    assert (
        status(Host="127.0.0.1:8000") == status(Host="[::1]:8000") == status(Origin="http://localhost") == 202
    )
    assert status(Host="shop.example") == status(Host="localhost.shop.example") == 403
    assert (
        status(Origin="https://shop.example")
        == status(Origin="null")
        == status(Origin="http://localhost:9")
        == 403
    )
    assert api.get("/openapi.json", headers={"Host": "shop.example"}).status_code == 403


KEYS = {"read_keys": ("r",), "profile_keys": ("p",), "write_keys": ("w1", "w2")}
FOR_READ_KEYS, FOR_PROFILE_KEYS, FOR_WRITE_KEYS = [200, 200, 200], [403, 200, 200], [403, 403, 200]


def test_each_key_gets_what_it_may(built_home, settings):
    with running_api(built_home, settings.model_copy(update=KEYS), ready=False) as api:

        def statuses(route, body=None):
            offers = [{}, *({"Authorization": f"Bearer {key}"} for key in ("wrong", "r", "p", "w2"))]
            method = "GET" if body is None else "POST"
            found = [api.request(method, route, json=body, headers=one).status_code for one in offers]
            assert found[:2] == [401, 401]
            return found[2:]

        assert api.get("/healthz", headers={"Authorization": "Bearer wrong"}).status_code == 200
        for route in "popular", "trending", "new-items", "similar-items?item_id=x", "items?q=x", "model":
            assert statuses(f"/v1/{route}") == FOR_READ_KEYS
        assert statuses("/metrics") == statuses("/v1/popular", {}) == FOR_READ_KEYS
        own = {"history": ["horror-1"], "candidates": ["horror-2"], "explain": True, "predict": True}
        assert statuses("/v1/recommendations", own) == FOR_READ_KEYS
        assert statuses("/v1/recommendations", own | {"user_id": None}) == FOR_READ_KEYS

        assert statuses("/v1/recommendations?user_id=u0") == FOR_PROFILE_KEYS
        for user_id in "u0", "nobody", 0:
            assert statuses("/v1/recommendations", own | {"user_id": user_id}) == FOR_PROFILE_KEYS
        assert statuses("/v1/predictions?user_id=u0&item_id=x") == FOR_PROFILE_KEYS
        assert statuses("/v1/predictions", {"user_id": "u0", "item_id": "x"}) == FOR_PROFILE_KEYS
        assert statuses("/v1/recommendations", own | {"method": "user_knn"}) == FOR_PROFILE_KEYS

        for route in "events?user_id=u0", "similar-users?user_id=u0", "status", "experiments":
            assert statuses(f"/v1/{route}") == FOR_WRITE_KEYS
        assert statuses("/v1/similar-users", {"user_id": "u0"}) == FOR_WRITE_KEYS
        assert statuses("/v1/events", EVENT) == [403, 403, 202]

        api.headers["Authorization"] = "Bearer r"
        for refused in (
            api.get("/v1/recommendations?user_id=u0"),
            api.post("/v1/recommendations", json={"user_id": 1}),
        ):
            assert "move it from `read_keys` to `profile_keys`" in refused.json()["error"]
        routes = api.get("/openapi.json").json()["paths"]["/v1/recommendations"]
        assert [routes[method]["security"] for method in ("get", "post")] == [
            [{"ProfileKey": []}],
            [{"ReadKey": []}],
        ]


def test_a_read_key_gets_nothing_of_a_users_neighbours_where_user_knn_is_the_default(built_home, settings):
    steps.build(
        built_home, settings.model_copy(update={"method": "user_knn", "predictor": "user_knn"}), gate=False
    )
    with running_api(built_home, settings.model_copy(update=KEYS), ready=False) as api:
        api.headers["Authorization"] = "Bearer r"
        bodies = {}, {"method": "item_knn", "predict": True}, {"method": "item_knn"}
        asked = [api.post("/v1/recommendations", json={"history": ["horror-1"], **body}) for body in bodies]
    assert [response.status_code for response in asked] == [403, 403, 200]


def test_only_configured_origins_may_read_across_origins(built_home, settings):
    allowing = settings.model_copy(update={"cors_origins": ("https://shop.example",)})
    with running_api(built_home, allowing, ready=False) as api:
        allowed, other = (
            api.get("/v1/popular", headers={"Origin": f"https://{n}.example"}) for n in ("shop", "x")
        )
    assert (allowed.status_code, allowed.headers["access-control-allow-origin"]) == (
        200,
        "https://shop.example",
    )
    assert (other.status_code, other.headers.get("access-control-allow-origin")) == (403, None)


def test_listening_beyond_loopback_needs_keys():
    for name, keys in KEYS.items():
        check_exposure(Settings(host="0.0.0.0", **{name: keys}))
    with pytest.raises(VicinoError, match="needs API keys"):
        check_exposure(Settings(host="0.0.0.0"))
