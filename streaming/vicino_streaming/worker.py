"""The worker process: an applier per partition, the archiver, and the catch-up with the log."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from vicino_core.home import Home
from vicino_core.log import Log
from vicino_core.settings import Settings
from vicino_core.store.claim import check_durability
from vicino_core.store.connection import REDIS_ERRORS, UNREACHABLE, connect
from vicino_core.store.keys import Keys
from vicino_streaming.applier import Applier
from vicino_streaming.archiver import Archiver
from vicino_streaming.epochs import prepare
from vicino_streaming.kafka import KafkaSource
from vicino_streaming.pacing import Pace
from vicino_streaming.restore import Restorer

_ARCHIVE_SECONDS = 1.0
_CATCH_UP_SECONDS = 0.25
_RETRY_SECONDS = 0.25
_SPARES_SECONDS = 2.0

logger = logging.getLogger("vicino.worker")


def run_worker(home: Home, settings: Settings, stop: threading.Event) -> None:
    """Run until `stop` is set. A task that fails is tried again, so Redis may come and go."""
    client, keys = connect(home, settings), Keys.of(home, settings)
    # Whatever answers at the address after an outage may be another home's Redis, or an unsafe one.
    is_fit = threading.Event()

    def keep_prepared() -> float:
        try:
            if not is_fit.is_set():
                check_durability(client, required=settings.durable_redis)
            prepare(client, home, keys)
        except Exception:
            is_fit.clear()
            raise
        is_fit.set()
        return _CATCH_UP_SECONDS

    def once_fit(task: Callable[[], float]) -> float:
        return task() if is_fit.wait(_RETRY_SECONDS) else 0

    def keep_spares() -> float:
        Log(home).pair_files()
        return _SPARES_SECONDS

    with suppress(*UNREACHABLE):
        keep_prepared()
    pace = Pace(client)
    archiver, restorer = Archiver(client, home, keys, pace), Restorer(client, home, keys, pace=pace)

    def apply(applier: Applier) -> float:
        applier.step()
        return 0

    def catch_up() -> float:
        restorer.catch_up()
        return _CATCH_UP_SECONDS

    tasks: dict[str, Callable[[], float]] = {
        "Merging the log": catch_up,
        "Archiving": lambda: 0 if archiver.step() else _ARCHIVE_SECONDS,
        **{
            f"Applying partition {p}": partial(apply, Applier(client, keys, p, pace)) for p in keys.partitions
        },
    }
    if settings.kafka:
        tasks["Reading from Kafka"] = KafkaSource(client, keys, settings).step
    tasks = {name: partial(once_fit, task) for name, task in tasks.items()}
    tasks |= {"Preparing Redis": keep_prepared, "Copying the log's files": keep_spares}
    for name, task in tasks.items():
        # Any task may be cut off at any point, so none is waited for.
        threading.Thread(target=_repeat, args=(name, task, stop), name=name, daemon=True).start()
    with home.running("worker"):
        stop.wait()
    with suppress(*REDIS_ERRORS):
        while is_fit.is_set() and archiver.step():
            pass


def _repeat(name: str, task: Callable[[], float], stop: threading.Event) -> None:
    """A task returns the seconds to wait before its next turn. A fault is logged once, not at every try."""
    fault, pause = "", 0.0
    while not stop.wait(pause):
        try:
            pause = task()
        except Exception as error:
            if str(error) != fault and not stop.is_set():
                expected = isinstance(error, (*REDIS_ERRORS, OSError, ValueError))
                logger.error("%s failed, and will be tried again: %s", name, error, exc_info=not expected)
            fault, pause = str(error), _RETRY_SECONDS
        else:
            if fault:
                logger.info("%s works again.", name)
            fault = ""
