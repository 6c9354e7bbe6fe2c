"""Runs what a tidy needs and does not find running: a home's private Redis, and a worker."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from vicino.running.redis_server import redis_child
from vicino.running.supervisor import Supervisor
from vicino_core.home import Home
from vicino_core.settings import Settings
from vicino_core.store.claim import check_fitness
from vicino_core.store.connection import UNREACHABLE, answers, connect
from vicino_core.store.keys import Keys
from vicino_streaming.applier import Applier
from vicino_streaming.archiver import Archiver

_PAUSE_SECONDS = 0.1


@contextmanager
def standing_in(home: Home, settings: Settings) -> Iterator[None]:
    has_private_redis = settings.redis_url is None and (home.path / "redis").exists()
    with ExitStack() as stack:
        if has_private_redis:
            # If `vicino up` has the lock, it looks after Redis.
            with suppress(BlockingIOError):
                stack.enter_context(home.lock("up", wait=False))
                supervisor = stack.enter_context(Supervisor())
                supervisor.start(redis_child(home))
                with connect(home, settings) as client:
                    supervisor.wait_until(lambda: answers(client))
        if (has_private_redis or settings.redis_url) and not home.is_running("worker"):
            with suppress(*UNREACHABLE):
                check_fitness(home, settings)
                stack.enter_context(_draining(home, settings))
        yield


@contextmanager
def _draining(home: Home, settings: Settings) -> Iterator[None]:
    """Only the streams are seen to. A whole worker would also restore, and read from Kafka."""
    stop, keys = threading.Event(), Keys.of(home, settings)

    def drain() -> None:
        with connect(home, settings) as client:
            appliers = [Applier(client, keys, partition) for partition in keys.partitions]
            archiver = Archiver(client, home, keys)
            while not stop.is_set():
                with suppress(*UNREACHABLE):
                    if sum(applier.step(block_ms=None) for applier in appliers) or archiver.step():
                        continue
                stop.wait(_PAUSE_SECONDS)

    thread = threading.Thread(target=drain, daemon=True)
    thread.start()
    try:
        with home.running("worker"):
            yield
    finally:
        stop.set()
        thread.join()
