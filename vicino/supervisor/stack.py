"""The three tiers on one machine."""

import http.client
import json
import shlex
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from urllib.parse import urlencode

from vicino.supervisor.children import Child, Supervisor
from vicino.supervisor.redis_server import start_private_redis
from vicino.supervisor.scheduler import Scheduler
from vicino.supervisor.standby import archive_private_redis
from vicino.supervisor.watchdog import Watchdog
from vicino.terminal import say
from vicino_core.errors import VicinoError
from vicino_core.home import Home
from vicino_core.home.heartbeat import BEAT_SECONDS
from vicino_core.home.locks import InUse
from vicino_core.models.loading import read_ids
from vicino_core.models.versions import Versions
from vicino_core.redis_store.attachment import check_fitness
from vicino_core.redis_store.connection import REDIS_ERRORS
from vicino_core.redis_store.link import check_is_named, is_private
from vicino_core.settings import Settings
from vicino_serving.http.access import check_exposure
from vicino_serving.server import check_port_is_free


def run_stack(
    home: Home, settings: Settings, load: Callable[[], None], build: Callable[[], None], airflow: bool
) -> None:
    """`load` the user's files, `build` if needed, and run everything until Ctrl-C."""
    with ExitStack() as stack:
        try:
            stack.enter_context(home.lock(InUse.UP, wait=False))
        except BlockingIOError:
            raise VicinoError(f"Vicino is already running on {home.path}.") from None
        check_exposure(settings)
        check_port_is_free(settings.host, settings.port, "--port")
        if airflow:
            from vicino.supervisor.airflow import check_airflow

            check_airflow(settings)
        stack.enter_context(suppress(KeyboardInterrupt))
        supervisor = stack.enter_context(Supervisor())

        _start_redis(supervisor, home, settings)
        load()
        supervisor.start(_tier("The worker", "worker", home))
        supervisor.start(_tier("The API", "serve", home))
        build()
        scheduler = stack.enter_context(closing(Scheduler(supervisor, home, settings)))
        supervisor.every(BEAT_SECONDS, scheduler.take_turn)
        supervisor.every(BEAT_SECONDS, Watchdog(supervisor, home).check)
        if settings.upkeep and not airflow:
            scheduler.take_charge()
        supervisor.wait_until(lambda: _is_ready(home, settings))
        _greet(home, settings)
        if airflow:
            from vicino.supervisor.airflow import start_airflow

            if not start_airflow(supervisor, home, settings) and settings.upkeep:
                scheduler.take_charge()
        supervisor.wait_until(lambda: False, patient=True)


def _start_redis(supervisor: Supervisor, home: Home, settings: Settings) -> None:
    check_is_named(home, settings)
    if is_private(settings):
        start_private_redis(supervisor, home)
    else:
        archive_private_redis(home, settings)
    try:
        check_fitness(home, settings)
    except REDIS_ERRORS as error:
        raise VicinoError(f"Redis cannot be used: {error}") from None


def _tier(name: str, command: str, home: Home) -> Child:
    # -P keeps the working folder off the import path.
    return Child(name, [sys.executable, "-P", "-m", "vicino", command, "--home", home.path])


def _local_host(settings: Settings) -> str:
    return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)


def _is_ready(home: Home, settings: Settings) -> bool:
    """Whether the API serves the live version.

    It starts before the build, so it may still have the one before.
    """
    served, live = _served_version(settings), Versions(home).live()
    return served is not None and (served == live.version or live.held)


def _served_version(settings: Settings) -> str | None:
    """The version that the API serves, or None until it is ready."""
    try:
        with closing(
            http.client.HTTPConnection(_local_host(settings), settings.port, timeout=1)
        ) as connection:
            connection.request("GET", "/readyz")
            return json.load(connection.getresponse()).get("model") or None
    except OSError, ValueError, http.client.HTTPException:
        return None


def _greet(home: Home, settings: Settings) -> None:
    host, versions = _local_host(settings), Versions(home)
    address = f"http://{f'[{host}]' if ':' in host else host}:{settings.port}"
    user_ids = read_ids(versions.folder(versions.live().version), "users")[:1].to_pylist() or ["ada"]
    request = f"{address}/v1/recommendations?{urlencode({'user_id': user_ids[0]})}"
    key = " -H 'Authorization: Bearer YOUR_KEY'" if settings.has_keys else ""
    print(f"Vicino is ready at {address} (API reference: {address}/docs). Try:", flush=True)
    print(f"  curl{key} {shlex.quote(request)}", flush=True)
    say("Ctrl-C stops everything.")
