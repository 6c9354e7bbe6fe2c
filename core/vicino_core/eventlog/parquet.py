"""Writes and reads one file of the log. A reader that meets damage mends the file from its spare."""

from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from vicino_core.errors import VicinoError
from vicino_core.eventlog.schemas import FILE_METADATA, FORMAT_KEY, LOG_FORMAT, SCHEMAS, Kind
from vicino_core.eventlog.spares import mend
from vicino_core.events.columns import REPEATING_COLUMNS
from vicino_core.home.versioned_json import check_format

_DAMAGE = (pa.ArrowException, OSError, UnicodeDecodeError)


def write_file(path: Path, rows: pa.Table, kind: Kind) -> None:
    with open_writer(path, kind) as writer:
        for batch in rows.to_batches(2**20):
            writer.write_batch(batch.cast(SCHEMAS[kind]))


def open_writer(path: Path, kind: Kind) -> pq.ParquetWriter:
    return pq.ParquetWriter(
        path, SCHEMAS[kind].with_metadata(FILE_METADATA), compression="zstd", write_page_checksum=True
    )


def read_file(path: Path, kind: Kind, filters: list[tuple[str, str, Any]] | None = None) -> pa.Table:
    """A whole file, or its rows that pass Arrow's `filters`."""
    coded = REPEATING_COLUMNS if kind == "events" and not filters else None
    rows = _mending(
        path,
        lambda: pq.read_table(
            path, filters=filters, read_dictionary=coded, page_checksum_verification=True, partitioning=None
        ),
    )
    return _with_new_columns(rows, SCHEMAS[kind])


def row_groups_of(path: Path) -> list[pq.RowGroupMetaData]:
    metadata = _mending(path, lambda: pq.read_metadata(path))
    return [metadata.row_group(number) for number in range(metadata.num_row_groups)]


def row_count(path: Path) -> int:
    return sum(group.num_rows for group in row_groups_of(path))


def read_batches(
    path: Path, rows: int = 2**18, row_groups: list[int] | None = None, columns: list[str] | None = None
) -> Iterator[pa.Table]:
    """A file in parts, so that memory does not follow its size. Of `columns`, coded ones stay so."""
    given = 0
    try:
        for batch in _batches(path, rows, row_groups, columns):
            given += 1
            yield batch
    except _DAMAGE:
        mend_file(path)
        yield from islice(_batches(path, rows, row_groups, columns), given, None)


def mend_file(path: Path) -> None:
    """Make a file and its spare whole, or refuse: going on without it could bring back what was deleted."""
    if not mend(path, is_readable):
        raise VicinoError(
            f"The log file {path} is damaged, and has no whole spare. Put it back from a backup, "
            "or delete it and its spare to go on without its rows."
        )


def _mending[T](path: Path, read: Callable[[], T]) -> T:
    try:
        _check_footer(path)
        return read()
    except _DAMAGE:
        mend_file(path)
        return read()


def _batches(
    path: Path, rows: int, row_groups: list[int] | None = None, columns: list[str] | None = None
) -> Iterator[pa.Table]:
    schema = _check_footer(path)
    coded = _coded_columns(path) if columns else None
    with pq.ParquetFile(
        path, read_dictionary=coded, page_checksum_verification=True, pre_buffer=False
    ) as file:
        wanted = pa.schema(column for column in schema if not columns or column.name in columns)
        names = [name for name in wanted.names if name in file.schema_arrow.names]
        for batch in file.iter_batches(rows, row_groups, names):
            yield _with_new_columns(pa.Table.from_batches([batch]), wanted)


def _coded_columns(path: Path) -> list[str]:
    """The ids that a file stores with a dictionary. To code the others would take longer than it saves."""
    metadata = pq.read_metadata(path)
    first = map(metadata.row_group(0).column, range(metadata.num_columns)) if metadata.num_row_groups else ()
    return [
        c.path_in_schema for c in first if c.has_dictionary_page and c.path_in_schema in REPEATING_COLUMNS
    ]


def is_readable(path: Path) -> bool:
    """Whether every row of a file reads, with its checksums intact."""
    try:
        return sum(map(len, _batches(path, 2**16))) == pq.read_metadata(path).num_rows
    except _DAMAGE:
        return False


def _check_footer(path: Path) -> pa.Schema:
    """Check a file's footer, which has no checksum, and return today's schema of its kind."""
    metadata = pq.read_metadata(path)
    found = (metadata.metadata or {}).get(FORMAT_KEY.encode(), b"")
    version, names = int(found) if found.isdigit() else 0, metadata.schema.to_arrow_schema().names
    check_format(max(version, LOG_FORMAT), LOG_FORMAT, path)
    for schema in SCHEMAS.values() if version else ():
        if names == [name for name in schema.names if version == LOG_FORMAT or name in names]:
            return schema
    raise pa.ArrowInvalid("the footer is not that of a log file")


def _with_new_columns(rows: pa.Table, schema: pa.Schema) -> pa.Table:
    """With nulls in the columns that a file of an earlier format lacks."""
    for position, column in enumerate(schema):
        if column.name not in rows.schema.names:
            rows = rows.add_column(position, column, pa.nulls(len(rows), column.type))
    return rows
