"""A process's right to store a home's writes in a Redis."""

import logging
import time
from contextlib import ExitStack, suppress
from typing import Self

import redis

from vicino_core.errors import VicinoError
from vicino_core.home import Home
from vicino_core.home.atomic import remove_folder, write_flag
from vicino_core.home.heartbeat import BEAT_SECONDS
from vicino_core.home.locks import InUse, Lock
from vicino_core.redis_store.claim import claim, is_ours
from vicino_core.redis_store.connection import REDIS_ERRORS, connect, reconnect_if_demoted
from vicino_core.redis_store.copies import CopyWatch
from vicino_core.redis_store.cursors import is_all_archived
from vicino_core.redis_store.fitness import check_servers
from vicino_core.redis_store.keys import Keys
from vicino_core.redis_store.link import (
    PRIVATE,
    RedisLink,
    address_of,
    has_private_data,
    private_data,
    read_link,
    unarchived_flag,
    write_link,
)
from vicino_core.settings import Settings

logger = logging.getLogger("vicino.redis")


class Attachment:
    """Checks that a process may store the home's writes in this Redis, for as long as it does.

    Call `renew` before the first write, and then a few times a second. `name` is the heartbeat's.
    """

    def __init__(self, client: redis.Redis, home: Home, settings: Settings, name: str | None = None) -> None:
        self._client, self._home, self._settings, self._name = client, home, settings, name
        self._keys, self._address = Keys.of(home, settings), address_of(settings)
        # A copy of a home has a private Redis of its own.
        self._copies = (
            None if self._address == PRIVATE else CopyWatch(client, home, self._keys, self._address)
        )
        self._instance: str | None = None
        self._lock, self._beat_at, self._doubts = ExitStack(), 0.0, list[str]()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Detach. The last process to leave notes whether the log has everything."""
        was_attached = self._instance is not None
        self._detach()
        with suppress(*REDIS_ERRORS, OSError):
            if was_attached and self._copies and self._name:
                self._copies.leave(self._name)
            with self._home.lock(InUse.ATTACHED, wait=False):
                if was_attached and is_all_archived(self._client, self._keys):
                    unarchived_flag(self._home).unlink(missing_ok=True)

    def renew(self, *, anew: bool = False) -> None:
        """Raise unless this Redis is fit, is this home's, and is used by no copy of the home.

        Whatever answers at the address after an outage may be another server, so all is then checked `anew`.
        """
        try:
            if (
                anew
                or self._instance is None
                or claim(self._client, self._home, self._keys) != self._instance
            ):
                self._attach()
            if self._copies and time.monotonic() > self._beat_at + BEAT_SECONDS:
                self._copies.beat(self._name)
                self._beat_at = time.monotonic()
        except Exception as error:
            self._detach()
            reconnect_if_demoted(self._client, error)
            raise

    def _detach(self) -> None:
        self._instance = None
        self._lock.close()

    def _attach(self) -> None:
        home, doubts = self._home, check_servers(self._client, durable=self._settings.durable_redis)
        for doubt in doubts if self._name and doubts != self._doubts else ():
            logger.warning(doubt)
        self._doubts = doubts
        # Before the claim, which may migrate the keys under the original's feet.
        if self._copies and is_ours(self._client, home, self._keys):
            self._copies.check()
        link = RedisLink(self._address, self._keys.prefix, claim(self._client, home, self._keys))
        with home.lock(Lock.LINK):
            before = read_link(home)
            if before and not before.is_same_redis(link):
                self._detach()
                self._leave(before)
            if before != link:
                write_link(home, link)
            if self._instance is None:
                self._lock.enter_context(home.lock(InUse.ATTACHED, shared=True))
                write_flag(unarchived_flag(home))
        self._instance = link.instance

    def _leave(self, before: RedisLink) -> None:
        home = self._home
        try:
            with home.lock(InUse.ATTACHED, wait=False):
                pass
        except BlockingIOError:
            raise VicinoError(
                f"This home is running on {before}, but redis_url or redis_prefix names another. "
                "To change, stop all of its processes first."
            ) from None
        is_complete = not unarchived_flag(home).exists()
        if before.address == PRIVATE != self._address and has_private_data(home):
            if not is_complete:
                raise VicinoError(f"This home has writes in {before} alone. `vicino up` moves them along.")
            # No tidy would reach these files again, so they would keep erased users.
            remove_folder(private_data(home))
        elif not is_complete:
            logger.warning(
                "This home leaves %s without a clean stop. If that still has the last writes, they reach "
                "the log when the home next runs on it.",
                before,
            )


def check_fitness(home: Home, settings: Settings) -> None:
    """Refuse now, and in one place, a Redis that the worker and the API would each refuse."""
    with connect(home, settings, timeout=5) as client, Attachment(client, home, settings) as attachment:
        attachment.renew()
