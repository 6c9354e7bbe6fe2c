"""`vicino up --airflow`, and its Airflow's REST API."""

import json
import os
import time

import httpx
import psutil

from tests.support.processes import Up, eventually, free_port, is_running


class UpWithAirflow(Up):
    def __init__(self, home_path, *arguments, command="up", env=None):
        self.home_path, self.airflow_port = home_path, free_port()
        options = "--airflow", "--airflow-port", self.airflow_port
        # Each task imports the steps anew, which takes three times as long without cached bytecode.
        env = {**(env or {}), "PYTHONDONTWRITEBYTECODE": ""}
        super().__init__(home_path, *arguments, *options, command=command, env=env)
        self.airflow = httpx.Client(
            base_url=f"http://127.0.0.1:{self.airflow_port}", timeout=60, trust_env=False
        )

    def log_in(self):
        eventually(lambda: "Airflow is " in self.output, 240)
        assert f"Airflow is ready at http://127.0.0.1:{self.airflow_port}" in self.output
        path = self.home_path / "airflow" / "passwords.json"
        eventually(lambda: f"the password in {path}" in self.output)
        login = {"username": "admin", "password": json.loads(path.read_text())["admin"]}
        self.airflow.headers["Authorization"] = f"Bearer {self.post('/auth/token', login)['access_token']}"

    def get(self, path, **parameters):
        return self.airflow.get(f"/api/v2{path}", params=parameters).raise_for_status().json()

    def post(self, path, body):
        return self.airflow.post(path, json=body).raise_for_status().json()

    def runs(self, dag_id):
        return self.get(f"/dags/{dag_id}/dagRuns", order_by="id")["dag_runs"]

    def trigger(self, dag_id):
        return self.post(f"/api/v2/dags/{dag_id}/dagRuns", {"logical_date": None})

    def tasks(self, run):
        return self.get(f"{_path_of(run)}/taskInstances")["task_instances"]

    def log_of(self, run, task_id):
        return json.dumps(self.get(f"{_path_of(run)}/taskInstances/{task_id}/logs/1"))

    def ending_of(self, run):
        """The run's final state."""
        return patiently(lambda: {self.get(_path_of(run))["state"]} & {"success", "failed"}).pop()

    def task_processes(self):
        """Those that have left the process group of the child that `up` started."""
        found = []
        for process in self.descendants():
            try:
                if is_running(process) and _has_left_its_group(process.pid):
                    found.append(process)
            except OSError, psutil.Error:
                continue
        return found

    def stop(self):
        self.airflow.close()
        return super().stop()


def patiently(check):
    """Asking often would take the processor from the tasks."""
    return eventually(lambda: check() or time.sleep(0.5), 280)


def _has_left_its_group(pid):
    return os.getpgid(pid) != os.getsid(pid)


def _path_of(run):
    return f"/dags/{run['dag_id']}/dagRuns/{run['dag_run_id']}"
