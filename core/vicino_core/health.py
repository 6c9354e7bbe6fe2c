"""How an installation is doing: the facts behind `vicino status`, the metrics and the console."""

import shutil
import stat
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import redis

from vicino_core.errors import VicinoError
from vicino_core.history import is_ours
from vicino_core.home import Home
from vicino_core.log import Log
from vicino_core.model.damage import is_whole
from vicino_core.model.versions import Versions
from vicino_core.settings import SETTINGS_FILE, Settings
from vicino_core.store.claim import foreign_keys
from vicino_core.store.connection import REDIS_ERRORS, connect, each_server
from vicino_core.store.entries import id_parts
from vicino_core.store.keys import Keys
from vicino_core.store.merged import Merged
from vicino_core.store.retained import START

_REDIS_SECONDS = 2.0
_LONGEST_LAG_SECONDS = 30.0
_DEAD_LETTER_NEWS_SECONDS = 24 * 3600
_LEAST_FREE_BYTES = 256 * 2**20


@dataclass
class Health:
    """A fact is None where it cannot be known just now."""

    problems: list[str] = field(default_factory=list)  # in plain words; none when all is well
    notes: list[str] = field(default_factory=list)  # worth knowing, but no fault
    redis_up: bool = False
    worker_up: bool = False
    api_up: bool = False
    model: str | None = None
    model_age_seconds: float | None = None  # since its snapshot
    model_held: bool = False
    profiles_complete: bool | None = None  # whether Redis has all of the log
    nearline_lag_seconds: float | None = None  # the age of the oldest write that no profile has yet
    archive_lag_seconds: float | None = None  # the age of the oldest write that the log lacks
    backlog_entries: int | None = None  # in the event streams
    dead_letters: int | None = None
    redis_memory_bytes: int | None = None
    disk_free_bytes: int = 0


def check_health(home: Home, settings: Settings) -> Health:
    health = Health(worker_up=home.is_running("worker"), api_up=home.is_running("api"))
    try:
        with connect(home, settings, timeout=_REDIS_SECONDS) as client:
            _check_redis(health, client, home, settings)
    except REDIS_ERRORS as error:
        health.problems.append(f"Redis does not answer, so writes fail and lists are not personal: {error}")
    except VicinoError as error:
        health.problems.append(str(error))
    if not health.worker_up:
        health.problems.append("No worker is running, so new events reach neither profiles nor the log.")
    if not health.api_up:
        health.problems.append("No API server is running on this home.")
    try:
        _check_model(health, Versions(home))
    except VicinoError as error:
        health.problems.append(str(error))
    _check_files(health, home, settings)
    return health


def _check_redis(health: Health, client: redis.Redis, home: Home, settings: Settings) -> None:
    keys = Keys.of(home, settings)
    if not is_ours(client, home, settings):
        raise foreign_keys(keys)
    health.redis_up = True
    streams = {keys.events(partition): keys.state(partition) for partition in keys.partitions}
    lengths: Any = [client.xlen(stream) for stream in streams]
    health.backlog_entries = sum(lengths)
    if max(lengths) >= settings.max_backlog:
        health.problems.append("The backlog is full, so writes answer 503 until the worker catches up.")

    health.nearline_lag_seconds = _lag(client, streams, "applied")
    health.archive_lag_seconds = _lag(client, streams | {keys.catalogue: keys.meta}, "archived")
    for lag, place in (health.nearline_lag_seconds, "profiles"), (health.archive_lag_seconds, "log"):
        if lag > _LONGEST_LAG_SECONDS:
            health.problems.append(f"Writes have waited {duration(lag)} to reach the {place}.")

    merged = Merged.of(client.hget(keys.meta, "epoch"), client.hgetall(keys.merged))
    health.profiles_complete = merged.is_level_with(Log(home).import_ids())
    if not health.profiles_complete:
        health.problems.append(
            "Redis does not have all the profiles yet. The worker merges them from the log."
        )

    letters: Any = client.xlen(keys.dead_letters)
    newest: Any = client.xrevrange(keys.dead_letters, count=1)
    health.dead_letters = letters
    if newest:
        is_news = _age(newest[0][0]) < _DEAD_LETTER_NEWS_SECONDS
        (health.problems if is_news else health.notes).append(
            f"Unreadable stream entries are kept as dead letters in {keys.dead_letters}: {letters:,}."
        )
    servers: Any = [server.info("memory") for server in each_server(client)]
    health.redis_memory_bytes = sum(memory["used_memory"] for memory in servers)
    if any(0 < 0.9 * memory.get("maxmemory", 0) < memory["used_memory"] for memory in servers):
        health.problems.append("Redis is close to its maxmemory, at which writes answer 503.")


def _lag(client: redis.Redis, states: dict[str, str], cursor_name: str) -> float:
    ages = [0.0]
    for stream, state in states.items():
        cursor: Any = client.hget(state, cursor_name) or START
        waiting: Any = client.xrange(stream, b"(" + cursor, count=1)
        ages += [_age(entry[0]) for entry in waiting]
    return max(ages)


def _age(entry_id: bytes) -> float:
    return time.time() - id_parts(entry_id)[0] / 1_000


def _check_model(health: Health, versions: Versions) -> None:
    pointer = versions.live()
    health.model, health.model_held = pointer.version, pointer.held
    taken = datetime.strptime(pointer.version.partition("-")[0], "%Y%m%dT%H%M%S").replace(tzinfo=UTC)
    health.model_age_seconds = time.time() - taken.timestamp()
    if not is_whole(versions.folder(pointer.version)) and versions.live() == pointer:
        then = " and `vicino rollback --release`" if pointer.held else ""
        health.problems.append(f"The live model {pointer.version} is damaged. Run `vicino build`{then}.")
    if pointer.held:
        health.notes.append("A rollback holds, so no build goes live until `vicino rollback --release`.")
    if rejected := versions.last_rejected():
        health.problems.append(f"The newest build was rejected. {rejected['reason']}")


def _check_files(health: Health, home: Home, settings: Settings) -> None:
    health.disk_free_bytes = shutil.disk_usage(home.path).free
    if health.disk_free_bytes < _LEAST_FREE_BYTES:
        health.problems.append(f"The home's disk has only {health.disk_free_bytes // 2**20} MiB free.")
    for path in Log(home).damaged_files():
        health.problems.append(
            f"The log file {path} is damaged, and has no whole spare. Put it back from a backup."
        )
    path, has_secrets = home.path / SETTINGS_FILE, settings.read_keys or settings.write_keys
    if (has_secrets or "@" in (settings.redis_url or "")) and path.exists():
        others = stat.S_IRWXG | stat.S_IRWXO
        if path.stat().st_mode & others and home.path.stat().st_mode & others:
            health.notes.append(f"Other users can read {path}. If it holds keys, `chmod 600` it.")


def duration(seconds: float) -> str:
    for unit, size in ("days", 86_400), ("hours", 3_600), ("minutes", 60):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.1f} s"
