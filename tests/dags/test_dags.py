"""The DAGs, under the scheduler of one real Airflow."""

import ipaddress
import stat

import httpx
import psutil
import pyarrow.parquet as pq
import pytest

from tests.support import data
from tests.support.airflow import UpWithAirflow, patiently
from tests.support.processes import RARELY, eventually, is_running, run, run_json
from vicino_batch import steps
from vicino_core.eventlog.log import Log
from vicino_core.home import Home
from vicino_core.home.locks import Lock
from vicino_core.models.versions import Versions
from vicino_core.settings import Settings

pytestmark = pytest.mark.timeout(600)


@pytest.fixture(scope="module")
def up(tmp_path_factory):
    folder = tmp_path_factory.mktemp("airflow")
    ratings = data.write_csv(folder / "ratings.csv", data.ratings(users=300))
    configure(Home.create(folder / "home"))
    # These belong to some other Airflow of the user's, and must not reach this one.
    foreign = {"AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": f"sqlite:///{folder}/foreign.db"}
    with UpWithAirflow(folder / "home", ratings, "--schedule", RARELY, env=foreign) as running:
        running.log_in()
        yield running


@pytest.fixture
def home(up):
    home = Home.open(up.home_path)
    yield home
    configure(home)


def configure(home, *lines):
    (home.path / "vicino.toml").write_text("\n".join(['method = "item_knn"', *lines]))


def states(up, dag_run):
    return {task["task_id"]: task["state"] for task in up.tasks(dag_run)}


def table_of(home, version):
    return pq.read_table(Versions(home).folder(version) / "tables" / "item_knn.parquet")


def test_only_our_dags_are_there_and_they_are_switched_on(up):
    dags = {dag["dag_id"]: dag for dag in up.get("/dags")["dags"]}
    assert dags.keys() == {"vicino_build", "vicino_publish", "vicino_tidy"}
    assert not any(dag["is_paused"] for dag in dags.values())
    assert dags["vicino_build"]["timetable_summary"] == RARELY
    assert up.output.index("Vicino is ready") < up.output.index("Airflow is ready")


def test_airflow_is_private(up, home):
    sockets = [found for process in up.descendants() if is_running(process) for found in sockets_of(process)]
    listening = [found.laddr for found in sockets if found.status == psutil.CONN_LISTEN]
    assert {address.port for address in listening} == {up.port, up.airflow_port}
    assert all(ipaddress.ip_address(address.ip).is_loopback for address in listening)
    with httpx.Client(base_url=up.airflow.base_url, trust_env=False, timeout=60) as stranger:
        assert stranger.get("/api/v2/dags").status_code == 401
        assert (
            stranger.post("/auth/token", json={"username": "admin", "password": "admin"}).status_code == 401
        )
    assert stat.S_IMODE((home.path / "airflow").stat().st_mode) == 0o700
    assert not (home.path.parent / "foreign.db").exists()


def sockets_of(process):
    try:
        return process.net_connections()
    except psutil.NoSuchProcess:
        return []


def test_a_scheduled_run_skips_when_nothing_has_changed(up, home):
    [scheduled] = patiently(lambda: up.runs("vicino_build"))
    assert (scheduled["run_type"], up.ending_of(scheduled)) == ("scheduled", "success")
    assert set(states(up, scheduled).values()) == {"skipped"}
    assert len(Versions(home).all()) == 1
    assert not list(home.builds.iterdir())


def test_the_daily_tidy_runs(up):
    scheduled = patiently(lambda: up.runs("vicino_tidy"))[0]
    assert up.ending_of(scheduled) == "success"
    assert "Removed 0 deleted rows" in up.log_of(scheduled, "tidy")


def test_three_shards_publish_the_table_that_the_command_builds_in_one(up, home, tmp_path):
    run("import", data.write_csv(tmp_path / "more.csv", data.ratings(40, seed=1)), "--home", home.path)
    whole = run_json("build", "--shards", 1, "--force", "--home", home.path)["version"]
    configure(home, "shards = 3")
    build = up.trigger("vicino_build")
    assert up.ending_of(build) == "success"
    assert [task["task_id"] for task in up.tasks(build)].count("build_shard") == 3 + 1  # of `basket`
    [publish] = patiently(lambda: up.runs("vicino_publish"))
    assert (publish["run_type"], up.ending_of(publish)) == ("asset_triggered", "success")
    sharded = Versions(home).live().version
    assert sharded > whole
    assert len(table_of(home, whole)) > 1_000
    assert table_of(home, sharded).equals(table_of(home, whole))
    assert not list(home.builds.iterdir())


def test_every_version_that_an_event_names_is_published(up, home):
    versions = [steps.take_snapshot(home, Settings(method="item_knn")) for _ in range(2)]
    for version in versions:
        training = steps.open_training(home, version)
        for shard in steps.plan_shards(home, version):
            steps.build_shard(home, version, *shard, training)
        steps.assemble(home, version, training)
        steps.evaluate(home, version, training, gate=False)
    [asset] = up.get("/assets")["assets"]
    for version in reversed(versions):
        up.post("/api/v2/assets/events", {"asset_id": asset["id"], "extra": {"version": version}})
    patiently(lambda: Versions(home).all()[-2:] == versions and not list(home.builds.iterdir()))
    assert Versions(home).live().version == versions[-1]


def test_a_rejected_build_fails_with_its_reason_and_leaves_the_live_model(up, home):
    before, events = Versions(home).live(), up.get("/assets/events")["total_entries"]
    (home.path / "new.csv").write_text("user_id,item_id,rating\nsynced,horror-1,4\n")
    sources = (f'[[sources]]\nname = "{name}"\nevents = "{name}.csv"' for name in ("missing", "new"))
    configure(home, "knn.min_support = 1000", *sources)
    build = up.trigger("vicino_build")
    assert up.ending_of(build) == "failed"
    assert states(up, build)["quality_gate"] == "failed"
    reason = Versions(home).last_rejected()["reason"]
    assert "no item has a similar one" in reason
    assert reason in up.log_of(build, "quality_gate")
    # The run has synced its sources first.
    assert "The source missing was not synced" in up.log_of(build, "snapshot")
    assert Log(home).imports()[-1].source == "new"
    assert (Versions(home).live(), up.get("/assets/events")["total_entries"]) == (before, events)
    assert not list(home.builds.iterdir())


def test_a_failed_run_leaves_no_snapshot(up, home):
    build = up.trigger("vicino_build")
    [folder] = eventually(lambda: list(home.builds.glob("[!.]*")), 120)
    (folder / "snapshot" / "records.npy").write_text("damaged")
    assert up.ending_of(build) == "failed"
    assert states(up, build)["plan_shards"] == "failed"
    assert not list(home.builds.iterdir())


def test_killing_up_in_the_middle_of_a_task_leaves_nothing_running(up, home):
    """The last test here, since it ends the shared Airflow."""
    with home.lock(Lock.TIDY):
        tidy = up.trigger("vicino_tidy")
        patiently(lambda: states(up, tidy)["tidy"] == "running")
        # Stopped, a task cannot notice that its parent has gone, just as in a long compiled call.
        for process in eventually(up.task_processes):
            process.suspend()
        processes = up.descendants()
        up.process.kill()
        eventually(lambda: not any(map(is_running, processes)))
