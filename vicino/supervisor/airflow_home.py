"""The folder of a home's private Airflow: its configuration, its secrets and its logs."""

import base64
import json
import os
import secrets
import shutil
import time
from contextlib import suppress
from pathlib import Path

from vicino_core.home import Home
from vicino_core.home.atomic import staged
from vicino_core.home.versioned_json import read_json, write_json
from vicino_core.settings import HOME_VARIABLE

HOST, USER = "127.0.0.1", "admin"
HISTORY_SECONDS = 14 * 24 * 3600
LOG_BYTES = 2**21
_SECRETS_FORMAT = 1
_CONFIGURATION = {
    "core.auth_manager": "airflow.api_fastapi.auth.managers.simple.simple_auth_manager.SimpleAuthManager",
    "core.simple_auth_manager_users": f"{USER}:admin",
    "core.simple_auth_manager_all_admins": False,
    "core.load_examples": False,
    "core.dags_are_paused_at_creation": False,
    "core.executor": "LocalExecutor",
    # One shard already uses every core. The second slot lets a publish or a tidy pass a long build.
    "core.max_active_tasks_per_dag": 1,
    "core.parallelism": 2,
    "core.max_map_length": 10_000,
    "core.min_serialized_dag_update_interval": 0,
    "core.hostname_callable": "socket.gethostname",
    "api.workers": 1,
    "logging.colored_console_log": False,
    "logging.uvicorn_logging_level": "WARNING",
    "dag_processor.min_file_process_interval": 120,
    "dag_processor.print_stats_interval": 0,
    "scheduler.enable_health_check": False,
    # A task that was cut off by Ctrl-C or a kill is taken up again in seconds, not after five minutes.
    "scheduler.orphaned_tasks_check_interval": 10,
    "scheduler.scheduler_health_check_threshold": 20,
}


class AirflowHome:
    """The private Airflow's folder in a home: its configuration, password and logs."""

    def __init__(self, home: Home) -> None:
        self.home, self.path = home, home.path / "airflow"
        self.passwords_file = self.path / "passwords.json"

    def create(self) -> None:
        self.path.mkdir(exist_ok=True)
        self.path.chmod(0o700)
        (self.path / "logs").mkdir(exist_ok=True)
        # Left to itself Airflow fills this file with absolute paths, and the home could no longer move.
        (self.path / "airflow.cfg").touch()
        if not self.passwords_file.exists():
            with staged(self.passwords_file) as draft:
                draft.touch(0o600)
                draft.write_text(json.dumps({USER: secrets.token_urlsafe(16)}) + "\n")
        if not (self.path / "secrets.json").exists():
            sizes = {"core.fernet_key": 32, "api.secret_key": 32, "api_auth.jwt_secret": 64}
            keys = {key: base64.urlsafe_b64encode(os.urandom(size)).decode() for key, size in sizes.items()}
            write_json(self.path / "secrets.json", keys, _SECRETS_FORMAT)

    def password(self) -> str:
        return str(json.loads(self.passwords_file.read_text())[USER])

    def log(self, component: str) -> Path:
        return self.path / f"{component}.log"

    def environment(self, host: str, port: int) -> dict[str, str | None]:
        """None marks a variable to remove: it belongs to another Airflow, whose database is not ours."""
        options = {
            **_CONFIGURATION,
            **read_json(self.path / "secrets.json", _SECRETS_FORMAT),
            "core.dags_folder": dags_folder(),
            "core.simple_auth_manager_passwords_file": self.passwords_file,
            "core.execution_api_server_url": f"http://{HOST}:{port}/execution/",
            "api.host": host,
            "api.port": port,
        }
        unproxied = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
        return {
            **{name: None for name in os.environ if name.startswith("AIRFLOW__")},
            **{"AIRFLOW__" + key.replace(".", "__").upper(): str(value) for key, value in options.items()},
            "AIRFLOW_HOME": str(self.path),
            "AIRFLOW_CONFIG": str(self.path / "airflow.cfg"),
            HOME_VARIABLE: str(self.home.path),
            "no_proxy": f"{HOST},{unproxied}" if unproxied else HOST,
        }

    def trim_logs(self) -> None:
        """Cut each component's log by size, and remove the logs of tasks and of parsing by age."""
        for log in self.path.glob("*.log"):
            if log.stat().st_size > LOG_BYTES:
                # Copied and emptied, since the component keeps the file open for appending.
                shutil.copyfile(log, log.with_suffix(".log.1"))
                os.truncate(log, 0)
        oldest, logs = time.time() - HISTORY_SECONDS, self.path / "logs"
        for folder in [*logs.glob("dag_id=*/*"), *logs.glob("dag_processor/[0-9]*")]:
            with suppress(FileNotFoundError):
                if folder.stat().st_mtime < oldest:
                    shutil.rmtree(folder, ignore_errors=True)


def dags_folder() -> Path:
    """The folder of the DAG file: inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / "dags" if (package / "dags").is_dir() else package.parent / "dags"
