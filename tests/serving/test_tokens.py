import time

import jwt
import pytest

from tests.support.tiers import item_ids, running_api, running_worker

SECRET, OLDER = "s" * 32, "o" * 32


def bearing(secret=SECRET, algorithm="HS256", **claims):
    claims = {
        name: value for name, value in ({"exp": time.time() + 60} | claims).items() if value is not None
    }
    return {
        "Authorization": f"Bearer {jwt.encode(claims, secret and jwt.Key.load(secret, algorithm), algorithm)}"
    }


@pytest.fixture
def api(built_home, settings):
    keys = {"token_secrets": (SECRET, OLDER), "read_keys": ("read",), "write_keys": ("write",)}
    settings = settings.model_copy(update=keys)
    with running_worker(built_home, settings), running_api(built_home, settings) as http:
        yield http


def test_a_token_speaks_for_its_own_visitor_alone(api):
    backend, user, guest = {"Authorization": "Bearer write"}, bearing(sub="u1"), bearing(OLDER, sid="s")
    own = item_ids(api.get("/v1/recommendations?user_id=u1", headers=backend))
    assert item_ids(api.get("/v1/recommendations", headers=user)) == own
    assert item_ids(api.get("/v1/recommendations?user_id=u1", headers=user)) == own
    assert [
        one["item_id"] for one in api.post("/v1/pages", json={}, headers=user).json()["rows"][0]["items"]
    ] == own
    assert api.get("/v1/predictions?item_id=horror-1", headers=user).status_code == 200

    assert api.post("/v1/events?wait=true", json={"item_id": "cartoon-0"}, headers=guest).status_code == 200
    assert (
        api.post("/v1/events?wait=true", json=[{"item_id": "x"}], headers=bearing(sub=7, sid="s")).status_code
        == 200
    )
    events = api.get("/v1/events?user_id=7", headers=backend).json()["events"]
    assert {event["item_id"] for event in events} == {"cartoon-0", "x"}

    for headers in (user, guest, {"Authorization": "Bearer read"}):
        for method, route, body in [
            ("GET", "recommendations?user_id=u2", None),
            ("GET", "recommendations?session_id=t", None),
            ("GET", "popular?user_id=u2", None),
            ("GET", "similar-items?item_id=horror-1&session_id=t", None),
            ("GET", "why?item_id=horror-1&user_id=u2", None),
            ("GET", "predictions?item_id=horror-1&user_id=u2", None),
            ("POST", "recommendations", {"method": "user_knn"}),
            ("POST", "pages", {"user_id": "u2"}),
            ("POST", "pages", {"rows": [{"method": "user_knn"}]}),
            ("POST", "events", [{"item_id": "x"}, {"item_id": "x", "user_id": "u2"}]),
            ("POST", "events", {"item_id": "x", "user_id": "u1", "session_id": "t"}),
            ("POST", "users/merge", {"from_user_id": "u2", "into_user_id": "u1"}),
            ("GET", "events?user_id=u1", None),
            ("GET", "audience?item_id=horror-1", None),
            ("DELETE", "users?user_id=u1", None),
            ("PUT", "items", {"item_id": "x"}),
            ("PUT", "placements", {"name": "x"}),
        ]:
            assert api.request(method, f"/v1/{route}", json=body, headers=headers).status_code == 403, route

    api.put("/v1/placements", json={"name": "near", "method": "user_knn"}, headers=backend)
    assert api.get("/v1/recommendations?placement=near", headers=user).status_code == 403


def test_a_bad_token_is_refused_with_its_cause(api):
    soon = bearing(sub="u1", exp=time.time() + 0.5)
    assert api.get("/v1/recommendations", headers=soon).status_code == 200
    time.sleep(0.5)
    for headers, cause in [
        (soon, "expired"),
        (bearing(sub="u1", exp=None), "exp: Field required"),
        (bearing("w" * 32, sub="u1"), "not signed"),
        (bearing(None, "none", sub="u1"), "alg"),
        (bearing(), "neither"),
        (bearing(sub=""), "sub:"),
        ({"Authorization": "Bearer a.b.c"}, "refused"),
    ]:
        response = api.get("/v1/recommendations", headers=headers)
        assert (response.status_code, cause in response.json()["error"]) == (401, True), response.text
