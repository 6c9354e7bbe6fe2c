"""What an experiment costs: requests per second under `wrk -c32`, without one and with one.

Both variants rank as the plain server does, so the difference is the experiment's own work. Redis, wrk and a
worker that archives the exposures share the machine with the server.
"""

import argparse
import json
import os
import subprocess
import time
import urllib.request
from pathlib import Path
from statistics import median

from benchmarks.homes import fresh_redis, imported_home, started, wait_for
from benchmarks.load import wrk
from benchmarks.serving import ROUTES
from tests.support.processes import VICINO, free_port
from vicino.cli.commands.models import build_if_needed
from vicino_core.eventlog.log import Log
from vicino_core.eventlog.spares import remove_with_spare
from vicino_core.settings import Settings
from vicino_ops.experiments.analysis import experiment_results

VARIANTS = [{"name": "a"}, {"name": "b", "exclude_seen": True}]
ARCHIVE_SECONDS = 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True, help="where the built home is kept between runs")
    parser.add_argument("--set", default="ml-latest-small")
    parser.add_argument("--routes", nargs="+", choices=("item_knn", "auto"), default=["item_knn", "auto"])
    parser.add_argument("--seconds", type=int, default=4)
    parser.add_argument("--turns", type=int, default=5)
    arguments = parser.parse_args()
    home = imported_home(arguments.set, arguments.data, arguments.work)
    build_if_needed(home, Settings(method="auto"))
    users = sorted(set(map(int, Log(home).read("events")["user_id"].to_pylist())))[:5_000]

    def command(name: str, *flags: object) -> list:
        return [*VICINO, name, "--home", home.path, *flags]

    def rate(port: int, route: str) -> float:
        measured = wrk(port, ROUTES[route], users, arguments.seconds)[0]
        # The last exposures are archived before the other side's turn, so as not to slow that.
        time.sleep(ARCHIVE_SECONDS * (port == ports[1]))
        return measured

    ports = free_port(), free_port()
    experiment = {"VICINO_EXPERIMENT": json.dumps({"name": "benchmark", "variants": VARIANTS})}
    print("| route | requests/s without | with an experiment | cost | least and most of the turns |")
    print("|---|--:|--:|--:|--:|")
    with fresh_redis() as url:
        env, quiet = {**os.environ, "VICINO_REDIS_URL": url}, subprocess.DEVNULL
        with (
            started(command("worker"), env=env, stderr=quiet),
            started(command("serve", "--port", ports[0]), env=env, stderr=quiet),
            started(command("serve", "--port", ports[1]), env=env | experiment, stderr=quiet),
        ):
            for port in ports:
                wait_for(lambda port=port: urllib.request.urlopen(f"http://127.0.0.1:{port}/readyz").read())
            for route in arguments.routes:
                # Turns alternate, so that a slow spell of the machine falls on both sides.
                turns = [[rate(port, route) for port in ports] for _ in range(arguments.turns)]
                rates = " | ".join(f"{median(own):,.0f}" for own in zip(*turns, strict=True))
                costs = sorted(1 - within / without for without, within in turns)
                spread = f"{costs[0]:.1%} to {costs[-1]:.1%}"
                print(f"| {route} | {rates} | {median(costs):.1%} | {spread} |", flush=True)
    begun = time.perf_counter()
    (result,) = experiment_results(home, Settings())
    lists, seconds = sum(variant["lists"] for variant in result["variants"]), time.perf_counter() - begun
    size = sum(path.stat().st_size for path in Log(home).files("exposures")) / lists
    print(f"\n{lists:,} exposures reached the log, at {size:.0f} bytes each. Results took {seconds:.1f} s.")
    for path in Log(home).files("exposures"):
        remove_with_spare(path)


if __name__ == "__main__":
    main()
