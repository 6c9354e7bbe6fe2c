"""An import's file of events, written while the next rows are still being read."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Self

import pyarrow as pa
import pyarrow.parquet as pq

from vicino_batch.importing.cells import rarely_repeats
from vicino_core.eventlog.schemas import FILE_METADATA
from vicino_core.events.columns import COMPACT_EVENT_SCHEMA, EVENT_SCHEMA, ID_COLUMNS, REPEATING_COLUMNS

_SMALLEST_ROW_GROUP = 2**17


class EventsWriter:
    """Writes one batch at a time, in another thread. With no batch, there is no file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._pool = ThreadPoolExecutor(1)
        self._writer: pq.ParquetWriter | None = None
        self._writing: Future[None] | None = None

    def write(self, events: pa.RecordBatch) -> None:
        self._wait()
        writer = self._writer = self._writer or _open(self._path, events)
        self._writing = self._pool.submit(lambda: writer.write_batch(events.cast(writer.schema)))

    def _wait(self) -> None:
        if self._writing:
            self._writing.result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown()
        if self._writer:
            self._writer.close()
        self._wait()


def row_groups(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Small batches joined, so that thousands of small files do not make as many row groups."""

    def joined() -> pa.RecordBatch:
        if len(waiting) == 1:
            return waiting[0]
        return pa.Table.from_batches(waiting).unify_dictionaries().combine_chunks().to_batches()[0]

    waiting: list[pa.RecordBatch] = []
    for batch in filter(len, batches):
        waiting.append(batch)
        if sum(map(len, waiting)) >= _SMALLEST_ROW_GROUP or len(waiting) > 1_000:
            yield joined()
            waiting = []
    if waiting:
        yield joined()


def _open(path: Path, first: pa.RecordBatch) -> pq.ParquetWriter:
    """A writer that takes dictionary-encoded ids, and makes a file that reads as plain strings."""
    plain = [name for name in ID_COLUMNS if rarely_repeats(first[name])]
    writer = pq.ParquetWriter(
        path,
        pa.schema(
            EVENT_SCHEMA.field(column.name) if column.name in plain else column
            for column in COMPACT_EVENT_SCHEMA
        ),
        compression={name: "snappy" if name in plain else "zstd" for name in COMPACT_EVENT_SCHEMA.names},
        write_page_checksum=True,
        store_schema=False,
        use_dictionary=[name for name in (*REPEATING_COLUMNS, "rating") if name not in plain],
        dictionary_pagesize_limit=2**26,
        column_encoding=dict.fromkeys(["timestamp", "arrival"], "DELTA_BINARY_PACKED"),
        write_statistics=["type", "timestamp", "arrival"],
        write_batch_size=2**14,
    )
    writer.add_key_value_metadata(FILE_METADATA)
    return writer
