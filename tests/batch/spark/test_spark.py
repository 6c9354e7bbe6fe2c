"""Spark, with two real executors, publishes what the local engine does."""

import os
import subprocess
import time
from contextlib import suppress

import psutil
import pyarrow.parquet as pq
import pytest

from tests.support import data
from tests.support.airflow import UpWithAirflow, patiently
from tests.support.processes import RARELY, VICINO, eventually, is_running, run
from tests.support.programs import java_environment
from vicino_batch import steps
from vicino_batch.importing import ImportOptions, import_files
from vicino_batch.spark.engine import prepare_spark
from vicino_core.arrow_rows import table_of
from vicino_core.catalogue.changes import ITEM_SCHEMA, PATCH, ItemChange
from vicino_core.errors import VicinoError
from vicino_core.eventlog.log import Log
from vicino_core.events.columns import EVENT_SCHEMA
from vicino_core.events.event import deletion, erasure, stamp_arrivals
from vicino_core.models.versions import Versions
from vicino_core.settings import Settings

TWO_EXECUTORS = "local-cluster[2,1,1024]"
pytestmark = pytest.mark.timeout(600)


@pytest.fixture
def logged_home(home, tmp_path):
    for seed in range(2):
        ratings = data.write_csv(tmp_path / f"{seed}.csv", data.ratings(200, seed))
        import_files(home, [ratings], None, ImportOptions(), Settings())
    baskets = [data.event(None, f"horror-{number % 7}", session_id=f"s{number // 3}") for number in range(60)]
    Log(home).append("events", table_of([*baskets, deletion("u0", "horror-0"), erasure("u99")], EVENT_SCHEMA))
    return home


@pytest.fixture
def environment(tmp_path):
    return {**java_environment(), "SPARK_LOCAL_DIRS": str(tmp_path), "PYTHONDONTWRITEBYTECODE": ""}


def live_tables(home):
    folder = Versions(home).folder(Versions(home).live().version)
    return {path.name: pq.read_table(path) for path in (folder / "tables").iterdir()}


def built_locally(home, **values):
    steps.build(home, Settings(**values), gate=False)
    tables = live_tables(home)
    assert len(tables["item_knn.parquet"]) > 1_000
    return tables


def start_build(home, environment, log, *flags):
    command = [*VICINO, "build", "--home", home.path, "--engine", "spark", "--master", TWO_EXECUTORS, *flags]
    with log.open("w") as output:
        return psutil.Popen(
            command, env={**os.environ, **environment}, stdout=output, stderr=subprocess.STDOUT
        )


def executors_of(driver):
    found = []
    for process in driver.children(recursive=True):
        with suppress(psutil.Error):
            if any(part.endswith("CoarseGrainedExecutorBackend") for part in process.cmdline()):
                found.append(process)
    return found


def test_within_a_budget(logged_home, environment, tmp_path):
    expected, log = built_locally(logged_home, memory_gb=0.0003), tmp_path / "spark.log"
    driver = start_build(logged_home, environment, log, "--memory-gb", "0.0003", "--force")
    # Each has a Python process, so each has run tasks.
    eventually(lambda: sum(bool(executor.children()) for executor in executors_of(driver)) == 2, 240)
    processes = driver.children(recursive=True)
    sockets = [found for process in processes if is_running(process) for found in process.net_connections()]
    assert {found.laddr.ip.removeprefix("::ffff:") for found in sockets} == {"127.0.0.1"}
    assert driver.wait() == 0, log.read_text()
    assert len(Versions(logged_home).all()) == 2
    assert live_tables(logged_home) == expected
    eventually(lambda: not any(map(is_running, processes)))


def test_when_an_executor_is_killed(logged_home, environment, tmp_path):
    expected, log = built_locally(logged_home, shards=1), tmp_path / "spark.log"
    driver = start_build(logged_home, environment, log, "--shards", "3")
    eventually(lambda: list(logged_home.builds.glob("[!.]*/shards/*.npz")) or driver.poll() is not None, 240)
    victim = next(executor for executor in executors_of(driver) if executor.children())
    # With its Python stopped, the executor is stuck in its task, or in the next one that it is given.
    workers = victim.children(recursive=True)
    for process in workers:
        process.suspend()
    time.sleep(2)
    for process in [victim, *workers]:
        process.kill()
    assert driver.wait() == 0, log.read_text()
    assert "ExecutorLostFailure" in log.read_text()
    assert len(Versions(logged_home).all()) == 2
    assert live_tables(logged_home) == expected
    assert not list(logged_home.builds.iterdir())


def test_through_airflows_spark_provider(logged_home, environment):
    expected = built_locally(logged_home, method="item_knn")
    (logged_home.path / "vicino.toml").write_text('engine = "spark"\nmaster = "local[1]"\nshards = 2')
    # The first scheduled run builds, since this model lacks a change that `up` does not build for.
    change = ItemChange("horror-0", PATCH, "A new title", arrival=stamp_arrivals(1))
    Log(logged_home).append("items", table_of([change], ITEM_SCHEMA))
    before = Versions(logged_home).live().version
    with UpWithAirflow(logged_home.path, "--schedule", RARELY, "--method", "item_knn", env=environment) as up:
        assert Versions(logged_home).live().version == before
        up.log_in()
        build = patiently(lambda: up.runs("vicino_build"))[0]
        assert up.ending_of(build) == "success"
        on_spark = {task["task_id"] for task in up.tasks(build) if task["operator_name"] == "@task.pyspark"}
        assert on_spark == {"snapshot", "spark_shards"}
        patiently(lambda: Versions(logged_home).live().version != before)
    assert live_tables(logged_home) == expected


def test_a_bad_master_is_named(logged_home, environment):
    arguments = "build", "--home", logged_home.path, "--master", "local[none]"
    assert "Add `--engine spark`" in run(*arguments, check=False).stderr
    refused = run(*arguments, "--engine", "spark", env=environment, check=False)
    assert refused.returncode == 1
    assert "Error: Spark does not start with the master local[none]" in refused.stderr
    assert "Traceback" not in refused.stderr


def test_missing_java_is_named(monkeypatch):
    monkeypatch.delenv("JAVA_HOME", raising=False)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(VicinoError, match="needs Java 17"):
        prepare_spark("local")
