"""The worker beside a bare pipelined consumer, and the time from a POST to a changed answer.

Both drain the same events from a fresh Redis with the same settings. The bare consumer only does
XREADGROUP, HSET and XACK. The worker also orders events, honours tombstones, keeps trending, and archives.
"""

import argparse
import http.client
import os
import subprocess
import tempfile
import threading
import time
import urllib.request
from pathlib import Path

import numpy as np
import orjson
import redis

from benchmarks import serving, shapes
from benchmarks.homes import call, events_of, fresh_redis, imported_home, started, wait_for
from benchmarks.load import wrk
from tests.support.processes import VICINO, free_port
from vicino.cli.commands.models import build_if_needed
from vicino_core.events.event import Event, now, stamp_arrivals
from vicino_core.garbage_collection import collect_seldom
from vicino_core.home import Home
from vicino_core.redis_store.keys import Keys
from vicino_core.redis_store.stream_entries import FORMAT_FIELD, encode_events
from vicino_core.settings import Settings
from vicino_streaming.epochs import prepare
from vicino_streaming.restore import Restorer
from vicino_streaming.worker import run_worker

BARE_BATCHES = (100, 1_000)
BACKLOG = 1_000_000
TURNS = 3


def live_events(name: str, data: Path, count: int) -> list[Event]:
    """The first events of the set's users, as if they happened now."""
    rows = events_of(name, data).slice(0, count).sort_by("timestamp").to_pylist()
    start, arrival = now(), stamp_arrivals(len(rows))
    return [
        Event(
            str(r["user_id"]), None, str(r["item_id"]), "rating", r.get("rating", 1.0), start + n, arrival + n
        )
        for n, r in enumerate(rows)
    ]


def fill_streams(client: redis.Redis, keys: Keys, events: list[Event], per_request: int, bare: bool) -> None:
    pipeline = client.pipeline(transaction=False)
    for first in range(0, len(events), per_request):
        for partition, entry in encode_events(events[first : first + per_request], keys):
            pipeline.xadd(keys.events(partition), {FORMAT_FIELD: entry[FORMAT_FIELD]} if bare else entry)
    pipeline.execute()


def drain_bare(client: redis.Redis, keys: Keys, entries_per_read: int) -> None:
    for stream in map(keys.events, keys.partitions):
        client.xgroup_create(stream, "bare", "0")
        while reply := client.xreadgroup("bare", "one", {stream: ">"}, count=entries_per_read):
            pipeline = client.pipeline(transaction=False)
            for _, fields in reply[0][1]:
                for user_id, _, item_id, _, rating, _, _ in orjson.loads(fields[FORMAT_FIELD]):
                    pipeline.hset(f"bare:{user_id}", item_id, rating)
            pipeline.xack(stream, "bare", *(entry_id for entry_id, _ in reply[0][1]))
            pipeline.execute()


def events_per_second(events: list[Event], per_request: int, bare_batch: int | None) -> float:
    with fresh_redis() as url, tempfile.TemporaryDirectory() as folder:
        home, settings, client = Home.create(folder), Settings(redis_url=url), redis.from_url(url)
        keys, stop = Keys.of(home, settings), threading.Event()
        # As in a running system, so that the worker does not start with a restore.
        prepare(client, home, keys)
        Restorer(client, home, keys).catch_up()
        fill_streams(client, keys, events, per_request, bool(bare_batch))
        last_ids = [client.xrevrange(keys.events(partition), count=1)[0][0] for partition in keys.partitions]

        def is_applied_and_archived() -> bool:
            cursors = (
                client.hmget(keys.state(partition), "applied", "archived") for partition in keys.partitions
            )
            return all(both == [last, last] for both, last in zip(cursors, last_ids, strict=True))

        start = time.perf_counter()
        if bare_batch:
            drain_bare(client, keys, max(1, bare_batch // max(1, per_request // keys.partition_count)))
            return len(events) / (time.perf_counter() - start)
        worker = threading.Thread(target=run_worker, args=(home, settings, stop))
        worker.start()
        wait_for(is_applied_and_archived)
        seconds = time.perf_counter() - start
        stop.set()
        worker.join()
        return len(events) / seconds


def reads_beside_a_backlog(data: Path, work: Path, name: str, events: list[Event]) -> str:
    """The API's requests per second, alone and while a worker drains other keys of the same Redis."""
    (served, _, users), port = serving.prepare(name, data, work, "auto"), free_port()
    with fresh_redis() as url, tempfile.TemporaryDirectory() as folder:
        serving.store_profiles(url, served, users)
        home, client, variables = Home.create(folder), redis.from_url(url), {"VICINO_REDIS_URL": url}
        keys = Keys.of(home, Settings(redis_prefix="backlog"))
        prepare(client, home, keys)
        Restorer(client, home, keys).catch_up()
        for copy in range(BACKLOG // len(events)):
            others = [
                e._replace(user_id=f"{copy}-{e.user_id}", timestamp=e.timestamp + copy * len(events))
                for e in events
            ]
            fill_streams(client, keys, others, 100, False)
        wait_for(lambda: not client.info("persistence")["aof_rewrite_in_progress"])

        def applied() -> int:
            return client.info("commandstats").get("cmdstat_hsetnx", {}).get("calls", 0)

        options = {"env": os.environ | variables, "stderr": subprocess.DEVNULL}
        with started([*VICINO, "serve", "--home", served.path, "--port", port], **options):
            wait_for(lambda: urllib.request.urlopen(f"http://127.0.0.1:{port}/v1/popular"))
            alone = max(wrk(port, serving.ROUTES["auto"], users, 2) for _ in range(2))
            options["env"]["VICINO_REDIS_PREFIX"] = keys.prefix
            before = applied()
            with started([*VICINO, "worker", "--home", home.path], **options):
                wait_for(lambda: applied() > before + 10_000)
                first, start = applied(), time.perf_counter()
                beside = wrk(port, serving.ROUTES["auto"], users, 4)
                rate = (applied() - first) / (time.perf_counter() - start)
                assert applied() - before < BACKLOG - len(events), "the backlog ran out"
    cells = " | ".join(f"{requests:,.0f} | {p99:.1f}" for requests, p99 in (alone, beside))
    return f"| {name} | {cells} | {beside[0] / alone[0]:.0%} | {rate:,.0f} |"


def freshness(data: Path, name: str, trials: int = 300) -> np.ndarray:
    """Milliseconds from sending a rating, without `wait`, to an answer that has dropped the rated item."""
    with tempfile.TemporaryDirectory() as folder:
        home, port = imported_home(name, data, Path(folder)), free_port()
        build_if_needed(home, Settings())
        command = [*VICINO, "up", "--home", home.path, "--port", port]
        with open(os.devnull, "w") as quiet, started(command, stderr=quiet):
            wait_for(lambda: call(http.client.HTTPConnection("127.0.0.1", port), "/readyz").get("status"))
            connection, times = http.client.HTTPConnection("127.0.0.1", port), []
            for trial in range(trials):
                route = f"/v1/recommendations?n=1&user_id={trial}"
                top = call(connection, route)["items"][0]["item_id"]
                start = time.perf_counter()
                call(connection, "/v1/events", {"user_id": trial, "item_id": top, "type": "like"})
                while call(connection, route)["items"][0]["item_id"] == top:
                    pass
                times.append(1_000 * (time.perf_counter() - start))
    return np.array(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True, help="where built homes are kept between runs")
    parser.add_argument(
        "--reads", nargs="*", default=["ml-latest-small", "gowalla"], help="the sets for that measure"
    )
    parser.add_argument("--sets", nargs="*", default=[*shapes.REAL, *shapes.GENERATED])
    parser.add_argument("--events", type=int, default=200_000)
    parser.add_argument("--freshness", default="ml-latest-small", help="the set for that measure, or nothing")
    arguments = parser.parse_args()
    collect_seldom()  # as `vicino worker` does; here it holds for both sides
    print("| set | events per request | worker (events/s) | bare (events/s) | ratio |\n|---|--:|--:|--:|--:|")
    for name in arguments.sets:
        events = live_events(name, arguments.data, arguments.events)
        for per_request in (1, 100):
            # Turns alternate, so that a slow spell of the machine falls on both sides.
            turns = [
                [events_per_second(events, per_request, batch) for batch in (None, *BARE_BATCHES)]
                for _ in range(TURNS)
            ]
            ours, *by_batch = np.median(turns, axis=0)
            bare = max(by_batch)
            print(f"| {name} | {per_request} | {ours:,.0f} | {bare:,.0f} | {ours / bare:.2f}× |", flush=True)
    print("\n| set | requests/s alone | p99 (ms) | beside a backlog | p99 (ms) | kept | events/s meanwhile |")
    for name in arguments.reads:
        events = live_events(name, arguments.data, arguments.events)
        print(reads_beside_a_backlog(arguments.data, arguments.work, name, events), flush=True)
    if arguments.freshness:
        middle, p99 = np.percentile(freshness(arguments.data, arguments.freshness), [50, 99])
        print(f"\nFrom POST to changed answer: median {middle:.1f} ms, p99 {p99:.1f} ms.")


if __name__ == "__main__":
    main()
