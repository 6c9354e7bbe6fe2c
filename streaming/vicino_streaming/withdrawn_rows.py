"""Takes the rows that imports withdraw out of Redis, and brings back what they had hidden there."""

from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from vicino_core.arrow_rows import rows_in
from vicino_core.eventlog.log import Log
from vicino_core.eventlog.log_links import read_links
from vicino_core.eventlog.parquet import read_batches
from vicino_core.eventlog.schemas import join_tables
from vicino_core.eventlog.withdrawals import is_withdrawn, read_withdrawals, standing_batches
from vicino_core.events.event import Event
from vicino_core.events.links import Links, is_among
from vicino_streaming.profiles import ProfileWriter

_ROWS_AT_ONCE = 2**16


def take_back(
    log: Log,
    withdrawal_files: list[Path],
    retained: pa.Table,
    writer: ProfileWriter,
    merge: Callable[[pa.Table, Links], None],
) -> None:
    """Make Redis as if it had never had the rows that these files name. The caller holds the log for reading.

    A profile keeps only the newest few events of an item, and one per time. So the owners' other events of
    those items are merged again, and all of those sessions, whose login may have rested on a withdrawn row.
    """
    withdrawn = _read_rows(log, withdrawal_files)
    paths = log.files("events")
    links, before = (
        read_links(paths, retained),
        read_links(paths, join_tables([retained, withdrawn], "events")),
    )
    for start in range(0, len(withdrawn), _ROWS_AT_ONCE):
        events = rows_in(withdrawn[start : start + _ROWS_AT_ONCE], Event)
        writer.recall(chain(events, _copies(events, before)))
        writer.retract_claims(event for event in events if None not in (event.user_id, event.session_id))

    items, sessions = _distinct(withdrawn["item_id"]), _distinct(withdrawn["session_id"])
    users = _distinct(before.follow(withdrawn).user_ids)
    for rows in chain([retained], *(standing_batches(path, 2**20) for path in paths)):
        of_sessions, of_items = is_among(rows["session_id"], sessions), is_among(rows["item_id"], items)
        if before.parents != links.parents:
            guests = rows_in(rows.filter(of_sessions).filter(pc.field("user_id").is_null()), Event)
            moved = [one for one in guests if before.chain_of(one.owner) != links.chain_of(one.owner)]
            writer.recall(_copies(moved, before))
        others = rows.filter(of_items & ~of_sessions)
        owners = links.follow(others).user_ids if links.parents else others["user_id"]
        if len(
            again := join_tables([rows.filter(of_sessions), others.filter(is_among(owners, users))], "events")
        ):
            merge(again, links)
    names = set(users.to_pylist())
    merges = (link for link in links.parents.values() if link.session_id is None)
    writer.relink(link for link in merges if links.parents[links.chain_of(link.child)[-2]].user_id in names)


def _read_rows(log: Log, withdrawal_files: list[Path]) -> pa.Table:
    parts = [
        rows.filter(is_withdrawn(rows, arrivals))
        for import_id, arrivals in read_withdrawals(withdrawal_files).items()
        for path in log.import_files("events", import_id)
        for rows in read_batches(path)
    ]
    return join_tables(parts, "events")


def _copies(events: list[Event], links: Links) -> Iterator[Event]:
    """The events as their owners' parents have them. A guest who has expired cannot recall those."""
    for event in events if links.parents else ():
        for child in links.chain_of(event.owner)[:-1]:
            yield event._replace(user_id=links.parents[child].user_id)


def _distinct(ids: pa.Array | pa.ChunkedArray) -> pa.Array:
    return pc.unique(ids.cast(pa.string())).drop_null()
