"""The deployment files, with no Docker engine: Compose reads them, and their commands are run directly."""

import json
import os
import re
import subprocess
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from tests.support.airflow import patiently
from tests.support.processes import VICINO, eventually, free_port, run
from tests.support.programs import program
from vicino.supervisor.redis_server import find_server

INFRA = Path(__file__).parents[2] / "infra"
SECRETS = {"REDIS_PASSWORD": "for-redis", "READ_KEY": "for-reading", "WRITE_KEY": "for-writing"}


def compose_config(folder, secrets):
    (folder / "env").write_text("".join(f"{name}={value}\n" for name, value in secrets.items()))
    command = [program("docker-compose"), "-f", INFRA / "compose.yaml", "--env-file", folder / "env"]
    no_engine = {"DOCKER_HOST": f"unix://{folder}/none", "HOME": str(folder)}
    return subprocess.run(
        [*command, "config", "--format", "json"], env=no_engine, capture_output=True, text=True
    )


@pytest.fixture
def services(tmp_path):
    done = compose_config(tmp_path, SECRETS)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["services"]


def test_only_loopback_is_published_and_redis_not_at_all(services):
    published = {name: [p["host_ip"] for p in service.get("ports", [])] for name, service in services.items()}
    local = ["127.0.0.1"]
    assert published == {"api": local, "airflow": local, "prometheus": local, "redis": [], "worker": []}


@pytest.mark.parametrize("missing", SECRETS)
def test_there_is_no_default_secret(tmp_path, missing):
    done = compose_config(tmp_path, {**SECRETS, missing: ""})
    assert done.returncode != 0
    assert missing in done.stderr


class Direct:
    """Runs the services' commands, with local paths and loopback ports in place of the containers'."""

    def __init__(self, services, folder, stack):
        self.services, self.folder, self.stack = services, folder, stack
        self.ports = {name: str(free_port()) for name in ("6379", "8000", "8080", "9090")}
        self.replacements = {
            "redis:6379": f"127.0.0.1:{self.ports['6379']}",
            "api:8000": f"127.0.0.1:{self.ports['8000']}",
            "0.0.0.0": "127.0.0.1",
            "/etc/valkey": str(INFRA),
            "/etc/prometheus/": f"{folder}/",
            "=/prometheus": f"={folder}/series",
            "/run/secrets": str(folder),
            "_interval: 15s": "_interval: 1s",
            **self.ports,
        }

    def here(self, text):
        return re.sub("|".join(map(re.escape, self.replacements)), lambda m: self.replacements[m[0]], text)

    def environment(self, name):
        given = {key: self.here(value) for key, value in self.services[name].get("environment", {}).items()}
        return {**given, "VICINO_HOME": str(self.folder / "home"), "PYTHONDONTWRITEBYTECODE": ""}

    def start(self, name, entry, *extra, without=()):
        arguments = [self.here(part) for part in self.services[name]["command"] if part not in without]
        log = self.stack.enter_context((self.folder / f"{name}.log").open("w"))
        env = {**os.environ, **self.environment(name)}
        process = subprocess.Popen(
            [*entry, *arguments, *extra], cwd=self.folder, env=env, stdout=log, stderr=log
        )
        self.stack.enter_context(process)
        self.stack.callback(process.terminate)
        return process

    def client(self, port, **options):
        address = f"http://127.0.0.1:{self.ports[port]}"
        return self.stack.enter_context(
            httpx.Client(base_url=address, trust_env=False, timeout=30, **options)
        )


@pytest.mark.timeout(600)
def test_the_services_work_together(services, tmp_path, ratings_file):
    with ExitStack() as stack:
        direct = Direct(services, tmp_path, stack)
        (tmp_path / "read_key").write_text(SECRETS["READ_KEY"])
        for name in ("prometheus.yml", "alerts.yml"):
            (tmp_path / name).write_text(direct.here((INFRA / name).read_text()))
        listen = "--bind", "127.0.0.1", "--port", direct.ports["6379"]
        direct.start("redis", [find_server()], *listen, without=["valkey-server"])
        run("import", ratings_file, env=direct.environment("worker"))
        (tmp_path / "home" / "vicino.toml").write_text('method = "item_knn"')
        worker = direct.start("worker", VICINO)
        direct.start("api", VICINO)
        airflow = direct.start("airflow", VICINO, without=["--all-interfaces"])
        direct.start("prometheus", [program("prometheus")])
        api = direct.client("8000", headers={"Authorization": f"Bearer {SECRETS['WRITE_KEY']}"})
        prometheus = direct.client("9090")

        # Nobody has run `vicino build`: the first model comes from Airflow.
        patiently(lambda: airflow.poll() is not None or api.get("/readyz").status_code == 200)
        assert airflow.poll() is None, (tmp_path / "airflow.log").read_text()
        assert (
            api.post("/v1/events?wait=true", json={"user_id": "ada", "item_id": "horror-0"}).status_code
            == 200
        )
        assert api.get("/v1/recommendations?user_id=ada").json()["items"][0]["item_id"].startswith("horror")
        second = run("airflow", "--airflow-port", free_port(), env=direct.environment("airflow"), check=False)
        assert "Airflow is already running" in second.stderr

        def query(expression):
            answer = prometheus.get("/api/v1/query", params={"query": expression})
            return answer.is_success and answer.json()["data"]["result"]

        for selector in set(
            re.findall(r'vicino_\w+(?:\{route="[^"]*")?', (INFRA / "alerts.yml").read_text())
        ):
            assert eventually(lambda selector=selector: query(selector + "}" * ("{" in selector)))
        eventually(lambda: query("vicino_problems == 0"))
        [group] = prometheus.get("/api/v1/rules").json()["data"]["groups"]
        assert {rule["health"] for rule in group["rules"]} == {"ok"}
        worker.terminate()
        eventually(lambda: query('ALERTS{alertname="VicinoWorkerDown"}'))
        airflow.terminate()
        assert airflow.wait(60) == 0
