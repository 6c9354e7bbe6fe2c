"""Splits tables by user, so that a join of any size is done a few users at a time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np
import pyarrow as pa

from vicino_core.events.columns import DictColumn
from vicino_core.events.records import item_keys

GROUP_BYTES = 16 * 2**20
_BUCKETS = 1_024


class UserGroups:
    """Spills rows to a file in buckets, by a hash of their `user_id`, and gives them back a few buckets at a
    time.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._schemas: dict[str, pa.Schema] = {}
        # For each table's name and each write, where the buckets start in the file, and where the last ends.
        self._offsets: dict[str, list[np.ndarray]] = defaultdict(list)

    def add(self, name: str, schema: pa.Schema, parts: Iterable[pa.Table]) -> None:
        """Store one table, which comes in parts of any size."""
        self._schemas[name], waiting, size = schema, [], 0
        for part in parts:
            waiting.append(part.cast(schema))
            if (size := size + waiting[-1].nbytes) >= GROUP_BYTES:
                self._write(name, pa.concat_tables(waiting))
                waiting, size = [], 0
        if waiting:
            self._write(name, pa.concat_tables(waiting))

    def _write(self, name: str, rows: pa.Table) -> None:
        if not len(rows):
            return
        users = DictColumn.of(rows["user_id"])
        buckets = (item_keys(users.values.to_pylist()) % _BUCKETS).astype(np.int16)[users.indices]
        (in_order,) = rows.take(np.argsort(buckets, kind="stable")).combine_chunks().to_batches()
        first, offsets = 0, [self._file.tell()]
        for count in np.bincount(buckets, minlength=_BUCKETS).tolist():
            if count:
                self._file.write(in_order.slice(first, count).serialize())
            first += count
            offsets.append(self._file.tell())
        self._offsets[name].append(np.array(offsets))

    def __iter__(self) -> Iterator[dict[str, pa.Table]]:
        """Each table's rows for one group of users after another. A group has about `GROUP_BYTES`."""
        writes = [offsets for own in self._offsets.values() for offsets in own]
        bytes_before = sum((offsets - offsets[0] for offsets in writes), np.zeros(_BUCKETS + 1, np.int64))
        _, firsts = np.unique(bytes_before[:-1] // GROUP_BYTES, return_index=True)
        for first, end in zip(firsts, [*firsts[1:], _BUCKETS], strict=True):
            yield {name: self._read(name, first, end) for name in self._schemas}

    def _read(self, name: str, first: int, end: int) -> pa.Table:
        schema, batches = self._schemas[name], list[pa.RecordBatch]()
        for offsets in self._offsets[name]:
            self._file.seek(offsets[first])
            messages = pa.ipc.MessageReader.open_stream(self._file.read(offsets[end] - offsets[first]))
            batches += (pa.ipc.read_record_batch(message, schema) for message in messages)
        return pa.Table.from_batches(batches, schema).combine_chunks()
