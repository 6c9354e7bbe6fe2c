"""Which of a source's events are new, and which are gone. Rows are compared by a 64-bit hash."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from vicino_batch.importing.cells import keep_rows, spread
from vicino_batch.importing.tally import hash_ids, mix
from vicino_core.eventlog.schemas import SCHEMAS
from vicino_core.eventlog.withdrawals import standing_batches
from vicino_core.events.columns import REPEATING_COLUMNS

_NO_HASHES = np.zeros(0, np.uint64)


class EventChanges:
    """Compares a source's rows, as they are read, with those that the log has of it."""

    def __init__(self, paths: list[Path], tombstones: pa.Table) -> None:
        """The caller holds the log for reading."""
        self._tombstones = tombstones
        self._held = [
            (path.parent.name, row_hashes(batch), batch["arrival"].to_numpy().copy())
            for path in paths
            for rows in standing_batches(path)
            for batch in rows.to_batches()
        ]
        self._hashes = np.concatenate([_NO_HASHES, *(hashes for _, hashes, _ in self._held)])
        self._hashes.sort()
        self._is_seen = np.zeros(len(self._hashes), bool)
        self.added = 0

    def new_among(self, events: pa.RecordBatch) -> pa.RecordBatch:
        """The rows that the log lacks. What was deleted or erased is not stored again."""
        if len(self._hashes):
            hashes = row_hashes(events)
            # In order, the searches share most of their path through the cache.
            ordered = np.sort(hashes)
            places = np.searchsorted(self._hashes, ordered).clip(max=len(self._hashes) - 1)
            is_held = self._hashes[places] == ordered
            self._is_seen[places[is_held]] = True
            events = _only(events, _is_among(hashes, ordered[~is_held]))
        self.added += len(events)
        if len(events) and len(self._tombstones):
            from vicino_batch.retention.log_rows import is_deleted  # it loads Numba

            events = _only(events, ~is_deleted(pa.Table.from_batches([events]), self._tombstones))
        return events

    def sizes(self) -> tuple[int, int]:
        """The source's number of rows before, and now. Copies of a held row count once."""
        return int(self._is_first().sum()), int(self._is_seen.sum()) + self.added

    def withdrawals(self) -> pa.Table:
        """The held rows that the source no longer has."""
        gone, tables = self._hashes[self._is_first() & ~self._is_seen], []
        for import_id, hashes, arrivals in self._held if len(gone) else ():
            own = arrivals[_is_among(hashes, gone)]
            tables.append(pa.table([pa.repeat(import_id, len(own)), own], schema=SCHEMAS["withdrawals"]))
        return pa.concat_tables([SCHEMAS["withdrawals"].empty_table(), *tables]).combine_chunks()

    def _is_first(self) -> np.ndarray:
        return np.append(True, self._hashes[1:] != self._hashes[:-1])[: len(self._hashes)]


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


def _is_among(hashes: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    """Flags the hashes that are among the sorted ones. A table of low bits rules out most others."""
    found = np.zeros(len(hashes), bool)
    if len(ordered):
        low_bits = np.uint64(2**20 - 1)
        is_possible = np.zeros(2**20, bool)
        is_possible[ordered & low_bits] = True
        rows = np.flatnonzero(is_possible[hashes & low_bits])
        found[rows] = (
            ordered[np.searchsorted(ordered, hashes[rows]).clip(max=len(ordered) - 1)] == hashes[rows]
        )
    return found


def _only(events: pa.RecordBatch, rows: np.ndarray) -> pa.RecordBatch:
    if rows.all() or not rows.any():
        return events if rows.all() else events[:0]
    columns = [
        keep_rows(c, rows) if pa.types.is_dictionary(c.type) else c.filter(rows) for c in events.columns
    ]
    return pa.record_batch(columns, schema=events.schema)
