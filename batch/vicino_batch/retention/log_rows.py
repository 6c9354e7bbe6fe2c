"""Takes out of the log the rows that can never count again. It reads a part of one file at a time."""

import time
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from vicino_core.arrow_rows import rows_in, table_of
from vicino_core.catalogue.changes import PATCH, ItemChange, ItemInput
from vicino_core.eventlog.log import UNDONE_DAYS, Log
from vicino_core.eventlog.log_links import RESERVED_ROWS, read_links
from vicino_core.eventlog.parquet import open_writer, read_batches, read_file
from vicino_core.eventlog.schemas import Kind, join_tables
from vicino_core.eventlog.spares import remove_with_spare
from vicino_core.eventlog.withdrawals import is_withdrawn, read_withdrawals, standing_batches
from vicino_core.events.columns import EVENT_SCHEMA, EventColumns
from vicino_core.events.erasures import Erasures
from vicino_core.events.event import DELETE, ERASE, MERGE, RESERVED_TYPES, Event, owner_digest
from vicino_core.events.links import Links, is_among
from vicino_core.events.merge import REDUNDANT, SUPPRESSED, merge_owners
from vicino_core.home.locks import Lock
from vicino_core.home.sortable_names import time_of

_EVERYTHING = "everything"
_PLAIN_FIELDS = [name for name in ItemInput.model_fields if name not in ("item_id", "fields")]


def _settle_links(log: Log, paths: list[Path]) -> tuple[Links, pa.Table]:
    """The links and the tombstones of these files.

    What follows from the claims that may now go is first stored as rows of its own.
    """
    reserved = [row for path in paths for row in rows_in(read_file(path, "events", RESERVED_ROWS), Event)]
    links, stated = read_links(paths), set(reserved)
    if rows := [*links.inherited, *(link for link in links.fragile() if link not in stated)]:
        log.append("events", table_of(rows, EVENT_SCHEMA))
    return links, table_of([row for row in reserved + links.inherited if row.type != MERGE], EVENT_SCHEMA)


def drop_dead_events(log: Log, taken_back: set[Event]) -> int:
    """Remove the events that a tombstone suppresses, and the live files' copies. Returns how many they were.

    `taken_back` gets those that were a guest's, once for each user who has claimed them.
    """
    # The archiver adds files meanwhile. An erasure in one of those must take no claim that is not settled.
    paths = log.files("events")
    links, tombstones = _settle_links(log, paths)

    def standing(drops_copies: bool, rows: pa.Table) -> np.ndarray:
        fates = _fates(rows, tombstones)
        kept = fates != SUPPRESSED
        if drops_copies:
            # A tombstone is here twice, so either of the two may be called the copy.
            kept &= (fates != REDUNDANT) | is_among(rows["type"], [DELETE, ERASE])
        if not links.claims:
            return kept
        is_suppressed = links.follow(rows).is_suppressed
        for event in rows_in(rows.filter(is_suppressed), Event):
            claims = links.claims.get(event.owner, ()) if event.user_id is None else ()
            taken_back.update(event._replace(user_id=claim.user_id) for claim in claims)
        return kept & ~is_suppressed

    if len(tombstones):
        paths += log.undone_files("events")
    else:
        paths = [path for path in paths if path.parent == log.live_folder]
    # An import keeps its copies, or its source's next sync would take them for new.
    return sum(_keep_only(log, p, "events", partial(standing, p.parent == log.live_folder)) for p in paths)


def is_deleted(rows: pa.Table, tombstones: pa.Table) -> np.ndarray:
    """Per row, whether a tombstone of its owner suppresses it."""
    return _fates(rows, tombstones) == SUPPRESSED


def _fates(rows: pa.Table, tombstones: pa.Table) -> np.ndarray:
    columns = EventColumns.of(join_tables([rows, tombstones], "events"))
    _, positions, standings = merge_owners(columns.owner_indices(), columns.records, columns.sessions.indices)
    fates = np.empty_like(standings)
    fates[positions] = standings
    return fates[: len(rows)]


def drop_withdrawn_events(log: Log, known_imports: Collection[str]) -> int:
    """Remove the rows that were withdrawn over `UNDONE_DAYS` ago, and then the withdrawals.

    Those of an import that is not among `known_imports` stay, since they explain a loss to the next build.
    """
    due = [
        path
        for path in log.import_files("withdrawals")
        if path.parent.name in known_imports
        and time.time() - time_of(path.parent.name) > UNDONE_DAYS * 86_400
    ]
    withdrawn, removed = read_withdrawals(due), 0
    for path in (*log.import_files("events"), *log.undone_files("events")):
        if (arrivals := withdrawn.get(path.parent.name)) is not None:
            removed += _keep_only(log, path, "events", lambda rows, gone=arrivals: ~is_withdrawn(rows, gone))  # type: ignore[misc]
    for path in due:
        with log.home.lock(Lock.LOG):
            remove_with_spare(path)
    return removed


def drop_erased_exposures(log: Log, erased: Erasures) -> int:
    """Remove erased users' exposures: all, unless they have events again.

    Call it after `drop_dead_events`.
    """
    paths = log.files("exposures") if erased else []
    if paths:
        erased = erased.for_ever_except(_owners_with_events(log, erased))
    return sum(_keep_only(log, path, "exposures", lambda rows: ~erased.covers_rows(rows)) for path in paths)


def _owners_with_events(log: Log, among: Erasures) -> set[str]:
    found: set[str] = set()
    for path in log.files("events"):
        for rows in standing_batches(path, columns=["user_id", "item_id", "type"]):
            user_ids = rows.filter(~pc.field("type").isin(RESERVED_TYPES))["user_id"].unique().drop_null()
            found.update(filter(among.__contains__, map(owner_digest, user_ids.to_pylist())))
    return found


def drop_overwritten_changes(log: Log) -> int:
    """Remove live catalogue changes of which later ones left nothing.

    Imports may be undone, so theirs stay.
    """
    paths = log.live_files("items")
    last_set: dict[tuple[str, str], int] = {}
    for change in (
        change for path in paths for rows in read_batches(path) for change in rows_in(rows, ItemChange)
    ):
        for aspect in _aspects(change):
            last_set[change.item_id, aspect] = max(change.arrival, last_set.get((change.item_id, aspect), 0))

    def still_counts(change: ItemChange) -> bool:
        is_replaced = change.arrival < last_set.get((change.item_id, _EVERYTHING), 0)
        last = [aspect for aspect in _aspects(change) if last_set[change.item_id, aspect] == change.arrival]
        return "blocked" in last or (bool(last) and not is_replaced)

    def standing(rows: pa.Table) -> np.ndarray:
        return np.fromiter(map(still_counts, rows_in(rows, ItemChange)), bool)

    return sum(_keep_only(log, path, "items", standing) for path in paths)


def _aspects(change: ItemChange) -> list[str]:
    """What of an item a change sets. `blocked` is no part of everything: it outlasts a replacement."""
    if change.action != PATCH:
        return [_EVERYTHING, *["blocked"] * (change.blocked is not None)]
    given = [name for name in _PLAIN_FIELDS if getattr(change, name) is not None]
    fields = [f"fields.{name}" for name in orjson.loads(change.fields or "{}")]
    return ["listed", *given, *fields, *(["removed"] if change.available else [])]


def _keep_only(log: Log, path: Path, kind: Kind, standing: Callable[[pa.Table], np.ndarray]) -> int:
    """Rewrite a file with only the rows that `standing` flags, and return how many went.

    It is replaced only between readers, since one may come back to it for further row groups.
    """
    if all(standing(rows).all() for rows in read_batches(path)):
        return 0
    dropped = 0
    with log.rewriting(path) as draft, open_writer(draft, kind) as writer:
        for rows in read_batches(path):
            kept = rows.filter(standing(rows))
            writer.write_table(kept.cast(writer.schema))
            dropped += len(rows) - len(kept)
    return dropped
