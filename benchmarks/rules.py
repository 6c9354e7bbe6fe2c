"""What rules and pages cost against a plain list: over HTTP under `wrk -c32`, and in Python.

The shops are generated. A customer keeps to a few categories, so a cap by category has work to do.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path
from statistics import median
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import redis

import vicino
from benchmarks.homes import YEAR, fresh_redis, started, wait_for
from benchmarks.load import wrk
from tests.support.processes import VICINO, free_port
from vicino.cli.commands.models import build_if_needed
from vicino_batch.importing import ImportOptions, import_files
from vicino_core.eventlog.log import Log
from vicino_core.home import Home
from vicino_core.redis_store.keys import Keys
from vicino_core.settings import Settings
from vicino_streaming.profiles import ProfileWriter

USERS_ASKED, EVENTS_PER_USER, CATEGORIES = 5_000, 30, 60
PLACEMENT = {
    "where": 'price < 60 and countries has "FR"',
    "boost": [{"where": "margin > 0.4", "by": 2}],
    "max_per": {"category": 2},
}
# Each request puts a number of its own in place of `%s`. It is the user's id too.
CHANGING = 'price > 10.%s and price < 55.%s and countries has "FR"'
ROWS = [
    {"list": "recommendations"},
    {"list": "similar-items", "item_id": "%s"},
    {"list": "recommendations", "tag": "tag-3"},
    {"list": "trending"},
    {"list": "new-items"},
]


def shop(item_count: int) -> tuple[pa.Table, pa.Table]:
    generator, user_count = np.random.default_rng(0), max(USERS_ASKED, item_count // 8)
    users = np.arange(user_count).repeat(EVENTS_PER_USER)
    liked = generator.integers(CATEGORIES, size=(user_count, 4))[
        users, generator.integers(4, size=len(users))
    ]
    categories = np.where(
        generator.random(len(users)) < 0.8, liked, generator.integers(CATEGORIES, size=len(users))
    )
    ranks = (item_count // CATEGORIES * generator.random(len(users)) ** 4).astype(int)
    times = 1_700_000_000 + generator.integers(YEAR, size=len(users))
    numbers, markets = (
        np.arange(item_count),
        pa.array([["FR", "DE"], ["FR"], ["DE", "IT"], ["FR", "IT", "ES"]]),
    )
    items = {
        "item_id": numbers,
        "title": [f"Product {number} word{number * 7 % 997}" for number in range(item_count)],
        "tags": [f"tag-{number % 23}" for number in range(item_count)],
        "category": [f"category {number % CATEGORIES}" for number in range(item_count)],
        "price": generator.lognormal(3.5, 0.8, item_count).round(2),
        "margin": generator.uniform(0.1, 0.5, item_count).round(2),
        "countries": markets.take(generator.integers(len(markets), size=item_count)),
    }
    events = {"user_id": users, "item_id": ranks * CATEGORIES + categories, "timestamp": times}
    return pa.table(events), pa.table(items)


def prepared(item_count: int, work: Path) -> Home:
    home = Home.create(work / f"rules-{item_count}")
    if not Log(home).import_ids():
        events, items = shop(item_count)
        import_files(home, [events], items, ImportOptions(), Settings())
    build_if_needed(home, Settings())
    return home


def over_http(home: Home, turns: int) -> dict[str, list[float]]:
    """Microseconds of the server per request, in each turn."""
    port, plain, users = free_port(), "/v1/recommendations?user_id=%s", range(USERS_ASKED)
    asked = {
        "plain": (plain, ""),
        "placement": (f"{plain}&placement=home", ""),
        "changing where": (f"{plain}&where={quote(CHANGING, '').replace('%25s', '%s')}", ""),
        "page of five rows": ("/v1/pages", json.dumps({"user_id": "%s", "rows": ROWS})),
        "composed page": ("/v1/pages", '{"user_id": "%s"}'),
    }

    def send(path: str, body: str = "", method: str | None = None) -> bytes:
        request = urllib.request.Request(
            f"http://127.0.0.1:{port}{path}", body.encode() or None, method=method
        )
        return urllib.request.urlopen(request).read()

    with fresh_redis() as url, tempfile.TemporaryDirectory(dir=home.path.parent) as folder:
        # A copy, since a home remembers its Redis.
        home = Home.open(shutil.copytree(home.path, Path(folder) / "home"))
        events = Log(home).read("events").slice(0, USERS_ASKED * EVENTS_PER_USER)
        ProfileWriter(redis.from_url(url), Keys.of(home, Settings())).merge_table(events)
        serve = [*VICINO, "serve", "--home", home.path, "--port", port]
        with started(serve, env={**os.environ, "VICINO_REDIS_URL": url}, stderr=subprocess.DEVNULL):
            wait_for(lambda: b"degraded" not in send("/v1/popular"))
            send("/v1/placements", json.dumps({"name": "home", **PLACEMENT}), "PUT")
            for path, body in asked.values():
                assert b"item_id" in send(path.replace("%s", "1"), body.replace("%s", "1"))
            rates = [
                [wrk(port, path, users, 2, body)[0] for path, body in asked.values()] for _ in range(turns)
            ]
    return {
        name: [1e6 / rate for rate in own] for name, own in zip(asked, zip(*rates, strict=True), strict=True)
    }


def in_python(home: Home, turns: int) -> dict[str, list[float]]:
    recommender = vicino.Recommender.load(home.path)
    recommender.put_placement("home", **PLACEMENT)
    asked: dict[str, Callable[[str], object]] = {
        "plain": recommender.recommend,
        "placement": lambda user: recommender.recommend(user, placement="home"),
        "changing where": lambda user: recommender.recommend(user, where=CHANGING.replace("%s", user)),
        "page of five rows": lambda user: recommender.page(
            user, [ROWS[0], ROWS[1] | {"item_id": user}, *ROWS[2:]]
        ),
        "composed page": recommender.page,
    }

    def microseconds(call: Callable[[str], object]) -> float:
        users, start = random.sample(range(USERS_ASKED), 1_000), time.perf_counter()
        for user in users:
            call(str(user))
        return 1e6 * (time.perf_counter() - start) / len(users)

    times = [[*map(microseconds, asked.values())] for _ in range(turns + 1)][1:]
    recommender.audience("0")
    start, users = time.perf_counter(), recommender.audience("1", 100_000)
    print(f"An audience of {len(users):,} users took {time.perf_counter() - start:.2f} s.")
    return dict(zip(asked, map(list, zip(*times, strict=True)), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True, help="where built homes are kept between runs")
    parser.add_argument("--items", type=int, nargs="+", default=[3_000, 1_000_000])
    parser.add_argument("--turns", type=int, default=5)
    arguments = parser.parse_args()
    print(
        "| items | through | plain, µs | placement | changing `where` | page of five rows | composed page |"
    )
    print("|--:|---|--:|--:|--:|--:|--:|")
    for item_count in arguments.items:
        home = prepared(item_count, arguments.work)
        for name, measure in ("HTTP", over_http), ("Python", in_python):
            plain, *others = measure(home, arguments.turns).values()
            ratios = (median(a / b for a, b in zip(own, plain, strict=True)) for own in others)
            cells = " | ".join(f"{ratio:.2f}×" for ratio in ratios)
            print(f"| {item_count:,} | {name} | {median(plain):.0f} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
