"""`vicino serve`, `worker` and `airflow`: one tier alone."""

import signal
import threading
from pathlib import Path
from typing import Annotated

import typer

from vicino.cli.flags import DEFAULT_HOME, HomeOption, with_settings
from vicino_core.home import Home
from vicino_core.logging_setup import configure_logging
from vicino_core.redis_store.link import is_private
from vicino_core.settings import Settings


@with_settings("host", "port", "workers")
def serve(settings: Settings, home_path: HomeOption = DEFAULT_HOME) -> None:
    """It needs a running Redis: set VICINO_REDIS_URL."""
    from vicino_serving.server import run_server

    configure_logging()
    run_server(_home(home_path, settings), settings)


@with_settings("kafka", "kafka_topic")
def worker(settings: Settings, home_path: HomeOption = DEFAULT_HOME) -> None:
    """It needs a running Redis: set VICINO_REDIS_URL."""
    from vicino_streaming.worker import run_worker

    configure_logging()
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    run_worker(_home(home_path, settings), settings, stop)


@with_settings("airflow_port", "schedule")
def airflow(
    settings: Settings,
    all_interfaces: Annotated[
        bool, typer.Option("--all-interfaces", help="Listen beyond loopback, as a container must.")
    ] = False,
    home_path: HomeOption = DEFAULT_HOME,
) -> None:
    """The same one that `up --airflow` runs."""
    from vicino.supervisor.airflow import run_airflow

    run_airflow(Home.create(home_path), settings, "0.0.0.0" if all_interfaces else "127.0.0.1")


def _home(path: Path, settings: Settings) -> Home:
    """The home, made if need be.

    One that changes to the user's Redis takes along what its private one still has.
    """
    from vicino.supervisor.standby import complete_log

    home = Home.create(path)
    if not is_private(settings):
        complete_log(home, settings)
    return home
