"""The worker process: an applier per partition, the archiver, and the catch-up with the log."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import redis

from vicino_core.eventlog.log import Log
from vicino_core.home import Home
from vicino_core.home.heartbeat import BEAT_SECONDS, Heartbeat
from vicino_core.redis_store.attachment import Attachment
from vicino_core.redis_store.connection import REDIS_ERRORS, UNREACHABLE, connect, reconnect_if_demoted
from vicino_core.redis_store.keys import Keys
from vicino_core.settings import Settings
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
_CLOSING_SECONDS = 5.0

# One turn of work. It returns the seconds to wait before the next.
Turn = Callable[[], float]

logger = logging.getLogger("vicino.worker")


def run_worker(home: Home, settings: Settings, stop: threading.Event) -> None:
    """Run until `stop` is set."""
    with working(home, settings, stop):
        stop.wait()


@contextmanager
def working(
    home: Home, settings: Settings, stop: threading.Event, *, streams_only: bool = False
) -> Iterator[None]:
    """Run the worker's threads beside a block. A task that fails is tried again, so Redis may come and go.

    With `streams_only`, it drains the streams, and neither merges the log nor reads from Kafka.
    """
    client, keys = connect(home, settings), Keys.of(home, settings)
    with (
        Heartbeat(home, "worker") as heartbeat,
        Attachment(client, home, settings, heartbeat.name) as attached,
    ):
        is_attached = threading.Event()

        def stay_attached() -> float:
            try:
                attached.renew()
            except Exception:
                is_attached.clear()
                raise
            is_attached.set()
            return _CATCH_UP_SECONDS

        def once_attached(task: Turn) -> Turn:
            return lambda: task() if is_attached.wait(_RETRY_SECONDS) else 0

        with suppress(*UNREACHABLE):
            stay_attached()
        threads, pace = _Threads(client, stop), Pace(client)
        archiver, restorer = Archiver(client, home, keys, pace), Restorer(client, home, keys, pace=pace)
        kafka = KafkaSource(client, home, keys, settings) if settings.kafka and not streams_only else None
        tasks: dict[str, Turn] = {"Archiving": lambda: 0 if archiver.step() else _ARCHIVE_SECONDS}
        for partition in keys.partitions:
            step = Applier(client, keys, partition, pace).step
            tasks[f"Applying partition {partition}"] = partial(_then, 0, step)
        if streams_only:
            prepare(client, home, keys)
        else:
            threads.start(
                "Preparing Redis",
                once_attached(partial(_then, _CATCH_UP_SECONDS, prepare, client, home, keys)),
            )
            threads.start(
                "Merging the log", once_attached(partial(_then, _CATCH_UP_SECONDS, restorer.catch_up))
            )
            threads.start("Copying the log's files", partial(_keep_spares, Log(home), set()))
        for name, task in tasks.items():
            threads.start(name, once_attached(task))
        # The others may be cut off at any point, so only these are waited for.
        awaited = [
            threads.start("Using Redis", stay_attached),
            threads.start(
                "The heartbeat", partial(_then, BEAT_SECONDS, lambda: heartbeat.beat(threads.problems()))
            ),
        ]
        if kafka:
            awaited.append(threads.start("Reading from Kafka", once_attached(kafka.step), kafka.close))
        try:
            yield
        finally:
            stop.set()
            for thread in awaited:
                thread.join(_CLOSING_SECONDS)
        # Whoever only drains has waited for that, and must not wait for a lock that a hung worker holds.
        with suppress(*REDIS_ERRORS):
            while not streams_only and is_attached.is_set() and archiver.step():
                pass


def _then(pause: float, work: Callable[..., object], *arguments: object) -> float:
    work(*arguments)
    return pause


def _keep_spares(log: Log, paired: set[Path]) -> float:
    """Give the log's files their spares. An import never gains files, so each is looked at once."""
    folders = {*log.folders()} - paired
    log.pair_files(folders)
    paired |= folders - {log.live_folder}
    return _SPARES_SECONDS


class _Threads:
    """Repeats each task in a thread of its own, and knows which of them are failing."""

    def __init__(self, client: redis.Redis, stop: threading.Event) -> None:
        self._client, self._stop = client, stop
        self._faults: dict[str, Exception] = {}

    def start(self, name: str, task: Turn, close: Callable[[], None] | None = None) -> threading.Thread:
        thread = threading.Thread(target=self._repeat, args=(name, task, close), name=name, daemon=True)
        thread.start()
        return thread

    def problems(self) -> list[str]:
        """The failing tasks, in words.

        A Redis that is away is left out, as a health check sees that for itself.
        """
        faults = self._faults.copy().items()
        return [f"{name} fails: {error}" for name, error in faults if not isinstance(error, UNREACHABLE)]

    def _repeat(self, name: str, task: Turn, close: Callable[[], None] | None) -> None:
        """Run a task until the stop. A fault is logged once, not at every try."""
        pause = 0.0
        while not self._stop.wait(pause):
            try:
                pause = task()
            except Exception as error:
                if str(error) != str(self._faults.get(name)) and not self._stop.is_set():
                    expected = isinstance(error, (*REDIS_ERRORS, OSError, ValueError))
                    logger.error("%s failed, and will be tried again: %s", name, error, exc_info=not expected)
                self._faults[name], pause = error.with_traceback(None), _RETRY_SECONDS
                reconnect_if_demoted(self._client, error)
            else:
                if self._faults.pop(name, None):
                    logger.info("%s works again.", name)
        if close:
            close()
