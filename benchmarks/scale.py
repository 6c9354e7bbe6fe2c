"""Time and peak memory to import, build and serve generated ratings of the Netflix Prize's shape.

At 100M ratings that is 480,000 users and 17,770 items. A smaller size has fewer users. Needs Linux.
"""

import argparse
import os
import time
import urllib.request
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import redis

from benchmarks import shapes
from benchmarks.homes import YEAR, fresh_redis, run_measured, started, wait_for
from benchmarks.load import wrk
from benchmarks.serving import ROUTES
from tests.support.processes import VICINO, free_port

USERS_PER_MILLION, MILLIONS_PER_PART = 4_800, 10


def generate(path: Path, millions: int) -> None:
    schema = pa.schema({"user_id": "int32", "item_id": "int32", "rating": "float32", "timestamp": "int64"})
    matrix, random = shapes.netflix(millions * USERS_PER_MILLION), np.random.default_rng(0)
    step = MILLIONS_PER_PART * USERS_PER_MILLION
    with pq.ParquetWriter(path, schema) as writer:
        for first in range(0, matrix.shape[0], step):
            part = matrix[first : first + step].tocoo()
            timestamps = 1_500_000_000 + random.integers(6 * YEAR, size=part.nnz)
            writer.write_table(
                pa.table([first + part.row, part.col, np.ceil(part.data), timestamps], schema=schema)
            )


def timed(label: str, *arguments: object, env: dict[str, str] | None = None) -> None:
    seconds, peak = run_measured(*arguments, env=env)
    print(f"| {label} | {seconds:.0f} s | {peak:.1f} GB |", flush=True)


def gigabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 2**30


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True, help="an empty folder, or one of an earlier run")
    parser.add_argument("--millions", type=int, default=10)
    parser.add_argument("--method", default="auto")
    parser.add_argument("--steps", nargs="+", default=["import", "build", "serve"])
    arguments = parser.parse_args()
    file, home = (arguments.work / f"{arguments.millions}m{end}" for end in (".parquet", "-home"))
    if not file.exists():
        arguments.work.mkdir(exist_ok=True)
        generate(file, arguments.millions)
    print(f"| {pq.read_metadata(file).num_rows:,} ratings | time | peak memory |\n|---|--:|--:|")
    if "import" in arguments.steps:
        timed("import", "import", file, "--home", home)
    if "build" in arguments.steps:
        timed(f"build, {arguments.method}", "build", "--method", arguments.method, "--force", "--home", home)
    if "serve" in arguments.steps:
        serve(home, arguments.millions * USERS_PER_MILLION)
    print(f"\nOn disk: log {gigabytes(home / 'log'):.2f} GB, models {gigabytes(home / 'models'):.2f} GB.")


def serve(home: Path, user_count: int) -> None:
    with fresh_redis() as url:
        env, port, client = {**os.environ, "VICINO_REDIS_URL": url}, free_port(), redis.from_url(url)
        timed("restore into Redis", "restore", "--home", home, env=env)
        print(f"| Redis | | {client.info('memory')['used_memory_rss'] / 2**30:.1f} GB |", flush=True)
        wait_for(lambda: not client.info("persistence")["aof_rewrite_in_progress"])
        start = time.perf_counter()
        with started([*VICINO, "serve", "--home", home, "--port", port], env=env) as server:
            wait_for(lambda: urllib.request.urlopen(f"http://127.0.0.1:{port}/readyz"))
            ready = time.perf_counter() - start
            rate, p99 = wrk(port, ROUTES["auto"], list(range(0, user_count, user_count // 5_000)), seconds=5)
            memory = max(child.memory_info().rss for child in psutil.Process(server.pid).children())
        label = f"serve: {rate:,.0f} requests/s, p99 {p99:.0f} ms"
        print(f"| {label} | ready in {ready:.0f} s | {memory / 2**30:.1f} GB |")


if __name__ == "__main__":
    main()
