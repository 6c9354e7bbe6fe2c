"""Requests that are answered together, and what a request never has to wait for."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import pytest

from tests.support.tiers import running_api, running_worker
from vicino_batch import steps
from vicino_core.events.event import owner_digest
from vicino_core.events.records import view_records
from vicino_core.models.loading import read_model
from vicino_core.models.versions import Versions
from vicino_core.redis_store.acknowledged import read_catalogue_state
from vicino_engine.rating_models import RatingModels
from vicino_engine.requests import PersonalRequest
from vicino_engine.scorer import Scorer

OPTIONS = [
    "",
    "n=3",
    "tag=horror",
    "method=user_knn",
    "method=item_knn",
    "diversity=1&novelty=0.5",
    "explain=true",
]

# In a process of its own, where nothing has been compiled or loaded before the server's warming.
EVERY_ANSWER = """
import sys
from numba.core import dispatcher
from tests.support.tiers import running_api
from vicino_core.home import Home
from vicino_core.settings.declarations import Settings

with running_api(Home.open(sys.argv[1]), Settings(redis_url=sys.argv[2], redis_prefix=sys.argv[3])) as api:
    dispatcher.Dispatcher.add_overload = lambda self, _: print(self)
    api.post("/v1/events?wait=true", json={"user_id": "u1", "item_id": "unmet", "type": "like"})
    api.put("/v1/items", json={"item_id": "listed", "title": "Horror", "tags": ["horror"]})
    for route in sys.argv[4:]:
        assert api.get("/v1/" + route).is_success, route
    for body in {"history": ["horror-1"]}, {"user_id": "u1", "candidates": ["listed", "stranger"]}:
        assert api.post("/v1/recommendations", json=body).is_success
"""


def test_requests_that_come_together_get_the_answers_that_they_would_alone(api):
    routes = [
        f"/v1/recommendations?user_id=u{user}&{options}" for user, options in product(range(6), OPTIONS)
    ]
    routes += [f"/v1/predictions?user_id=u{user}" + "&item_id=horror-1" * (user + 1) for user in range(6)]
    routes += [f"/v1/similar-users?user_id=u{user}" for user in range(6)]
    alone = [api.get(route).json() for route in routes]
    with ThreadPoolExecutor(32) as pool:
        together = list(pool.map(lambda route: api.get(route).json(), routes * 5))
    assert together == alone * 5
    assert not any("error" in answer for answer in alone)


OWN = {"user_id": "u1", "history": ["horror-1"], "candidates": ["horror-2", "comedy-24", "stranger"]}
SEARCHES = [
    {"user_id": "u1", "method": "user_knn", "explain": True, "predict": True},
    {"history": ["horror-1", {"item_id": "horror-2", "rating": 5}], "method": "user_knn", "explain": True},
    OWN | {"method": "user_knn", "predict": True},
    OWN | {"method": "item_knn", "predict": True, "explain": True, "n": 1, "offset": 1},
]


@pytest.mark.parametrize("predictor", ["item_knn", "user_knn"])
def test_searches_for_neighbours_run_off_the_event_loop(
    built_home, settings, client, keys, monkeypatch, predictor
):
    built = steps.build(built_home, settings.model_copy(update={"predictor": predictor}), gate=False)
    model, threads = read_model(Versions(built_home).folder(built.version)), set()
    scorer = Scorer(model, read_catalogue_state(built_home, settings).catalogue, settings)

    def noting_its_thread(search):
        return lambda *arguments: threads.add(threading.current_thread().name) or search(*arguments)

    with running_worker(built_home, settings), running_api(built_home, settings) as api:
        profile = client.hvals(keys.profile(owner_digest("u1")))
        # The scorer above has no recent events, so only the places that the method itself fills are compared.
        wanted = [
            scorer.recommend(view_records(profile * ("user_id" in body)), PersonalRequest(**body))
            for body in SEARCHES
        ]
        for name in "nearest", "predict":
            monkeypatch.setattr(RatingModels, name, noting_its_thread(getattr(RatingModels, name)))
        for body, entries in zip(SEARCHES, wanted, strict=True):
            given = api.post("/v1/recommendations", json=body).json()["items"]
            assert [entry["item_id"] for entry in given] == [entry["item_id"] for entry in entries]
            for entry, other in zip(given, entries, strict=True):
                assert entry == other or other["source"] != body["method"]
                assert entry.get("rating") == other.get("rating")
        assert api.get("/v1/recommendations", params=SEARCHES[0]).json()["items"] == wanted[0]
        assert api.get("/v1/predictions?user_id=u1&item_id=horror-1").json()["predictions"]
    assert threads == {"ranking_0"}


def test_no_request_compiles(api, built_home, settings):
    asked = [*OPTIONS, "method=walk", "exclude_seen=false&predict=true", "method=item_knn&explain=true"]
    routes = [f"recommendations?user_id={user}&{options}" for user in ("u1", "nobody") for options in asked]
    routes += ["similar-items?item_id=horror-1", "similar-items?item_id=listed", "similar-users?user_id=u1"]
    routes += ["similar-users?user_id=nobody", "predictions?user_id=nobody&item_id=unmet", "new-items"]
    routes += ["trending", "popular?diversity=0.5", "items?q=horror", "events?user_id=u1", "model"]
    arguments = built_home.path, settings.redis_url, settings.redis_prefix, *routes
    done = subprocess.run([sys.executable, "-c", EVERY_ANSWER, *arguments], capture_output=True, text=True)
    assert (done.stdout, done.returncode) == ("", 0), done.stderr
