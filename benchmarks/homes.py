"""Events, homes and servers for the benchmarks of the running system."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import orjson
import pyarrow as pa
import redis

from benchmarks import shapes
from tests.support.processes import VICINO, eventually
from vicino.supervisor.redis_server import server_command
from vicino_batch.importing import ImportOptions, import_files
from vicino_core.eventlog.log import Log
from vicino_core.home import Home
from vicino_core.settings import Settings

YEAR = 365 * 24 * 3600
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def events_of(name: str, data: Path) -> pa.Table:
    """A set's ratings as events, spread at random over one year."""
    matrix = shapes.load(name, data).tocoo()
    timestamps = 1_600_000_000 + np.random.default_rng(0).integers(YEAR, size=matrix.nnz)
    columns = {"user_id": matrix.row, "item_id": matrix.col, "timestamp": timestamps}
    return pa.table(columns | ({"rating": matrix.data} if np.ptp(matrix.data) else {}))


def imported_home(name: str, data: Path, work: Path) -> Home:
    """A home with the set and a title for each item. One that an earlier run left in `work` is reused."""
    home = Home.create(work / name)
    if not Log(home).import_ids():
        events = events_of(name, data)
        item_ids = events["item_id"].unique().to_pylist()
        items = pa.table({"item_id": item_ids, "title": [title_of(item_id) for item_id in item_ids]})
        import_files(home, [events], items, ImportOptions(), Settings())
    return home


def title_of(item_id: object) -> str:
    return f"The title of item {item_id}"


wait_for = partial(eventually, seconds=300, pause=0.01)


def run_measured(*arguments: object, env: dict[str, str] | None = None) -> tuple[float, float]:
    """The seconds and the peak gigabytes of one `vicino` command."""
    # A child's peak starts from its parent's size, so a small process stands between them.
    command = [sys.executable, "-c", _MEASURE, *VICINO, *map(str, arguments)]
    seconds, kilobytes = subprocess.check_output(command, env=env).split()
    return float(seconds), int(kilobytes) / 2**20


def call(connection: HTTPConnection, route: str, body: dict | None = None, method: str | None = None) -> dict:
    connection.request(method or ("POST" if body else "GET"), route, body and orjson.dumps(body))
    return orjson.loads(connection.getresponse().read())


@contextmanager
def started(command: list, **options: object) -> Iterator[subprocess.Popen]:
    with subprocess.Popen(list(map(str, command)), **{"stdout": subprocess.DEVNULL} | options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def fresh_redis() -> Iterator[str]:
    """The URL of an empty Redis with the settings that `vicino up` gives it."""
    with tempfile.TemporaryDirectory() as folder:
        socket_path = Path(folder) / "redis.sock"
        with started(server_command(Path(folder), socket_path)):
            wait_for(lambda: redis.from_url(f"unix://{socket_path}").ping())
            yield f"unix://{socket_path}"
