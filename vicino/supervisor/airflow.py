"""The private Airflow of a home, on loopback, with Vicino's DAGs switched on."""

import json
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection, HTTPException
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from vicino.supervisor.airflow_home import HISTORY_SECONDS, HOST, USER, AirflowHome
from vicino.supervisor.children import Child, Supervisor
from vicino.terminal import say
from vicino_core.errors import VicinoError
from vicino_core.home import Home
from vicino_core.home.heartbeat import BEAT_SECONDS, Heartbeat
from vicino_core.home.locks import InUse
from vicino_core.settings import Settings
from vicino_serving.server import check_port_is_free

_DISTRIBUTION = "apache-airflow"
_START_SECONDS = 300
_TRIM_SECONDS, _PURGE_SECONDS = 600, 6 * 3600
_HISTORY_TABLES = "asset_event,dag_run,job,log"


def check_airflow(settings: Settings) -> None:
    """Refuse to start if Airflow is missing, or its port is taken."""
    try:
        version(_DISTRIBUTION)
    except PackageNotFoundError:
        raise VicinoError("Airflow is missing. Install Vicino with its `airflow` extra.") from None
    if settings.airflow_port == settings.port:
        raise VicinoError(
            f"The API and Airflow cannot share port {settings.port}. Try another --airflow-port."
        )
    check_port_is_free(HOST, settings.airflow_port, "--airflow-port")


def start_airflow(supervisor: Supervisor, home: Home, settings: Settings) -> bool:
    """Start Airflow, and say whether it is ready. If it is given up, the other children keep running."""
    try:
        _Airflow(supervisor, AirflowHome(home), HOST, settings.airflow_port).start()
    except (VicinoError, OSError) as error:
        say(f"Airflow is not running, so `vicino up` goes on without it. {error}")
        return False
    return True


def run_airflow(home: Home, settings: Settings, host: str) -> None:
    """Airflow alone, until Ctrl-C."""
    check_airflow(settings)
    with suppress(KeyboardInterrupt), Supervisor() as supervisor:
        _Airflow(supervisor, AirflowHome(home), host, settings.airflow_port).start()
        supervisor.wait_until(lambda: False, patient=True)


class _Airflow:
    def __init__(self, supervisor: Supervisor, folder: AirflowHome, host: str, port: int) -> None:
        self.folder, self._supervisor, self._host, self._port = folder, supervisor, host, port
        # The supervisor's chores keep this object, and so its lock, for as long as Airflow runs.
        self._lock = folder.home.lock(InUse.AIRFLOW, wait=False)

    def start(self) -> None:
        """Start the components singly, since `airflow standalone` opens log servers on every interface."""
        try:
            self._lock.__enter__()
        except BlockingIOError:
            raise VicinoError(f"Airflow is already running on {self.folder.home.path}.") from None
        say("Starting Airflow.")
        self.folder.create()
        self.folder.trim_logs()
        self._migrate()
        # The port was free when `up` began, but a first build may have taken long.
        check_port_is_free(self._host, self._port, "--airflow-port")
        began = datetime.now(UTC)
        server, processor = self._child("api-server"), self._child("dag-processor")
        scheduler = self._child("scheduler", "--skip-serve-logs")
        with ExitStack() as on_failure:
            for child in (server, processor, scheduler):
                on_failure.callback(self._supervisor.stop, child)
            self._supervisor.start(server)
            self._supervisor.start(processor)
            self._wait_for(server, lambda: bool(self._ask("/api/v2/monitor/health")))
            self._wait_for(processor, lambda: self._has_parsed_since(began))
            # Last, because its tasks report to the server, and it must not act on an earlier schedule.
            self._supervisor.start(scheduler)
            self._wait_for(scheduler, lambda: self._has_scheduled_since(began))
            on_failure.pop_all()
        # It ends with this process, as Airflow does.
        self._supervisor.every(BEAT_SECONDS, Heartbeat(self.folder.home, "airflow").__enter__().beat)
        self._supervisor.every(_TRIM_SECONDS, self.folder.trim_logs)
        self._supervisor.every(_PURGE_SECONDS, self._purge_history)
        print(f"Airflow is ready at http://{HOST}:{self._port}", flush=True)
        print(f"  Log in as {USER}, with the password in {self.folder.passwords_file}", flush=True)

    def _child(self, command: str, *arguments: str) -> Child:
        return Child(
            f"Airflow's {command}" if command != "db" else f"`airflow db {arguments[0]}`",
            [sys.executable, "-P", "-m", "airflow", command, *arguments],
            env=self.folder.environment(self._host, self._port),
            log=self.folder.log(command),
            # The scheduler would wait for its tasks. They are safe to run again, so Ctrl-C does not wait.
            stop_seconds=1.0,
        )

    def _migrate(self) -> None:
        marker, database = self.folder.path / "migrated", self.folder.path / "airflow.db"
        if not marker.exists():
            # A first start that was killed may have left half of the tables.
            for path in self.folder.path.glob(f"{database.name}*"):
                path.unlink()
        if not database.exists() or marker.read_text() != version(_DISTRIBUTION):
            self._supervisor.run_once(self._child("db", "migrate"))
            marker.write_text(version(_DISTRIBUTION))

    def _purge_history(self) -> None:
        oldest = (datetime.now(UTC) - timedelta(seconds=HISTORY_SECONDS)).isoformat()
        options = "--clean-before-timestamp", oldest, "--tables", _HISTORY_TABLES, "--skip-archive", "--yes"
        self._supervisor.run_once(self._child("db", "clean", *options))

    def _wait_for(self, child: Child, is_ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _START_SECONDS

        def is_done() -> bool:
            if child.cannot_start or time.monotonic() > deadline:
                raise VicinoError(f"{child.name} does not start. See {child.log}.")
            time.sleep(0.25)
            with suppress(OSError, HTTPException):
                return is_ready()
            return False

        self._supervisor.wait_until(is_done, patient=True)

    def _has_parsed_since(self, moment: datetime) -> bool:
        token = self._ask("/auth/token", {"username": USER, "password": self.folder.password()})[
            "access_token"
        ]
        for fault in self._ask("/api/v2/importErrors", token=token)["import_errors"]:
            if _is_after(fault["timestamp"], moment):
                raise VicinoError(f"Its DAGs cannot be read: {fault['stack_trace'].strip().splitlines()[-1]}")
        dags = self._ask("/api/v2/dags", token=token)["dags"]
        return any(_is_after(dag["last_parsed_time"], moment) for dag in dags)

    def _has_scheduled_since(self, moment: datetime) -> bool:
        return _is_after(
            self._ask("/api/v2/monitor/health")["scheduler"]["latest_scheduler_heartbeat"], moment
        )

    def _ask(self, path: str, body: Any = None, token: str | None = None) -> Any:
        headers = {
            "Content-Type": "application/json",
            **({"Authorization": f"Bearer {token}"} if token else {}),
        }
        with closing(HTTPConnection(HOST, self._port, timeout=2)) as connection:
            connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
            response = connection.getresponse()
            if response.status >= 300:
                raise HTTPException(f"{path} answered {response.status}")
            return json.load(response)


def _is_after(time_text: str | None, moment: datetime) -> bool:
    return time_text is not None and datetime.fromisoformat(time_text) > moment
