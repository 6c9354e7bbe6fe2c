"""Vicino's Airflow DAGs. They only wire the steps that `vicino sync`, `build` and `tidy` call.

Airflow parses this file again and again, so the steps are imported inside the tasks.
"""

import os
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from airflow.sdk import Asset, dag, get_current_context, task
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from vicino_batch.engines import run_here
from vicino_batch.spark.engine import engine_of, prepare_spark
from vicino_core.errors import VicinoError
from vicino_core.home import Home
from vicino_core.home.migrations import MARKER
from vicino_core.settings import HOME_VARIABLE, load_settings

if not os.environ.get(HOME_VARIABLE):
    raise VicinoError(f"Set {HOME_VARIABLE} to Vicino's home, for every Airflow component.")
HOME_PATH = Path(os.environ[HOME_VARIABLE])
if not (HOME_PATH / MARKER).exists():
    # Without the home's vicino.toml, the DAGs would take the default schedule and engine.
    raise VicinoError(
        f"There is no Vicino home at {HOME_PATH}. Every Airflow component, the DAG processor included, "
        f"must see the home at the path in {HOME_VARIABLE}."
    )
SETTINGS = load_settings(HOME_PATH)

# Each of its events names a version that passed the quality gate.
PASSED_BUILD = Asset("vicino_passed_build")
COMMON: dict[str, Any] = {
    "start_date": datetime(2025, 1, 1, tzinfo=UTC),
    "catchup": False,
    "max_active_runs": 1,
    "default_args": {"retries": 1, "retry_delay": timedelta(seconds=10)},
    "tags": ["vicino"],
}


def task_on_engine(function: Any) -> Any:
    """Airflow's Spark provider hands such a task a session, as `spark`."""
    if SETTINGS.engine == "local":
        return task(function)
    if not hasattr(task, "pyspark"):
        raise VicinoError(
            "Airflow's Spark provider is missing. Install Vicino with its `airflow-spark` extra."
        )
    return task.pyspark(config_kwargs=prepare_spark(SETTINGS.master))(function)


@task_on_engine
def snapshot(spark: Any = None) -> str:
    """Sync the sources, and freeze the log. A source that is refused holds up no build."""
    from vicino_batch import steps
    from vicino_batch.sync import sync_sources

    home = Home.open(HOME_PATH)
    for outcome in sync_sources(home, SETTINGS):
        print(outcome.sentence())
    version = steps.take_snapshot(home, SETTINGS, engine=engine_of(spark) if spark else run_here)
    if get_current_context()["dag_run"].run_type == "scheduled" and steps.repeats_newest(home, version):
        steps.discard(home, version)
        raise AirflowSkipException("Nothing has changed since the newest version.")
    return version


@task
def plan_shards(version: str) -> list[list[Any]]:
    from vicino_batch import steps

    return [list(shard) for shard in steps.plan_shards(Home.open(HOME_PATH), version)]


@task(map_index_template="{{ shard_name }}")
def build_shard(version: str, shard: list[Any]) -> None:
    from vicino_batch import steps

    home, (name, number, count) = Home.open(HOME_PATH), shard
    get_current_context()["shard_name"] = f"{name} {number + 1} of {count}"  # type: ignore[typeddict-unknown-key]
    steps.build_shard(home, version, name, number, count, steps.open_training(home, version))


@task_on_engine
def spark_shards(version: str, spark: Any = None) -> None:
    from vicino_batch import steps

    steps.build_shards(Home.open(HOME_PATH), version, engine_of(spark))


@task
def assemble(version: str) -> None:
    from vicino_batch import steps

    home = Home.open(HOME_PATH)
    steps.assemble(home, version, steps.open_training(home, version))


@task(outlets=[PASSED_BUILD])
def quality_gate(version: str) -> None:
    from vicino_batch import steps

    home = Home.open(HOME_PATH)
    verdict = steps.evaluate(home, version, steps.open_training(home, version))
    if not verdict.passed:
        steps.reject(home, version, verdict)
        raise AirflowFailException(f"The build was rejected, and the live model stays. {verdict.reason}")
    get_current_context()["outlet_events"][PASSED_BUILD].extra = {"version": version, "gate": verdict.reason}


@task
def clean_up(version: str) -> None:
    from vicino_batch import steps

    home = Home.open(HOME_PATH)
    if not steps.has_passed(home, version):
        steps.discard(home, version)


@task(retries=0)
def publish() -> None:
    from vicino_batch import steps

    events = get_current_context()["triggering_asset_events"][PASSED_BUILD]
    versions = [str(event.extra["version"]) for event in events]
    if not versions:
        raise AirflowSkipException("No build triggered this run. Trigger vicino_build instead.")
    for outcome in steps.publish_each(Home.open(HOME_PATH), versions):
        print(f"Model {outcome.version} is {'live' if outcome.live else 'stored, but not live'}.")


@task
def tidy() -> None:
    from vicino_batch.tidy import tidy_home

    print(tidy_home(Home.open(HOME_PATH), SETTINGS).sentence())


@dag(schedule=SETTINGS.schedule, **COMMON)
def vicino_build() -> None:
    """Build a model version from the log and judge it. A scheduled run skips if nothing has changed."""
    version: Any = snapshot()
    if SETTINGS.engine == "spark":
        shards = spark_shards(version)
    else:
        shards = build_shard.partial(version=version).expand(shard=plan_shards(version))
    # A teardown runs whatever became of the others, and does not decide the run's state.
    shards >> assemble(version) >> quality_gate(version) >> clean_up(version).as_teardown(setups=version)


@dag(schedule=[PASSED_BUILD], **COMMON)
def vicino_publish() -> None:
    """Publish the versions that passed the quality gate."""
    publish()


@dag(schedule="@daily", **COMMON)
def vicino_tidy() -> None:
    """Compact the log, and remove deleted rows and old versions."""
    tidy()


vicino_build()
vicino_publish()
vicino_tidy()
