"""All that has been acknowledged: the log, and what the streams have yet to hand to it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import redis

from vicino_core.arrow_rows import rows_in, table_of
from vicino_core.catalogue.changes import ITEM_SCHEMA
from vicino_core.catalogue.items import Catalogue
from vicino_core.catalogue.placements import PlacementChange, Placements
from vicino_core.errors import VicinoError
from vicino_core.eventlog.log import Log
from vicino_core.eventlog.schemas import join_tables
from vicino_core.events.columns import EVENT_SCHEMA
from vicino_core.events.erasures import Erasures
from vicino_core.events.links import Links
from vicino_core.home import Home
from vicino_core.redis_store.claim import foreign_keys, is_ours
from vicino_core.redis_store.connection import UNREACHABLE, connect
from vicino_core.redis_store.cursors import START
from vicino_core.redis_store.keys import Keys
from vicino_core.redis_store.link import RedisLink, address_of, has_redis, read_link, unarchived_flag
from vicino_core.redis_store.migrations import stored_format
from vicino_core.redis_store.retained import retained_events, retained_updates
from vicino_core.redis_store.stream_entries import CatalogueUpdate
from vicino_core.settings import Settings

# The streams are read before the log, so an entry that moves between the two is not missed.


class IncompleteLogError(VicinoError):
    """The home's Redis cannot be read, and may hold acknowledged writes that the log lacks."""


def read_streams[T](home: Home, settings: Settings, read: Callable[[redis.Redis, Keys], T]) -> T | None:
    """What `read` finds in the home's Redis. None if that is away, and the log is known to be complete."""
    if not has_redis(home, settings):
        return None
    try:
        with connect(home, settings) as client:
            keys = Keys.of(home, settings)
            _check_is_linked(client, home, keys, address_of(settings))
            return read(client, keys)
    except (*UNREACHABLE, VicinoError) as error:
        if not unarchived_flag(home).exists():
            return None
        cause = error if isinstance(error, VicinoError) else f"Start Vicino or its Redis first. ({error})"
        raise IncompleteLogError(
            f"The home's Redis may hold events and deletions that the log lacks, and cannot be read. {cause}"
        ) from None


def _check_is_linked(client: redis.Redis, home: Home, keys: Keys, address: str) -> None:
    if not is_ours(client, home, keys):
        raise foreign_keys(keys)
    stored_format(client, keys)
    instance: Any = client.hget(keys.meta, "instance") or b""
    if (link := read_link(home)) and not link.is_same_redis(
        RedisLink(address, keys.prefix, instance.decode())
    ):
        raise VicinoError(f"The home uses {link}, but redis_url or redis_prefix names another.")


def read_events(home: Home, settings: Settings) -> pa.Table:
    retained = read_retained_events(home, settings)
    return join_tables([Log(home).read("events"), retained], "events")


def read_retained_events(home: Home, settings: Settings) -> pa.Table:
    """The events that Redis's streams still hold. The log may have some of them too."""

    def read(client: redis.Redis, keys: Keys) -> list[pa.Table]:
        return [table_of(some, EVENT_SCHEMA) for some in retained_events(client, keys)]

    return join_tables(read_streams(home, settings, read) or [], "events")


@dataclass
class CatalogueState:
    """The catalogue and the erasures, as of one position in the catalogue stream."""

    catalogue: Catalogue
    erased: Erasures
    merged: set[str]  # the digests of the users who were merged into others
    position: bytes


def read_catalogue_state(home: Home, settings: Settings, *, may_lag: bool = False) -> CatalogueState:
    """The catalogue and the erasures, from the log and from Redis.

    A server `may_lag`: it says so while Redis is away, and then catches up from `position`.
    """
    updates: list[CatalogueUpdate] = []
    position = START
    with suppress(*[IncompleteLogError] * may_lag):
        updates, position = read_streams(home, settings, retained_updates) or (updates, position)
    log = Log(home)
    retained = table_of([change for update in updates for change in update.items], ITEM_SCHEMA)
    catalogue, reserved = Catalogue(join_tables([log.read("items"), retained], "items")), log.reserved()
    catalogue.placements, erased, links = _placements(log, updates), Erasures.of(reserved), Links.of(reserved)
    erased.add({erasure.owner: erasure.arrival for erasure in links.inherited})
    merged = {child for child, link in links.parents.items() if link.session_id is None}
    for update in updates:
        erased.add(update.erased)
        merged.update(update.merged)
    return CatalogueState(catalogue, erased, merged, position)


def read_placements(home: Home, settings: Settings) -> Placements:
    """The placements alone."""
    return _placements(Log(home), (read_streams(home, settings, retained_updates) or [[]])[0])


def _placements(log: Log, updates: Any) -> Placements:
    placements = Placements()
    placements.apply(rows_in(log.read("placements"), PlacementChange))
    placements.apply(change for update in updates for change in update.placements)
    return placements
