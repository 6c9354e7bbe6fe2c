"""Which of a source's events are new, and which are gone. Rows are compared by a 64-bit hash."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from vicino_batch.importing.cells import keep_rows, spread
from vicino_batch.importing.feeds.hash_set import HashSet
from vicino_batch.importing.tally import hash_ids, mix
from vicino_core.eventlog.parquet import row_groups_of
from vicino_core.eventlog.schemas import SCHEMAS
from vicino_core.eventlog.withdrawals import standing_batches
from vicino_core.events.columns import EVENT_SCHEMA, REPEATING_COLUMNS
from vicino_core.numeric.threads import core_count, in_threads

_NO_HASHES = np.zeros(0, np.uint64)


class _HeldRows(NamedTuple):
    import_id: str
    hashes: np.ndarray
    arrivals: np.ndarray


class EventChanges:
    """Compares a source's rows, as they are read, with those that the log has of it."""

    def __init__(self, paths: list[Path], tombstones: pa.Table) -> None:
        """The caller holds the log for reading."""
        self._tombstones = tombstones
        groups = [(path, number) for path in paths for number in range(len(row_groups_of(path)))]
        self._held = [
            part for parts in in_threads(_hashes_of_row_group, groups, core_count()) for part in parts
        ]
        self._hashes = HashSet(np.concatenate([_NO_HASHES, *(part.hashes for part in self._held)]))
        self._is_seen = np.zeros(len(self._hashes.values), bool)
        self.added = 0

    def new_among(self, events: pa.RecordBatch) -> pa.RecordBatch:
        """The rows that the log lacks. What was deleted or erased is not stored again."""
        if self._held:
            places, is_held = self._hashes.find(row_hashes(events))
            self._is_seen[places[is_held]] = True
            events = _only(events, ~is_held)
        self.added += len(events)
        if len(events) and len(self._tombstones):
            from vicino_batch.retention.log_rows import is_deleted  # it loads Numba

            events = _only(events, ~is_deleted(pa.Table.from_batches([events]), self._tombstones))
        return events

    def sizes(self) -> tuple[int, int]:
        """The source's number of rows before, and now. Copies of a held row count once."""
        return len(self._is_seen), int(np.count_nonzero(self._is_seen)) + self.added

    def withdrawals(self) -> pa.Table:
        """The held rows that the source no longer has."""
        gone, tables = HashSet(self._hashes.values[~self._is_seen]), []
        for import_id, hashes, arrivals in self._held if len(gone.values) else ():
            own = arrivals[gone.find(hashes)[1]]
            tables.append(pa.table([pa.repeat(import_id, len(own)), own], schema=SCHEMAS["withdrawals"]))
        return pa.concat_tables([SCHEMAS["withdrawals"].empty_table(), *tables]).combine_chunks()


def _hashes_of_row_group(group: tuple[Path, int]) -> list[_HeldRows]:
    path, number = group
    return [
        _HeldRows(path.parent.name, row_hashes(batch), batch["arrival"].to_numpy())
        for rows in standing_batches(path, 2**20, [number], EVENT_SCHEMA.names)
        for batch in rows.to_batches()
    ]


def row_hashes(events: pa.RecordBatch) -> np.ndarray:
    """A hash of all but each row's arrival, whether its ids are coded or not."""
    hashes = np.zeros(len(events), np.uint64)
    for number, name in enumerate(events.schema.names):
        column = events[name]
        if name == "arrival" or column.null_count == len(column):
            continue
        salt = mix(np.array([number + 1], np.uint64))
        if pa.types.is_dictionary(column.type):
            hashes += spread(column, mix(hash_ids(column.dictionary) ^ salt), 0)
            continue
        own = (
            hash_ids(column)
            if name in REPEATING_COLUMNS
            else column.view(pa.uint64()).fill_null(0).to_numpy()
        )
        own = mix(own ^ salt)
        hashes += own * np.asarray(column.is_valid()) if column.null_count else own
    return hashes


def _only(events: pa.RecordBatch, rows: np.ndarray) -> pa.RecordBatch:
    if rows.all():
        return events
    if not rows.any():
        return events[:0]
    columns = [
        keep_rows(c, rows) if pa.types.is_dictionary(c.type) else c.filter(rows) for c in events.columns
    ]
    return pa.record_batch(columns, schema=events.schema)
