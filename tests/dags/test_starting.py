"""What `up --airflow` checks, and what it does when Airflow fails."""

import os
import socket
import subprocess
import sys
import time

import pytest

from tests.support.airflow import UpWithAirflow
from tests.support.processes import eventually
from vicino.supervisor import airflow
from vicino.supervisor.airflow_home import HISTORY_SECONDS, LOG_BYTES, AirflowHome, dags_folder
from vicino_core.errors import VicinoError
from vicino_core.home.heartbeat import is_working
from vicino_core.settings import Settings


def test_a_busy_port_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(VicinoError, match=f"port {port} .* --airflow-port"):
            airflow.check_airflow(Settings(airflow_port=port))


def test_the_apis_port_is_refused():
    with pytest.raises(VicinoError, match="cannot share port 8000"):
        airflow.check_airflow(Settings(airflow_port=8000))


def test_a_missing_airflow_names_the_extra(monkeypatch):
    monkeypatch.setattr(airflow, "_DISTRIBUTION", "not-installed")
    with pytest.raises(VicinoError, match="`airflow` extra"):
        airflow.check_airflow(Settings())


def test_the_api_stays_up_when_airflow_cannot_start(home, ratings_file):
    folder = AirflowHome(home)
    folder.create()
    (folder.path / "migrated").write_text("an earlier release")
    (folder.path / "airflow.db").write_text("not a database" * 100)
    with UpWithAirflow(home.path, ratings_file, "--method", "item_knn") as up:
        eventually(lambda: "Airflow is not running" in up.output, 120)
        assert str(folder.log("db")) in up.output
        assert up.http.get("/v1/popular").status_code == 200
        eventually(lambda: is_working(home, "scheduler"))
        assert up.stop() == 0


def test_logs_level_off(home):
    folder = AirflowHome(home)
    folder.create()
    names = "dag_id=vicino_build/run_id=old", "dag_processor/2020-01-01", "dag_id=vicino_build/run_id=new"
    *old, new = (folder.path / "logs" / name for name in names)
    for path in (*old, new):
        path.mkdir(parents=True)
    for path in old:
        os.utime(path, (time.time() - HISTORY_SECONDS - 1,) * 2)
    with folder.log("scheduler").open("ab", buffering=0) as log:
        for _ in range(3):
            log.write(b"x" * (LOG_BYTES + 1))
            folder.trim_logs()
        log.write(b"newest")
    sizes = {path.name: path.stat().st_size for path in folder.path.glob("*.log*")}
    assert sizes == {"scheduler.log": len(b"newest"), "scheduler.log.1": LOG_BYTES + 1}
    assert [path.exists() for path in (*old, new)] == [False, False, True]


def test_a_dag_processor_that_cannot_see_the_home_gets_an_import_error(tmp_path):
    variables = {"VICINO_HOME": str(tmp_path / "not mounted"), "AIRFLOW_HOME": str(tmp_path / "airflow")}
    command = [sys.executable, dags_folder() / "vicino_dags.py"]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert (done.returncode, f"no Vicino home at {tmp_path}/not mounted" in done.stderr) == (1, True)
