"""Recommendations over HTTP under `wrk -c32`: Vicino beside the baseline in http_baseline.py.

Each has one server process, and shares the machine with Redis and wrk. Requests ask for random users.
"""

import argparse
import os
import subprocess
import sys
import urllib.request
from pathlib import Path
from statistics import median

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import redis
from implicit.nearest_neighbours import CosineRecommender

from benchmarks import shapes
from benchmarks.homes import fresh_redis, imported_home, started, wait_for
from benchmarks.load import wrk
from tests.support.processes import VICINO, free_port
from vicino.cli.commands.models import build_if_needed
from vicino_core.eventlog.log import Log
from vicino_core.home import Home
from vicino_core.redis_store.keys import Keys
from vicino_core.settings import Settings
from vicino_streaming.profiles import ProfileWriter

USERS_ASKED = 5_000
ROUTES = {
    "item_knn": "/v1/recommendations?method=item_knn&user_id=%s",
    "auto": "/v1/recommendations?user_id=%s",
    "predict 20": "/v1/predictions?user_id=%s" + "".join(f"&item_id={item}" for item in range(0, 1_000, 50)),
    "diversity": "/v1/recommendations?diversity=0.5&user_id=%s",
    "explain": "/v1/recommendations?explain=true&user_id=%s",
    "user_knn": "/v1/recommendations?method=user_knn&user_id=%s",
}


def prepare(name: str, data: Path, work: Path, method: str) -> tuple[Home, Path, list[int]]:
    home, saved = imported_home(name, data, work), work / f"{name}-implicit.npz"
    build_if_needed(home, Settings(method=method))
    matrix = shapes.load(name, data)
    if not saved.exists():
        model = CosineRecommender(K=101)
        model.fit(matrix.astype(np.float64), show_progress=False)
        model.save(saved)
    return home, saved, np.random.default_rng(0).permutation(matrix.shape[0])[:USERS_ASKED].tolist()


def store_profiles(url: str, home: Home, users: list[int]) -> None:
    """Both sides get the profiles of the users who will be asked about."""
    events = Log(home).read("events")
    events = events.filter(pc.is_in(events["user_id"], pa.array(map(str, users))))
    client = redis.from_url(url)
    ProfileWriter(client, Keys.of(home, Settings())).merge_table(events)
    profiles: dict[str, dict[str, float]] = {}
    for row in events.select(["user_id", "item_id", "rating"]).to_pylist():
        profiles.setdefault(row["user_id"], {})[row["item_id"]] = (
            1 if row["rating"] is None else row["rating"]
        )
    pipeline = client.pipeline(transaction=False)
    for user_id, profile in profiles.items():
        pipeline.hset(f"baseline:{user_id}", mapping=profile)
    pipeline.execute()
    wait_for(lambda: not client.info("persistence")["aof_rewrite_in_progress"])


def measure(name: str, arguments: argparse.Namespace) -> None:
    method = "item_knn" if arguments.routes == ["item_knn"] else "auto"
    home, saved, users = prepare(name, arguments.data, arguments.work, method)
    if arguments.prepare_only:
        return
    ours, theirs = free_port(), free_port()
    with fresh_redis() as url:
        store_profiles(url, home, users)
        serve = [*VICINO, "serve", "--home", home.path, "--port", ours]
        with (
            started(serve, env={**os.environ, "VICINO_REDIS_URL": url}, stderr=subprocess.DEVNULL),
            started([sys.executable, "-m", "benchmarks.http_baseline", saved, url, theirs]),
        ):
            contestants = {"baseline": (theirs, ROUTES["auto"])}
            contestants |= {route: (ours, ROUTES[route]) for route in arguments.routes}
            for port, route in contestants.values():
                address = f"http://127.0.0.1:{port}{route % users[0]}"
                wait_for(lambda address=address: b"item_id" in urllib.request.urlopen(address).read())
            # Turns alternate, so that a slow spell of the machine falls on both sides.
            turns = [
                [wrk(*target, users, arguments.seconds) for target in contestants.values()]
                for _ in range(arguments.turns)
            ]
    results = [[median(figure) for figure in zip(*own, strict=True)] for own in zip(*turns, strict=True)]
    base_rate, base_p99 = results[0]
    for label, (rate, p99) in zip(contestants, results, strict=True):
        ratios = f"{rate / base_rate:.1f}× | {p99 / base_p99:.2f}×"
        print(f"| {name} | {label} | {rate:,.0f} | {p99:.1f} | {ratios} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True, help="where built homes are kept between runs")
    parser.add_argument("--sets", nargs="+", default=[*shapes.REAL, *shapes.GENERATED])
    parser.add_argument("--routes", nargs="+", choices=ROUTES, default=["item_knn", "auto"])
    parser.add_argument("--seconds", type=int, default=3)
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--prepare-only", action="store_true")
    arguments = parser.parse_args()
    print("| set | route | requests/s | p99 (ms) | requests/s ÷ baseline | p99 ÷ baseline |")
    print("|---|---|--:|--:|--:|--:|")
    for name in arguments.sets:
        measure(name, arguments)


if __name__ == "__main__":
    main()
