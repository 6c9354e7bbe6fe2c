"""Requests that are answered together, and what a request never has to wait for."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import product

from vicino_batch import steps

OPTIONS = [
    "",
    "n=3",
    "tag=horror",
    "method=user_knn",
    "method=auto",
    "diversity=1&novelty=0.5",
    "explain=true",
]

# In a process of its own, where nothing has been compiled or loaded before the server's warming.
EVERY_ANSWER = """
import sys
from numba.core import dispatcher
from tests.support.tiers import running_api
from vicino_core.home import Home
from vicino_core.settings import Settings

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
    assert sum("error" in answer for answer in alone) == 6  # the model was built without `auto`


def test_no_request_compiles(api, built_home, settings):
    steps.build(built_home, settings.model_copy(update={"method": "auto"}), gate=False)
    asked = [*OPTIONS, "method=walk", "exclude_seen=false&predict=true", "method=item_knn&explain=true"]
    routes = [f"recommendations?user_id={user}&{options}" for user in ("u1", "nobody") for options in asked]
    routes += ["similar-items?item_id=horror-1", "similar-items?item_id=listed", "similar-users?user_id=u1"]
    routes += ["similar-users?user_id=nobody", "predictions?user_id=nobody&item_id=unmet", "new-items"]
    routes += ["trending", "popular?diversity=0.5", "items?q=horror", "events?user_id=u1", "model"]
    arguments = built_home.path, settings.redis_url, settings.redis_prefix, *routes
    done = subprocess.run([sys.executable, "-c", EVERY_ANSWER, *arguments], capture_output=True, text=True)
    assert (done.stdout, done.returncode) == ("", 0), done.stderr
