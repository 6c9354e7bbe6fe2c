"""The health check: processes, the model and the home's files here, and the rest beside this file."""

import shutil
import stat
import time
from contextlib import suppress

from vicino_core.errors import VicinoError
from vicino_core.eventlog.log import Log
from vicino_core.home import Home
from vicino_core.home.heartbeat import Role, processes
from vicino_core.home.layout import SETTINGS_FILE
from vicino_core.home.sortable_names import time_of
from vicino_core.models.loading import is_whole
from vicino_core.models.versions import Versions, newest_manifest
from vicino_core.redis_store.connection import REDIS_ERRORS, UNREACHABLE, connect
from vicino_core.settings import Settings
from vicino_ops.health.facts import Health, duration
from vicino_ops.health.redis_checks import check_redis
from vicino_ops.health.upkeep_checks import check_erasures, check_sources, check_staleness
from vicino_ops.strays import describe_strays

_REDIS_SECONDS = 2.0
_LEAST_FREE_BYTES = 256 * 2**20
_ROLES: dict[Role, str] = {
    "worker": "The worker",
    "api": "The API server",
    "scheduler": "The scheduler of `vicino up`",
    "airflow": "The supervisor of Airflow",
}


def check_health(home: Home, settings: Settings) -> Health:
    """Look at Redis, the processes, the model and the files, and name what is wrong."""
    health = Health()
    try:
        with connect(home, settings, timeout=_REDIS_SECONDS) as client:
            check_redis(health, client, home, settings)
    except UNREACHABLE as error:
        health.problems.append(f"Redis does not answer, so writes fail and lists are not personal: {error}")
    except REDIS_ERRORS as error:
        health.problems.append(f"Redis refuses a command that Vicino needs: {error}")
    except VicinoError as error:
        health.problems.append(str(error))
    _check_processes(health, home)
    try:
        _check_model(health, home, settings)
    except VicinoError as error:
        health.problems.append(str(error))
    check_erasures(health, home)
    check_sources(health, home, settings)
    _check_files(health, home, settings)
    health.problems = list(dict.fromkeys(health.problems))
    return health


def _check_processes(health: Health, home: Home) -> None:
    found = {role: processes(home, role) for role in _ROLES}
    health.worker_up, health.api_up = (any(not p.is_hung for p in found[r]) for r in ("worker", "api"))
    if not found["worker"]:
        health.problems.append("No worker is running, so new events reach neither profiles nor the log.")
    if not found["api"]:
        health.problems.append("No API server is running on this home.")
    for role, name in _ROLES.items():
        for process in found[role]:
            health.problems += process.problems
            if process.is_hung:
                health.problems.append(
                    f"{name} hangs: process {process.pid} on {process.host} has had no heartbeat for "
                    f"{duration(time.time() - process.beat_at)}."
                )


def _check_model(health: Health, home: Home, settings: Settings) -> None:
    versions, log = Versions(home), Log(home)
    pointer = versions.live()
    health.model, health.model_held = pointer.version, pointer.held
    health.model_age_seconds = time.time() - time_of(pointer.version)
    if not is_whole(versions.folder(pointer.version)) and versions.live() == pointer:
        then = " and `vicino rollback --release`" if pointer.held else ""
        health.problems.append(f"The live model {pointer.version} is damaged. Run `vicino build`{then}.")
    if pointer.held:
        health.notes.append("A rollback holds, so no build goes live until `vicino rollback --release`.")
    if rejected := versions.last_rejected():
        health.problems.append(f"The newest build was rejected. {rejected['reason']}")
    # Damage is named above, and a build may remove a version meanwhile.
    with suppress(OSError, ValueError, IndexError):
        newest = newest_manifest(versions)
        if lost := set(newest.imports).difference(log.import_ids(), log.undone_ids()):
            health.problems.append(
                f"The import {min(lost)} is missing from {log.imports_folder}. Put it back from a backup."
            )
        health.notes += filter(None, [describe_strays(newest, log)])
        check_staleness(health, home, newest, settings.schedule)


def _check_files(health: Health, home: Home, settings: Settings) -> None:
    health.disk_free_bytes = shutil.disk_usage(home.path).free
    if health.disk_free_bytes < _LEAST_FREE_BYTES:
        health.problems.append(f"The home's disk has only {health.disk_free_bytes // 2**20} MiB free.")
    for path in Log(home).damaged_files():
        health.problems.append(
            f"The log file {path} is damaged, and has no whole spare. Put it back from a backup."
        )
    path, has_secrets = (
        home.path / SETTINGS_FILE,
        settings.has_keys or any(source.url for source in settings.sources),
    )
    if (has_secrets or "@" in (settings.redis_url or "")) and path.exists():
        others = stat.S_IRWXG | stat.S_IRWXO
        if path.stat().st_mode & others and home.path.stat().st_mode & others:
            health.notes.append(f"Other users can read {path}. If it holds keys, `chmod 600` it.")
