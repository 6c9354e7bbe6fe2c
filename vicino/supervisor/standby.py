"""Stands in for what a command needs and does not find running: a home's private Redis, and a worker."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

from vicino.supervisor.children import Supervisor
from vicino.supervisor.redis_server import start_private_redis
from vicino_core.home import Home
from vicino_core.home.heartbeat import is_working
from vicino_core.home.locks import InUse
from vicino_core.redis_store.attachment import Attachment
from vicino_core.redis_store.connection import UNREACHABLE, connect
from vicino_core.redis_store.keys import Keys
from vicino_core.redis_store.link import PRIVATE, has_private_data, is_private, read_link, unarchived_flag
from vicino_core.settings import Settings


def open_complete_home(path: str | os.PathLike[str], settings: Settings) -> Home:
    """A home to read events from."""
    complete_log(home := Home.open(path), settings)
    return home


def complete_log(home: Home, settings: Settings) -> None:
    """After a crash, have the home's private Redis hand its last writes to the log."""
    if _has_unarchived_private_writes(home):
        # If `vicino up` has the lock, it looks after Redis.
        with suppress(BlockingIOError), home.lock(InUse.UP, wait=False):
            archive_private_redis(home, settings)


def archive_private_redis(home: Home, settings: Settings) -> None:
    """Run a stopped private Redis until the log has all its writes. The caller holds the `up` lock."""
    if not _has_unarchived_private_writes(home):
        return
    from vicino_streaming.archiver import Archiver

    link = read_link(home)
    settings = Settings(redis_url=PRIVATE, redis_prefix=link.prefix if link else settings.redis_prefix)
    with closing(Supervisor()) as supervisor:
        start_private_redis(supervisor, home)
        with connect(home, settings) as client, Attachment(client, home, settings) as attachment:
            attachment.renew()
            archiver = Archiver(client, home, Keys.of(home, settings))
            while archiver.step():
                pass


def _has_unarchived_private_writes(home: Home) -> bool:
    link = read_link(home)
    is_linked = link is None or link.address == PRIVATE
    return is_linked and unarchived_flag(home).exists() and has_private_data(home)


@contextmanager
def standing_in(home: Home, settings: Settings) -> Iterator[None]:
    """Run the private Redis and drain the streams for the length of a tidy, if nothing else does."""
    has_private_redis = is_private(settings) and has_private_data(home)
    with ExitStack() as stack:
        if has_private_redis:
            with suppress(BlockingIOError):
                stack.enter_context(home.lock(InUse.UP, wait=False))
                start_private_redis(stack.enter_context(Supervisor()), home)
        if (has_private_redis or not is_private(settings)) and not is_working(home, "worker"):
            from vicino_streaming.worker import working

            with suppress(*UNREACHABLE):
                stack.enter_context(working(home, settings, threading.Event(), streams_only=True))
        yield
