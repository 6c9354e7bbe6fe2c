"""HTTP under `wrk -c32`: the time per request is one over the requests per second."""

import http.client
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import count

import orjson
import redis

from benchmarks.features.inputs import HEAVY_USERS, ITEMS_PER_AISLE, Input
from benchmarks.features.table import Row
from benchmarks.homes import call, fresh_redis, started, wait_for
from benchmarks.load import wrk
from tests.support.processes import VICINO, free_port

SECONDS, TURNS = 1, 2
LISTS = "/v1/recommendations?user_id="


def measure(given: Input) -> Iterator[Row]:
    ours, theirs = free_port(), free_port()
    users = [given.id_of("user", number) for number in given.users]
    items = [given.id_of("item", number) for number in given.items]
    heavy = [given.id_of("user", number) for number in range(HEAVY_USERS)]
    aisles = given.size.items // ITEMS_PER_AISLE
    with fresh_redis() as url:
        options = {"env": os.environ | {"VICINO_REDIS_URL": url}, "stderr": subprocess.DEVNULL}
        client = redis.from_url(url)
        for row in [*given.users, *range(HEAVY_USERS)]:
            own = given.matrix[row]
            profile = dict(zip(own.indices.tolist(), own.data.tolist(), strict=True))
            client.hset(f"baseline:{given.id_of('user', row)}", mapping=profile)
        with (
            started([*VICINO, "worker", "--home", given.home], **options),
            started([*VICINO, "serve", "--home", given.home, "--port", ours], **options),
            started([sys.executable, "-m", "benchmarks.http_baseline", given.saved_peer(), url, theirs]),
        ):
            wait_for(lambda: call(connect(ours), "/readyz").get("status"))
            wait_for(lambda: call(connect(theirs), LISTS + users[0]))
            wait_for(lambda: not client.info("persistence")["aof_rewrite_in_progress"])

            def timed(path: str, values: list[str], port: int = ours, **request: object) -> float:
                return 1 / max(wrk(port, path, values, SECONDS, **request)[0] for _ in range(TURNS))

            baseline = "the baseline", timed(LISTS + "%s", users, theirs)
            narrow = [f"{user}&tag=aisle{number % aisles}" for number, user in enumerate(users)]
            twenty = "".join(f"&item_id={item}" for item in items[:20])
            for feature, (path, values) in {
                "recommendations": (LISTS + "%s", users),
                "… `item_knn`": (LISTS + "%s&method=item_knn", users),
                "… `user_knn`": (LISTS + "%s&method=user_knn", users),
                "… `n=100`": (LISTS + "%s&n=100", users),
                "… a broad `tag`": (LISTS + "%s&tag=department1", users),
                "… a narrow `tag`, another each time": (LISTS + "%s", narrow),
                "… `explain`": (LISTS + "%s&explain=true", users),
                "… `diversity`": (LISTS + "%s&diversity=0.5", users),
                "… `novelty`": (LISTS + "%s&novelty=0.5", users),
                "… an unknown user": (LISTS + "%s", ["nobody"]),
                "similar items": ("/v1/similar-items?item_id=%s", items),
                "similar users": ("/v1/similar-users?user_id=%s", users),
                "20 predictions": ("/v1/predictions?user_id=%s" + twenty, users),
                "trending": ("/v1/%s", ["trending"]),
                "popular": ("/v1/%s", ["popular"]),
                "new items": ("/v1/%s", ["new-items"]),
                "an item by id": ("/v1/items?item_id=%s", items),
                "a user's events": ("/v1/events?user_id=%s", users),
            }.items():
                yield Row(feature, timed(path, values), *baseline)
            long = timed(LISTS + "%s", heavy, theirs)
            yield Row("recommendations, a very long profile", timed(LISTS + "%s", heavy), baseline[0], long)

            event = {"user_id": "%s", "item_id": items[0], "rating": 5}
            for feature, (path, body) in {
                "… 100 `candidates`": ("/v1/recommendations", {"user_id": "%s", "candidates": items[:100]}),
                "… a `history` of 20": ("/v1/recommendations", {"user_id": "%s", "history": items[:20]}),
                "adding one event": ("/v1/events", event),
            }.items():
                yield Row(feature, timed(path, users, body=orjson.dumps(body).decode()), *baseline)
            yield from one_at_a_time(connect(ours), users[0], items, baseline)


def connect(port: int) -> http.client.HTTPConnection:
    return http.client.HTTPConnection("127.0.0.1", port)


def one_at_a_time(
    server: http.client.HTTPConnection, user: str, items: list[str], baseline: tuple[str, float]
) -> Iterator[Row]:
    """Changes, which are timed up to the end of the next list, and searches."""

    def then_a_list(*write: object) -> None:
        call(server, *write)
        call(server, LISTS + user)

    def patch(**change: object) -> None:
        then_a_list("/v1/items", change, "PATCH")

    for feature, step in {
        "searching titles": lambda n: call(server, f"/v1/items?q=word{n + 100}"),
        "hiding an item, and a list": lambda n: patch(item_id=items[n], available=False),
        "renaming an item, and a list": lambda n: patch(item_id=items[n], title=f"word{n} word1"),
        "a new item, and a list": lambda n: patch(item_id=f"new{n}", title=f"word{n}", tags=["aisle1"]),
        "erasing a user, and a list": lambda n: then_a_list(f"/v1/users?user_id=u{n}", None, "DELETE"),
    }.items():
        step(0)
        start = time.perf_counter()
        for number in count(1):
            step(number)
            if (spent := time.perf_counter() - start) > SECONDS or number == len(items) - 1:
                yield Row(feature, spent / number, *baseline)
                break
