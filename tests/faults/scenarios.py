"""The faults. Each does its harm under load, and leaves the recovery to Vicino."""

import os
import resource
import time
from contextlib import suppress

import psutil

from tests.faults.rig import patiently
from tests.support.processes import free_port

# How many file operations each command has, roughly, so that a death may fall on any.
_OPERATIONS = {"worker": 6, "import": 12, "build": 45, "tidy": 60}


def crash_once(rig, command):
    at = rig.random.randint(1, _OPERATIONS[command])
    if command == "import":
        path, events = rig.new_file()
        rig.crash("import", path, at=at)
        rig.run("import", path)
        rig.acknowledge(events)
    else:
        rig.crash(command, *["--force"] * (command == "build"), at=at)


def kills_just_after_an_acknowledgement(rig):
    for victims in (["redis"], ["worker"], ["redis", "worker", "serve"]):
        with rig.traffic.paused():
            rig.traffic.write()
            for name in victims:
                rig.kill(name)
        rig.let_writes_pass()


def kills_at_random(rig):
    for name in ("worker", "redis"):
        time.sleep(rig.random.random())
        rig.kill(name)


def deaths_between_file_operations(rig):
    rig.traffic.erase_someone()
    for command in ["worker", "import", "build", "tidy"] * 2:
        crash_once(rig, command)


def redis_frozen(rig):
    server = rig.process("redis")
    server.suspend()
    try:
        patiently(lambda: "degraded" in rig.up.http.get("/v1/recommendations?user_id=a").json())
        assert rig.up.http.get("/v1/events?user_id=a").json()["degraded"]
    finally:
        server.resume()


def redis_wiped(rig):
    # A wipe takes with it what the archiver has not had yet, so the writer waits for that.
    with rig.traffic.paused():
        rig.settle()
        rig.redis.flushall()
    rig.let_writes_pass()


def damaged_log_files(rig):
    with rig.traffic.paused():
        rig.settle()
        paths = list(rig.home.log.glob("**/*.parquet"))
        patiently(lambda: all(os.path.exists(f"{path}.spare") or not path.exists() for path in paths))
        with rig.home.lock("log"):
            for number, path in enumerate(filter(os.path.exists, paths)):
                os.truncate(path, path.stat().st_size // 2 if number % 2 else 0)
        # So that all of the log has to be read.
        rig.redis.flushall()


def damaged_live_model(rig):
    rig.run("build", "--force")
    with rig.traffic.paused():
        rig.settle()
    damaged = rig.versions.live().version
    for path in (rig.versions.folder(damaged) / "arrays").iterdir():
        os.truncate(path, 0)
    patiently(lambda: rig.versions.live().version != damaged)


def full_disk(rig):
    """No file can grow: first for the worker alone, so that a backlog forms, and then for everything."""
    supervisor = psutil.Process(rig.up.process.pid)

    def limit(processes, size):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.rlimit(resource.RLIMIT_CORE, (0, 0))
                process.rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    try:
        limit([rig.process("worker")], 0)
        rig.let_writes_pass()
        time.sleep(1.5)
        server = rig.process("redis")
        limit([supervisor, *rig.up.descendants()], 0)
        patiently(lambda: not server.is_running())
        time.sleep(1.5)
    finally:
        limit([supervisor], resource.RLIM_INFINITY)
        limit(rig.up.descendants(), resource.RLIM_INFINITY)
    rig.let_writes_pass()


def poison_entries(rig):
    with rig.traffic.paused():
        rig.settle()
    before = rig.redis.xlen(rig.keys.dead_letters)
    for stream in (rig.keys.events(0), rig.keys.catalogue):
        rig.redis.xadd(stream, {"v1": b"\xff{", "packed": "short"})
    patiently(lambda: rig.redis.xlen(rig.keys.dead_letters) == before + 2)


def builds_at_once_with_a_tidy(rig):
    """Only two versions are kept, so each build prunes what another may be reading."""
    before = rig.versions.live().version
    with rig.traffic.paused():
        rig.settle()
    for process in [rig.start("build", "--force"), rig.start("tidy"), rig.start("build", "--force")]:
        rig.finish(process)
    assert before < rig.versions.live().version == rig.versions.all()[-1]


def a_second_up(rig):
    rig.finish(rig.start("up", "--port", free_port()), 1)


def an_undo_during_a_rollback(rig):
    path, events = rig.new_file()
    rig.run("import", path)
    rig.acknowledge(events)
    rig.run("build", "--force")
    rig.run("rollback")
    rig.run("import", "--undo")
    with rig.traffic.paused():
        for event in events:
            rig.ledger.forget(event["user_id"])
    rig.verify()
    rig.run("rollback", "--release")
    assert not rig.versions.live().held


SCENARIOS = [
    kills_just_after_an_acknowledgement,
    kills_at_random,
    deaths_between_file_operations,
    redis_frozen,
    redis_wiped,
    damaged_log_files,
    damaged_live_model,
    full_disk,
    poison_entries,
    builds_at_once_with_a_tidy,
    a_second_up,
    an_undo_during_a_rollback,
]
