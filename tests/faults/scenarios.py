"""The faults. Each does its harm under load, and leaves the recovery to Vicino."""

import os
import resource
import shutil
import time
from contextlib import suppress

import psutil

from tests.faults.rig import patiently
from tests.support.manual import back_up
from tests.support.processes import free_port, is_running
from vicino_core.eventlog.log import Log
from vicino_core.home.locks import Lock

# How many file operations each command has, roughly, so that a death may fall on any.
_OPERATIONS = {"worker": 12, "import": 16, "build": 70, "tidy": 80}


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
        rig.redis("FLUSHALL")
    rig.let_writes_pass()


def damaged_log_files(rig):
    with rig.traffic.paused():
        rig.settle()
        paths = list(rig.home.log.glob("**/*.parquet"))
        patiently(lambda: all(os.path.exists(f"{path}.spare") or not path.exists() for path in paths))
        with rig.home.lock(Lock.LOG):
            for number, path in enumerate(filter(os.path.exists, paths)):
                os.truncate(path, path.stat().st_size // 2 if number % 2 else 0)
        # So that all of the log has to be read.
        rig.redis("FLUSHALL")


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
    before = rig.redis("XLEN", rig.keys.dead_letters)
    for stream in (rig.keys.events(0), rig.keys.catalogue):
        rig.redis("XADD", stream, "*", "v1", b"\xff{", "packed", "short")
    patiently(lambda: rig.redis("XLEN", rig.keys.dead_letters) == before + 2)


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
    rig.run("import", "--undo", Log(rig.home).import_ids()[-1])
    with rig.traffic.paused():
        for event in events:
            rig.ledger.forget(event["user_id"])
    rig.verify()
    rig.run("rollback", "--release")
    assert not rig.versions.live().held


def a_build_in_parts_beside_a_tidy(rig):
    rig.traffic.erase_someone()
    with rig.traffic.paused():
        rig.traffic.finish_the_visit()
        rig.settle()
        # About a third of the events fit.
        budget = len(rig.ledger.rows()) * 1e-7
        for process in [rig.start("tidy"), rig.start("build", "--force", "--memory-gb", budget)]:
            rig.finish(process)
        assert rig.events_in_live_model() == len(rig.ledger.rows())


def redis_at_maxmemory(rig):
    """It fills up while a backlog waits, and then the worker and the API have to start."""
    rig.process("worker").suspend()
    rig.let_writes_pass()
    rig.redis("CONFIG SET", "maxmemory", 1)
    try:
        for name in ("worker", "serve"):
            rig.kill(name)
        patiently(lambda: not any(rig.redis("XLEN", rig.keys.events(p)) for p in rig.keys.partitions))
        patiently(lambda: "degraded" not in rig.up.http.get("/v1/recommendations?user_id=a").json())
        assert "maxmemory" in rig.problems()
        rig.run("tidy")
    finally:
        rig.redis("CONFIG SET", "maxmemory", 0)
    rig.let_writes_pass()


def _hang(rig):
    patiently(lambda: not any(words in rig.problems() for words in ("No worker", "No API")))
    hung = [process for top in map(rig.process, ("worker", "serve")) for process in (top, *top.children())]
    for process in hung:
        process.suspend()
    patiently(lambda: time.sleep(0.5) or rig.problems().count(" hangs: ") == 2)
    return hung


def hung_processes_that_go_on(rig):
    for process in _hang(rig):
        process.resume()
    rig.let_writes_pass()


def hung_processes_that_never_go_on(rig):
    hung = _hang(rig)
    patiently(lambda: not any(map(is_running, hung)))
    rig.kills["a hung process"] += 2
    rig.let_writes_pass()


def a_restored_backup(rig):
    """The machine dies with its disk. A backup has only what the log had, so the writer waits for that."""
    with rig.traffic.paused():
        rig.settle()
        backup = back_up(rig.home.path)
        rig.up.kill_everything()
        rig.up.stop()
        shutil.rmtree(rig.home.path)
        backup.rename(rig.home.path)
        rig.start_up()
    rig.let_writes_pass()


def a_copied_home(rig):
    copy = back_up(rig.home.path)
    for command in (["up", "--port", free_port()], ["worker"], ["tidy"]):
        rig.finish(rig.start(*command, home=copy), 1)
    shutil.rmtree(copy)


def a_failover_to_a_replica_that_is_behind(rig):
    rig.servers.let_the_replica_fall_behind()
    rig.traffic.erase_someone()
    rig.let_writes_pass()
    # What neither the replica nor the log has is lost, so the writer waits for the log.
    with rig.traffic.paused():
        rig.settle()
        rig.servers.lose_the_primary()
    rig.kills["a primary"] += 1
    rig.let_writes_pass()


def a_planned_failover(rig):
    rig.servers.switch_over()
    rig.let_writes_pass()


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
    a_build_in_parts_beside_a_tidy,
    redis_at_maxmemory,
    hung_processes_that_go_on,
    a_restored_backup,
]
HOSTED_SCENARIOS = [
    a_copied_home,
    a_failover_to_a_replica_that_is_behind,
    a_planned_failover,
    a_restored_backup,
]
# It takes over a minute, so only the long run has it.
SLOW_SCENARIOS = [hung_processes_that_never_go_on]
