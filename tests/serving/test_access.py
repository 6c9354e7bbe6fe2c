import pytest

from tests.support.tiers import running_api
from vicino_core.errors import VicinoError
from vicino_core.settings import Settings
from vicino_serving.access import check_exposure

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


def test_a_read_key_gets_lists_and_nobodys_history(built_home, settings):
    keyed = settings.model_copy(update={"read_keys": ("r",), "write_keys": ("w1", "w2")})
    with running_api(built_home, keyed, ready=False) as api:

        def statuses(method, route):
            offers = [{}, *({"Authorization": f"Bearer {key}"} for key in ("wrong", "r", "w2"))]
            return [api.request(method, route, headers=headers).status_code for headers in offers]

        assert statuses("GET", "/healthz") == [200] * 4
        assert statuses("GET", "/v1/recommendations?user_id=u0") == [401, 401, 200, 200]
        assert statuses("GET", "/v1/predictions?user_id=u0&item_id=x") == [401, 401, 200, 200]
        assert statuses("GET", "/v1/events?user_id=u0") == [401, 401, 403, 200]
        assert statuses("GET", "/v1/similar-users?user_id=u0") == [401, 401, 403, 200]
        assert statuses("DELETE", "/v1/users?user_id=u0") == [401, 401, 403, 202]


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
    check_exposure(Settings(host="0.0.0.0", write_keys=("key",)))
    with pytest.raises(VicinoError, match="needs API keys"):
        check_exposure(Settings(host="0.0.0.0"))
