"""Runs the application on Granian."""

import socket
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from granian import Granian
from granian.constants import HTTPModes, Interfaces
from granian.http import HTTP1Settings
from granian.log import LogLevels

from vicino_core import limits
from vicino_core.errors import VicinoError
from vicino_core.garbage_collection import collect_seldom
from vicino_core.home import Home
from vicino_core.logging_setup import configure_logging
from vicino_core.redis_store.attachment import check_fitness
from vicino_core.redis_store.connection import UNREACHABLE
from vicino_core.settings import Settings
from vicino_serving.http.access import check_exposure
from vicino_serving.http.idle_connections import keep_room, raise_open_files_limit


def check_port_is_free(host: str, port: int, flag: str) -> None:
    """Refuse a port that is taken. Granian would share it with another Granian in silence."""
    try:
        socket.create_server((host, port), family=_family(host)).close()
    except OSError as error:
        raise VicinoError(
            f"Cannot listen on {host} port {port} ({error.strerror}). Try another {flag}."
        ) from None


def run_server(home: Home, settings: Settings) -> None:
    """Check the settings and Redis, and serve until a signal ends it."""
    check_exposure(settings)
    check_port_is_free(settings.host, settings.port, "--port")
    if settings.experiment:
        from vicino_ops.experiments.register import register_experiment

        register_experiment(home, settings)
    with suppress(*UNREACHABLE):
        check_fitness(home, settings)
    serve_app(partial(_load_app, home, settings), settings.host, settings.port, settings.workers)


def serve_app(load_app: Callable[[], Any], host: str, port: int, workers: int) -> None:
    """Run Granian, whose workers each call `load_app`."""
    raise_open_files_limit()
    Granian(
        "vicino",
        address=socket.gethostbyname(host) if host == "localhost" else host,
        port=port,
        interface=Interfaces.ASGI,
        http=HTTPModes.http1,
        # The wait for a request's headers begins when the last answer ends, so it bounds idleness too.
        http1_settings=HTTP1Settings(header_read_timeout=1_000 * limits.IDLE_SECONDS),
        websockets=False,
        workers=workers,
        respawn_failed_workers=True,
        respawn_interval=0.1,
        workers_kill_timeout=3,
        log_level=LogLevels.warning,
    ).serve(target_loader=load_app, wrap_loader=False)


def _load_app(home: Home, settings: Settings) -> Any:
    collect_seldom()
    # Imported in each worker, so that the supervising process stays small.
    from vicino_serving.app import create_app

    configure_logging()
    keep_room(_family(settings.host), settings.port)
    return create_app(home, settings)


def _family(host: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in host else socket.AF_INET
