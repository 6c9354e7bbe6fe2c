"""`vicino serve` and `vicino worker`: one tier alone."""

import signal
import threading

from vicino.flags import DEFAULT_HOME, HomeOption, with_settings
from vicino_core.home import Home
from vicino_core.logs import configure_logging
from vicino_core.settings import Settings


@with_settings("host", "port", "workers")
def serve(settings: Settings, home_path: HomeOption = DEFAULT_HOME) -> None:
    """It needs a running Redis: set VICINO_REDIS_URL."""
    from vicino_serving.server import run_server

    configure_logging()
    run_server(Home.create(home_path), settings)


@with_settings("kafka", "kafka_topic")
def worker(settings: Settings, home_path: HomeOption = DEFAULT_HOME) -> None:
    """It needs a running Redis: set VICINO_REDIS_URL."""
    from vicino_streaming.worker import run_worker

    configure_logging()
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    run_worker(Home.create(home_path), settings, stop)
