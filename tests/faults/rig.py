"""`vicino up` under load, and the comparison of all that it holds with the ledger."""

import json
import random
import signal
from collections import Counter
from contextlib import contextmanager, nullcontext, suppress

import psutil
import pyarrow.parquet as pq

from tests.faults.crashing import start_command
from tests.faults.ledger import Ledger
from tests.faults.traffic import Traffic
from tests.support.data import write_csv
from tests.support.failover import OneAddress
from tests.support.processes import Up, eventually, free_port, is_running
from tests.support.traces import files_with
from vicino_core.home import Home
from vicino_core.models.versions import Versions
from vicino_core.redis_store.connection import connect
from vicino_core.redis_store.keys import Keys
from vicino_core.settings import load_settings
from vicino_ops.health import check_health


def patiently(check):
    return eventually(check, 240)


@contextmanager
def running_rig(folder, seed, users=100, items=200, *, hosted=False):
    """A `hosted` Redis is a primary and a replica behind one address. Otherwise it is the private one."""
    with OneAddress() if hosted else nullcontext() as servers:
        rig = Rig(folder, seed, servers)
        rig.start_up(write_csv(folder / "first.csv", _first_events(rig, users, items)))
        try:
            rig.traffic = Traffic(str(rig.up.http.base_url), rig.ledger, seed, users, items)
            rig.traffic.start()
            try:
                yield rig
            finally:
                rig.traffic.stop()
        finally:
            rig.up.stop()


def _first_events(rig, users, items):
    first = [
        {
            "user_id": f"user-{n % users}.",
            "item_id": f"item-{n % items}",
            "rating": 1 + n % 5,
            "timestamp": 10**15 + n,
        }
        for n in range(0, 7 * 300, 7)
    ]
    for event in first:
        rig.ledger.rate(event)
    return first


class Rig:
    up: Up
    traffic: Traffic

    def __init__(self, folder, seed, servers):
        self.folder, self.home, self.random = folder, Home.create(folder / "home"), random.Random(seed)
        hosted = f'redis_url = "{servers.url}"\n' if servers else ""
        # The events are random, so one model beats another only by chance. The gate's other checks stay on.
        (self.home.path / "vicino.toml").write_text(f"keep_models = 2\ngate_tolerance = 1\n{hosted}")
        self.servers, self.settings = servers, load_settings(self.home.path)
        self.ledger, self.kills, self.versions = Ledger(), Counter(), Versions(self.home)
        self.keys, self._port = Keys.of(self.home, self.settings), free_port()
        self._output, self._files = folder / "commands.log", 0

    def start_up(self, *files):
        self.up = Up(self.home.path, *files, port=self._port).__enter__()

    def redis(self, *command):
        with connect(self.home, self.settings) as client:
            return client.execute_command(*command)

    def problems(self):
        return " ".join(check_health(self.home, self.settings).problems)

    def process(self, name):
        """Of `redis`, `worker` or `serve`, once the supervisor has one."""

        def find():
            with suppress(psutil.Error):
                return self.up.child(name)

        return patiently(find)

    def kill(self, name):
        victim = self.process(name)
        with suppress(psutil.NoSuchProcess):
            for process in [*victim.children(recursive=True), victim]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        patiently(lambda: not is_running(victim))
        self.kills[name] += 1

    def start(self, *arguments, dies_at=None, home=None):
        return start_command([*arguments, "--home", home or self.home.path], self._output, dies_at)

    def finish(self, process, *statuses):
        try:
            patiently(lambda: not process.is_alive())
        finally:
            process.kill()
        assert process.exitcode in (statuses or (0,)), self._output.read_text()[-2_000:]
        return process.exitcode

    def run(self, *arguments):
        self.finish(self.start(*arguments))

    def crash(self, *arguments, at):
        """Whether the command got as far as its death. Without Redis, one may also end with an error."""
        died = self.finish(self.start(*arguments, dies_at=at), 0, 1, -signal.SIGKILL) == -signal.SIGKILL
        assert "Traceback" not in self._output.read_text(), self._output.read_text()[-3_000:]
        self.kills[f"{arguments[0]}, at a file operation"] += died
        return died

    def new_file(self):
        """A file of events of users who are in no other, and those events."""
        self._files += 1
        with self.traffic.paused():
            events = self.traffic.new_events(50, [f"imported-{self._files}-{n}." for n in range(3)])
        return write_csv(self.folder / f"events-{self._files}.csv", events), events

    def acknowledge(self, events):
        with self.traffic.paused():
            for event in events:
                self.ledger.rate(event)

    def let_writes_pass(self):
        before = self.ledger.events
        patiently(lambda: self.ledger.events > before + 30)

    def settle(self):
        """Wait, with the writer paused, until the system has recovered by itself and nothing is in flight."""

        def is_settled():
            health = check_health(self.home, self.settings)
            is_level = health.profiles_complete and health.backlog_entries == health.archive_lag_seconds == 0
            answer = is_level and self.up.http.get("/v1/popular").json()
            return answer and "degraded" not in answer and answer["model"] == health.model

        patiently(is_settled)

    def verify(self):
        """What the API answers is what the ledger says."""
        with self.traffic.paused():
            self.settle()
            for user, expected in self.ledger.profiles().items():
                events = patiently(lambda user=user: self._undegraded("/v1/events", user_id=user))["events"]
                assert sorted((e["item_id"], e["rating"]) for e in events) == sorted(expected.items()), user
            items = patiently(lambda: self._undegraded("/v1/items", item_id=self.traffic.items))["items"]
            assert {item["item_id"] for item in items if not item["available"]} == self.ledger.hidden
            assert {i["item_id"]: i["fields"]["price"] for i in items if i["fields"]} == self.ledger.prices
        assert self.traffic.violations == [], self.traffic.violations

    def verify_files(self):
        """So are the log and a model built from it, and a tidy leaves no trace of the erased."""
        with self.traffic.paused():
            self.traffic.finish_the_visit()
            self.settle()
            self.run("tidy")
            assert self.ledger.erased_at
            traces = files_with(self.home.path, *self.ledger.erased_ids())
            assert traces == [], traces
            # A scheduled build may be under way.
            patiently(lambda: not [*self.home.builds.iterdir(), *self.home.log.glob("imports/**/.staging-*")])
            self.run("export", self.folder / "export.parquet")
            # An export also has the latest event of each session, where a later one has replaced it.
            rows = pq.read_table(self.folder / "export.parquet").sort_by("timestamp").to_pylist()
            latest = {(row["user_id"], row["item_id"]): row["rating"] for row in rows}
            expected = self.ledger.rows()
            assert sorted((*pair, rating) for pair, rating in latest.items()) == sorted(expected)
            self.run("build", "--force")
            assert self.events_in_live_model() == len(expected)
        self.verify()

    def events_in_live_model(self):
        manifest = self.versions.folder(self.versions.live().version) / "manifest.json"
        return json.loads(manifest.read_text())["events"]

    def _undegraded(self, route, **params):
        answer = self.up.http.get(route, params=params).json()
        return None if "degraded" in answer else answer
