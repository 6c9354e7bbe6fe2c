"""The command line: each figure is a whole process, from its start to its end."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator

import redis

from benchmarks.features.inputs import Input
from benchmarks.features.table import Row, seconds_of
from benchmarks.homes import fresh_redis, started
from tests.support.processes import VICINO, free_port

EMPTY_TYPER = "import typer; app = typer.Typer(); app.command('a')(print); app.command('b')(print); app()"
COPY = "import duckdb, sys; duckdb.execute(f\"COPY (FROM '{sys.argv[1]}') TO '{sys.argv[2]}'\")"


def run(*command: object, **variables: str) -> None:
    done = subprocess.run(list(map(str, command)), capture_output=True, env=os.environ | variables)
    assert not done.returncode, done.stderr.decode()


def python(*arguments: object) -> float:
    return seconds_of(lambda: run(sys.executable, "-c", *arguments))


def make_home(given: Input) -> Iterator[Row]:
    (ratings, catalogue), home = given.files(), ("--home", given.home)

    def import_anew() -> None:
        shutil.rmtree(given.home, ignore_errors=True)
        run(*VICINO, "import", ratings, "--items", catalogue, *home)

    copy = sum(python(COPY, file, given.folder / "copy.parquet") for file in (ratings, catalogue))
    yield Row("`import`, with the catalogue", seconds_of(import_anew), "DuckDB's copy", copy)
    build = seconds_of(lambda: run(*VICINO, "build", "--force", *home))
    given.matrix.check_format()  # generated before the peer is timed
    yield Row("`build`", build, "implicit's cosine fit", seconds_of(given.fit_peer))


def measure(given: Input) -> Iterator[Row]:
    def vicino(*arguments: object, **variables: str) -> float:
        return seconds_of(lambda: run(*VICINO, *arguments, "--home", given.home, **variables))

    own_help = seconds_of(lambda: run(*VICINO, "--help"))
    yield Row("`--help`", own_help, "an empty Typer program", python(EMPTY_TYPER, "--help"))
    user, item = given.id_of("user", given.users[0]), given.id_of("item", given.items[0])
    yield Row("`models`", vicino("models"), "its imports", python("import vicino.cli.commands.models"))
    imports = python("import vicino.cli.commands.answers")
    for feature, arguments in {
        "`recommend`": ["recommend", user],
        "`similar`": ["similar", item],
        "`similar --user`": ["similar", "--user", user],
        "`predict`": ["predict", user, item],
        "`recommend --all`": ["recommend", "--all", "--output", given.folder / "lists.parquet"],
    }.items():
        yield Row(feature, vicino(*arguments), "its imports", imports)
    log = given.home / "log/imports/*/events*.parquet"
    export = vicino("export", given.folder / "export.csv")
    yield Row("`export`", export, "DuckDB's copy", python(COPY, log, given.folder / "copy.csv"))
    evaluate = vicino("evaluate", "--method", "item_knn", "--sample", 1_000)
    yield Row(
        "`evaluate`: `item_knn`, 1,000 events", evaluate, "implicit's cosine fit", seconds_of(given.fit_peer)
    )

    with fresh_redis() as url:
        restore = seconds_of(
            lambda: run(*VICINO, "restore", "--home", given.home, VICINO_REDIS_URL=url), budget=1e-9
        )
        yield Row(
            "`restore`", restore, "one `HSET` per user", seconds_of(lambda: fill_bare(given, url), 1e-9)
        )
        yield Row(
            "`tidy`", vicino("tidy", VICINO_REDIS_URL=url), "its imports", python("import vicino_batch.tidy")
        )

    start_up(given)  # fills the home's own Redis
    again = min(start_up(given) for _ in range(2))
    yield Row("`up`, not the first", again, "the API's imports", python("import vicino_serving.app"))


def fill_bare(given: Input, url: str) -> None:
    matrix, pipeline = given.matrix, redis.from_url(url).pipeline(transaction=False)
    item_ids = [given.id_of("item", number) for number in range(matrix.shape[1])]
    for user, (start, end) in enumerate(zip(matrix.indptr[:-1], matrix.indptr[1:], strict=True)):
        items = map(item_ids.__getitem__, matrix.indices[start:end].tolist())
        pipeline.hset(f"bare:{user}", mapping=dict(zip(items, matrix.data[start:end].tolist(), strict=True)))
        if user % 100 == 0:
            pipeline.execute()
    pipeline.execute()


def start_up(given: Input) -> float:
    start = time.perf_counter()
    command = [*VICINO, "up", "--home", given.home, "--port", free_port()]
    # The home was last on a Redis of the benchmark's own.
    env = os.environ | {"VICINO_REDIS_URL": "private"}
    with started(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert b"is ready" in process.stdout.readline()
        return time.perf_counter() - start
