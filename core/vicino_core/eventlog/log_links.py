"""Reads the links of a whole log, a part of one file at a time."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from vicino_core.arrow_rows import rows_in
from vicino_core.eventlog.parquet import read_file, row_groups_of
from vicino_core.eventlog.withdrawals import standing_batches
from vicino_core.events.columns import EVENT_SCHEMA
from vicino_core.events.event import MERGE, RESERVED_TYPES, Event
from vicino_core.events.links import Links, anonymous_sessions, is_among, logins_in

# Reserved types start with `$`, which sorts before `%` and every other type.
RESERVED_ROWS = [("type", "<", "%")]
_COLUMNS = ["user_id", "session_id", "item_id", "timestamp", "arrival"]


def read_links(
    paths: Sequence[Path], retained: pa.Table | None = None, among: Iterable[Path] | None = None
) -> Links:
    """The links in these files and `retained` rows. With `among`, only of the sessions that those files name.

    Memory follows the sessions that have anonymous events. The caller holds the log for reading.
    """
    more = [] if retained is None else [retained]
    tables = [read_file(path, "events", RESERVED_ROWS) for path in paths]
    tables += [rows.filter(is_among(rows["type"], RESERVED_TYPES)) for rows in more]
    reserved = [event for rows in tables for event in rows_in(rows, Event)]
    named = None if among is None else _distinct(rows["session_id"] for rows in _with_sessions(among))
    logins: list[Event] = []
    if named is None or len(named):
        anonymous = _distinct(map(anonymous_sessions, chain(_with_sessions(paths, anonymous=True), more)))
        anonymous = anonymous if named is None else anonymous.filter(pc.is_in(anonymous, named))
        for rows in chain(_with_sessions(paths), more) if len(anonymous) else ():
            logins += logins_in(rows, anonymous)
    return Links([*logins, *(event for event in reserved if event.type == MERGE)], reserved)


def _distinct(columns: Iterable[pa.Array]) -> pa.Array:
    parts = [pc.unique(column.cast(pa.string())) for column in columns]
    return pc.unique(pa.chunked_array(parts, pa.string())).drop_null()


def _with_sessions(paths: Iterable[Path], *, anonymous: bool = False) -> Iterator[pa.Table]:
    """The row groups that may have a session, or one without a user. Their statistics rule out the others."""
    user_column, session_column = map(EVENT_SCHEMA.get_field_index, ("user_id", "session_id"))
    for path in paths:
        wanted = []
        for number, group in enumerate(row_groups_of(path)):
            users, sessions = (group.column(column).statistics for column in (user_column, session_column))
            has_none = sessions and sessions.null_count == group.num_rows
            if not has_none and not (anonymous and users and users.null_count == 0):
                wanted.append(number)
        yield from standing_batches(path, 2**20, wanted, _COLUMNS) if wanted else ()
