"""All that has been acknowledged: the log, and what the streams have yet to hand to it."""

from contextlib import suppress
from dataclasses import dataclass

import pyarrow as pa
import redis

from vicino_core.catalogue import Catalogue
from vicino_core.events import ERASE
from vicino_core.home import Home
from vicino_core.log import Log, join_tables
from vicino_core.schemas import EVENT_SCHEMA, ITEM_SCHEMA, table_of
from vicino_core.settings import Settings
from vicino_core.store.connection import UNREACHABLE, connect
from vicino_core.store.entries import Notice
from vicino_core.store.keys import Keys
from vicino_core.store.retained import START, retained_events, retained_notices

# The streams are read before the log, so an entry that moves between the two is not missed. Without a
# running Redis the log is all there is to read, and the rest arrives when Redis is back.


def read_events(home: Home, settings: Settings) -> pa.Table:
    retained = read_retained_events(home, settings)
    return join_tables([Log(home).read("events"), retained], "events")


def read_retained_events(home: Home, settings: Settings) -> pa.Table:
    retained = []
    with suppress(*UNREACHABLE), connect(home, settings) as client:
        if is_ours(client, home, settings):
            retained = [
                table_of(some, EVENT_SCHEMA) for some in retained_events(client, Keys.of(home, settings))
            ]
    return join_tables(retained, "events")


@dataclass
class Listing:
    """The catalogue and the erasures, as of one position in the catalogue stream."""

    catalogue: Catalogue
    erased: dict[str, int]
    position: bytes


def read_listing(home: Home, settings: Settings) -> Listing:
    notices: list[Notice] = []
    position = START
    with suppress(*UNREACHABLE), connect(home, settings) as client:
        if is_ours(client, home, settings):
            notices, position = retained_notices(client, Keys.of(home, settings))
    log = Log(home)
    retained = table_of([change for notice in notices for change in notice.items], ITEM_SCHEMA)
    erased = erasures_in(log.tombstones())
    for notice in notices:
        erased |= notice.erased
    return Listing(Catalogue(join_tables([log.read("items"), retained], "items")), erased, position)


def erasures_in(tombstones: pa.Table) -> dict[str, int]:
    """The arrival of each user's latest erasure, by digest."""
    rows = tombstones.select(["user_id", "type", "arrival"]).sort_by("arrival").to_pylist()
    return {row["user_id"]: row["arrival"] for row in rows if row["type"] == ERASE}


def is_ours(client: redis.Redis, home: Home, settings: Settings) -> bool:
    """Whether these keys are this home's. Keys that no home has claimed yet count as ours."""
    return client.hget(Keys(settings.redis_prefix, 0).meta, "home") in (None, home.id.encode())
