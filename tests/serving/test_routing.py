"""How routes are declared: by GET and POST at once, and with nothing that the dispatcher would skip."""

import subprocess
import sys
from typing import Annotated, Any

import pytest
import tomli_w
from fastapi import APIRouter, Body, Depends, Header, Query, Request
from fastapi.responses import PlainTextResponse

from tests.support.processes import free_port
from tests.support.tiers import item_ids, running_api
from vicino_core.inputs import Input
from vicino_serving import app
from vicino_serving.http.endpoints import ForAnyone, ForReaders, new_router

ASKED = {
    "recommendations": {"user_id": "u0", "n": 3, "tag": ["horror"], "explain": True},
    "similar-items": {"item_id": "horror-3", "exclude": ["horror-0", "horror-1"]},
    "trending": {"offset": 2},
    "popular": {"diversity": 0.5},
    "new-items": {"not_tag": "horror"},
    "predictions": {"user_id": "u0", "item_id": "horror-1"},
    "similar-users": {"user_id": "u0", "n": 2},
    "why": {"item_id": "horror-3", "user_id": "u0", "max_per": "tags=2"},
    "audience": {"item_id": "horror-3"},
}


def test_a_post_gives_the_answer_of_the_get(api):
    paths = api.get("/openapi.json").json()["paths"]
    for name, fields in ASKED.items():
        got, posted = api.get(f"/v1/{name}", params=fields), api.post(f"/v1/{name}", json=fields)
        assert (posted.status_code, posted.json()) == (200, got.json())
        assert paths[f"/v1/{name}"]["post"]["responses"]["200"]["content"]
        assert "parameters" not in paths[f"/v1/{name}"]["post"]
    lists = {
        path
        for path, methods in paths.items()
        if methods.get("get", {}).get("tags") in (["Lists"], ["Users"])
    }
    assert lists == {f"/v1/{name}" for name in ASKED}
    # A field in the URL of a POST would otherwise be dropped in silence.
    assert api.post("/v1/popular?n=3", json={}).json()["field"] == "n"


def test_a_post_takes_more_than_a_url_holds(api):
    top = item_ids(api.get("/v1/popular?n=4"))
    exclude = [top[0], *(f"item-{number}" for number in range(9_000))]
    assert item_ids(api.post("/v1/popular", json={"n": 3, "exclude": exclude})) == top[1:]
    long_ids = [f"{number:0500}" for number in range(1_000)]
    answer = api.post("/v1/predictions", json={"user_id": "u0", "item_id": long_ids}).json()
    assert [prediction["item_id"] for prediction in answer["predictions"]] == long_ids


class ExplainedProfile(Input):
    user_id: str | None = None


def check() -> None: ...


GUARD = Depends(check)


async def plain(server: ForAnyone) -> Any:
    return {}


def blocking(server: ForAnyone) -> Any: ...
async def without_access() -> Any: ...
async def by_default(server: ForAnyone, checked: None = GUARD) -> Any: ...
async def by_type(server: ForAnyone, checked: Annotated[None, GUARD]) -> Any: ...
async def on_live(server: Annotated[ForAnyone, GUARD]) -> Any: ...
async def on_query(server: ForAnyone, query: Annotated[ExplainedProfile, GUARD]) -> Any: ...
async def on_body(server: ForAnyone, body: Annotated[ExplainedProfile, GUARD]) -> Any: ...
async def embedded(server: ForAnyone, body: Annotated[ExplainedProfile, Body(embed=True)]) -> Any: ...
async def with_header(server: ForAnyone, token: Annotated[str, Header()]) -> Any: ...
async def with_request(server: ForAnyone, request: Request) -> Any: ...


def router_with(endpoint=plain, path="/new", router=None, **options):
    router = router or new_router("New")
    router.add_api_route(path, endpoint, methods=["POST"], **options)
    return router


def nesting(router):
    outer = APIRouter()
    outer.mount("/inner", router)
    return outer


ENDPOINTS = blocking, without_access, by_default, by_type, on_live, on_query, on_body, embedded
IGNORED = {
    **{endpoint.__name__: router_with(endpoint) for endpoint in (*ENDPOINTS, with_header, with_request)},
    "on_route": router_with(dependencies=[GUARD]),
    "on_router": router_with(router=APIRouter(dependencies=[GUARD])),
    "path_parameter": router_with(path="/new/{name}"),
    "response_filter": router_with(response_model=ExplainedProfile, response_model_exclude={"user_id"}),
    "response_class": router_with(response_class=PlainTextResponse),
    "twice": router_with(path="/v1/events"),
    "mounted": nesting(router_with()),
}


@pytest.mark.parametrize("name", IGNORED)
def test_a_declaration_that_would_be_ignored_is_refused(home, settings, monkeypatch, name):
    monkeypatch.setattr(app, "ROUTERS", [*app.ROUTERS, IGNORED[name]])
    with pytest.raises(TypeError, match="The dispatcher would ignore"):
        app.create_app(home, settings)


SERVE_WITH_A_DEPENDENCY = """
import sys
from pathlib import Path
from fastapi import Depends
from vicino_core.home import Home
from vicino_core.settings import load_settings
from vicino_serving.routes import health
from vicino_serving.server import run_server

health.router.get("/new", dependencies=[Depends(lambda: None)])(health.healthz)
if __name__ == "__main__":
    run_server(Home.open(sys.argv[1]), load_settings(Path(sys.argv[1])))
"""


def test_the_server_does_not_start_with_one(home, settings, tmp_path):
    (home.path / "vicino.toml").write_text(tomli_w.dumps(settings.given() | {"port": free_port()}))
    (tmp_path / "serve.py").write_text(SERVE_WITH_A_DEPENDENCY)
    command = [sys.executable, tmp_path / "serve.py", home.path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 1
    assert "would ignore the dependencies of /new" in done.stderr


def test_a_new_route_gets_its_status_and_keeps_users_from_read_keys(home, settings, monkeypatch):
    async def echo(server: ForReaders, query: Annotated[ExplainedProfile, Query()]) -> Any:
        return vars(query)

    monkeypatch.setattr(app, "ROUTERS", [router_with(echo, status_code=201)])
    with running_api(home, settings.model_copy(update={"read_keys": ("r",)}), ready=False) as api:
        api.headers["Authorization"] = "Bearer r"
        assert [api.post(route).status_code for route in ("/new", "/new?user_id=ada")] == [201, 403]
